"""A trained model together with its labels and known facts."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd
import torch
from pykeen.models import Model
from pykeen.pipeline import PipelineResult
from pykeen.triples import CoreTriplesFactory

from ..bridge.factory import StatementFactory
from ..bridge.hrs import HRSModel
from ..bridge.splits import Splits
from ..engine.classification import Classifier, corrupt
from ..engine.protocol import Protocol
from ..engine.top import top_missing
from ..errors import InputError, require_positive
from ..graph.queries import QUALIFIER, Examples
from ..graph.statements import Statements
from ..models.scorer import reads_qualifiers
from ..reading.sources import Source
from . import export, metrics, summary, vectors
from .labels import Encoded, encode, id_of, rows_of
from .predict import Predictor

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Run:
    """What `load` and `train` return. Every method takes and gives labels.

    Methods that read a `source` take a file, a DataFrame or rows of labels, and the options of
    `StatementFactory.from_path`.

    Attributes:
        model: The PyKEEN model.
        splits: The known facts, as `training`, `validation` and `testing` factories.
        protocol: How answers are ranked.
        settings: The arguments that it was trained with.
        metrics: The content of `metrics.json`.
    """

    model: Model
    splits: Splits
    protocol: Protocol
    settings: dict[str, Any]
    metrics: dict[str, Any]

    @classmethod
    def from_result(cls, result: PipelineResult) -> Self:
        """From the result of `pykeen_hyper.pipeline`, or of PyKEEN's, which keeps only the training facts."""
        splits, protocol, settings = summary.context_of(result)
        run = cls(result.model, splits, protocol, settings, summary.metrics_of(result, splits, protocol))
        if splits.validation and (splits.false_testing or settings.get("preset") == "paper-classification"):
            run.metrics["classification"] = run.classification_accuracy()
        return run

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.model, self.splits, self.protocol)

    def _encode(self, rows: Iterable[Sequence[str | None]], *, queries: bool = False) -> Encoded:
        asked = encode(rows, self.splits.training, queries=queries, qualifiers=reads_qualifiers(self.model))
        if (asked.slots >= QUALIFIER).any() and not self.predictor.model_scores.scorer.qualifier_copies:
            raise InputError(
                "This model was trained without the auxiliary task, so it cannot predict qualifier values."
            )
        return asked

    def _rows(self, source: Source, options: Mapping[str, Any]) -> list[list[str]]:
        return rows_of(source, self.settings, options, self.splits.training)

    def predict(
        self,
        head: str | None,
        relation: str,
        tail: str | None,
        qualifiers: Iterable[tuple[str, str | None]] | Mapping[str, str | None] = (),
        *,
        top: int | None = 10,
        hide_known: bool = False,
    ) -> pd.DataFrame:
        """The best entities for the one place that is None: columns `entity`, `score` and `known`, best first.

        `top=None` ranks all entities. `hide_known` leaves out answers that are in any split of the data.
        """
        require_positive(top=top)
        pairs = list(qualifiers.items() if isinstance(qualifiers, Mapping) else qualifiers)
        if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
            raise InputError("qualifiers must be a list of (key, value) pairs.")
        asked = self._encode(
            [[head, relation, tail, *(label for pair in dict.fromkeys(map(tuple, pairs)) for label in pair)]],
            queries=True,
        )
        if asked.errors:
            raise InputError(asked.errors[0])
        return self.predictor.answers(asked, top=top, hide_known=hide_known).drop(columns=["query", "rank"])

    def predict_many(
        self, source: Source, *, top: int | None = 10, hide_known: bool = False, **options: Any
    ) -> pd.DataFrame:
        """Answers to statements in which one entity is `?`, in their order.

        The column `query` numbers them from 0. A query that cannot be answered has one row, with the reason in `error`.
        """
        require_positive(top=top)
        rows = [[None if label == "?" else label for label in row] for row in self._rows(source, options)]
        asked = self._encode(rows, queries=True)
        table = self.predictor.answers(asked, top=top, hide_known=hide_known).assign(error=None)
        errors = dict(asked.errors)
        if hide_known:
            errors |= dict.fromkeys(
                set(asked.rows.tolist()).difference(table["query"].unique()), "Every answer is known."
            )
        if not errors:
            return table
        _note_errors(errors, len(rows), "queries")
        failed = pd.DataFrame({"query": list(errors), "error": list(errors.values())})
        table = pd.concat([table.astype({"query": int, "rank": "Int64", "score": float, "known": "boolean"}), failed])
        return table.sort_values("query", kind="stable", ignore_index=True)

    def missing(self, relation: str | None = None, *, top: int = 100) -> pd.DataFrame:
        """The most likely triples that are not known, for one relation or the whole graph."""
        require_positive(top=top)
        factory, triples = self.splits.training, self.predictor.facts.triples
        if relation is not None:
            triples = triples[triples[:, 1] == id_of(relation, factory.relation_to_id, "relation")]
        if not len(triples):
            raise InputError(f"{relation!r} occurs only as a qualifier key, so it has no triples to complete.")
        queries = Examples.every(Statements.from_triples(triples)).queries
        found, scores = (
            part.numpy() for part in top_missing(self.predictor.ranker, queries, self.predictor.known, top)
        )
        labels, relations = (
            self.predictor.vocabulary.entity_labels,
            [factory.relation_id_to_label[i] for i in found[:, 1]],
        )
        return pd.DataFrame(
            {"head": labels[found[:, 0]], "relation": relations, "tail": labels[found[:, 2]], "score": scores}
        )

    def neighbours(self, entity: str, *, top: int = 10) -> pd.DataFrame:
        """The entities whose vectors are nearest to this one's, by cosine `similarity`."""
        require_positive(top=top)
        number = id_of(entity, self.splits.training.entity_to_id, "entity")
        similarities, ids = vectors.nearest(vectors.entity_vectors(self.predictor.model_scores), number, top)
        return pd.DataFrame(
            {
                "entity": self.predictor.vocabulary.entity_labels[ids.cpu().numpy()],
                "similarity": similarities.cpu().numpy(),
            }
        )

    def _statements(self, source: Source | StatementFactory, options: Mapping[str, Any]) -> tuple[Statements, int]:
        """The distinct statements that the run can score, and how many others there are."""
        if not isinstance(source, CoreTriplesFactory):
            source = StatementFactory.from_labeled_triples(self._rows(source, options), header=False)
        factory = StatementFactory.of(source)
        if self.settings.get("dataset_kwargs", {}).get("qualifiers") is False:
            factory = factory.without_qualifiers()
        found = self._encode(
            [*main, *(label for pair in pairs for label in pair)] for *main, pairs in factory.labelled()
        )
        if not len(found.statements):
            raise InputError(f"None of the statements can be scored. The first: {found.errors[0]}")
        _note_errors(found.errors, factory.num_triples, "statements")
        return found.statements, len(found.errors)

    def evaluate(self, source: Source | StatementFactory | None = None, **options: Any) -> dict[str, Any]:
        """Filtered metrics on the test data or on new statements: overall, by side, by qualifiers and by relation.

        Statements with a label that the model has never seen cannot be ranked, and are counted under `skipped`.
        """
        if source is not None:
            statements, skipped = self._statements(source, options)
        elif self.splits.testing is not None:
            statements, skipped = self.splits.testing.statements, 0
        else:
            raise InputError("This run keeps no test data. Give a file to evaluate on.")
        return {**metrics.evaluate(self.predictor.ranker, self.splits, self.protocol, statements), "skipped": skipped}

    def _false(self, true: Statements, published: StatementFactory | None, seed: int) -> Statements:
        if published is not None:
            return published.statements
        return corrupt(true, Statements.cat([true, *self.splits.facts]), self.model.num_entities, seed)

    @cached_property
    def _classifier(self) -> Classifier:
        if self.splits.validation is None:
            raise InputError(
                "Calibration needs validation statements that the model was not trained on, and this run has none. "
                "Give some with --valid, or call with_validation."
            )
        true = self.splits.validation.statements
        return Classifier.fit(
            self.predictor.ranker, self.predictor.graph, true, self._false(true, self.splits.false_validation, seed=0)
        )

    def with_validation(self, source: Source | StatementFactory, **options: Any) -> Self:
        """The same run, calibrated on other true statements that it was not trained on."""
        validation = self.splits.training.with_statements(self._statements(source, options)[0], {}, False)
        return replace(self, splits=replace(self.splits, validation=validation, false_validation=None))

    @property
    def negatives(self) -> str:
        """What the probabilities of `classify` assume."""
        if self.splits.false_validation is not None:
            return "Probabilities assume as many false statements as true, like those published with the data set."
        return (
            "Probabilities assume that half of all statements are false, each made by replacing the head or tail of "
            "a true one with an entity that the relation has in that place elsewhere."
        )

    def classify(self, source: Source, **options: Any) -> pd.DataFrame:
        """A `verdict` and a `probability` for each statement, in their order, calibrated on the validation data.

        A statement that cannot be scored has the reason in `error`. `negatives` says what the probabilities assume.
        """
        rows = self._rows(source, options)
        found, table = self._encode(rows), pd.DataFrame([row[:3] for row in rows], columns=["head", "relation", "tail"])
        table["qualifiers"] = [
            json.dumps(list(zip(row[3::2], row[4::2], strict=True)), ensure_ascii=False) if row[3:] else ""
            for row in rows
        ]
        scored = self._classifier.probabilities(found.statements) if len(found.statements) else torch.empty(0)
        probabilities = pd.Series(scored.numpy(), index=found.rows.numpy())
        table["verdict"], table["probability"] = (probabilities > 0.5).astype("boolean"), probabilities
        table["error"] = pd.Series(found.errors, dtype=object)
        table.attrs["negatives"] = self.negatives
        _note_errors(found.errors, len(rows), "statements")
        return table

    def classification_accuracy(self) -> dict[str, Any]:
        """The share of right verdicts on the test statements and as many false ones."""
        if self.splits.testing is None:
            raise InputError("This run keeps no test data.")
        true = self.splits.testing.statements
        accuracy = self._classifier.accuracy(true, self._false(true, self.splits.false_testing, seed=1))
        return {"accuracy": accuracy, "negatives": self.negatives}

    def hierarchy(self) -> pd.DataFrame:
        """An HRS model's clusters and sub-relations, with the number of training triples in each and an example."""
        if not isinstance(self.model, HRSModel):
            raise InputError(f"{type(self.model).__name__} has no hierarchy.")
        return export.hierarchy_table(self.model, self.splits.training)

    def export(self, folder: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write labelled vectors as NPZ and TSV, and an HRS model's hierarchy. Returns the files.

        An earlier export is replaced. Other files of the same names are replaced only with `overwrite`.
        """
        return export.export(self, Path(folder), overwrite=overwrite)

    def report(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write one self-contained HTML page. It replaces an earlier report, or with `overwrite` another file."""
        from .report import write  # matplotlib is slow to import

        write(self, Path(path), overwrite=overwrite)
        return Path(path)


def _note_errors(errors: Mapping[int, str], total: int, what: str) -> None:
    if errors:
        logger.warning(
            "%s of %s %s cannot be scored. The first: %s",
            f"{len(errors):,}",
            f"{total:,}",
            what,
            next(iter(errors.values())),
        )
