"""A trained model together with its graph, its labels and its evidence."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pykeen.pipeline import PipelineResult
from pykeen.triples import CoreTriplesFactory

from ..bridge.factory import StatementFactory
from ..errors import InputError, require_positive
from ..graph.answers import ImpliedAnswers
from ..reading.sources import Source
from . import answers, export, growing, measuring, metrics, reasons, summary, vectors
from .answers import Candidates
from .labels import Encoded, like_training, rows_of
from .names import NameSource, names_in
from .predictor import Predictor, RunParts, note_faults
from .verdicts import Verdicts

logger = logging.getLogger(__name__)

Qualifiers = Iterable[tuple[str, str | None]] | Mapping[str, str | None]


class Run(RunParts):
    """What `load` and `train` return. Every method takes and gives labels, and none changes the run.

    Methods that read a `source` take a file, a DataFrame or rows of labels, and the options of
    `StatementFactory.from_path`. `candidates` are a list of labels, or a file with one on each line.

    Attributes:
        model: The PyKEEN model, or None after `add(replace=True)`.
        splits: The known facts, as `training`, `validation` and `testing` factories.
        protocol: How answers are ranked.
        settings: The arguments that it was trained with.
        metrics: The content of `metrics.json`.
        evidence: Its rules and combiners, or None.
        added: How many of the last training statements the model has not been trained on.
        names: The readable names of labels.
    """

    @classmethod
    def from_result(cls, result: PipelineResult) -> Self:
        """From the result of `pykeen_hyper.pipeline`, or of PyKEEN's, which keeps only the training facts."""
        splits, protocol, settings = summary.context_of(result)
        run = cls(result.model, splits, protocol, settings, summary.metrics_of(result, splits, protocol))
        if splits.testing and summary.is_usual_task(settings) and metrics.own_test(run.predictor)[1]:
            return measuring.measured(run)
        run.metrics |= measuring.classification_of(run.predictor)
        return run

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self)

    @cached_property
    def _verdicts(self) -> Verdicts:
        return Verdicts(self.predictor)

    def with_evidence(self, validation: Source | StatementFactory | None = None, **options: Any) -> Self:
        """The same run with rules, and a combiner that is fitted on its validation facts or on the given ones.

        It works for any PyKEEN model. Its test metrics are measured anew.
        """
        run = self if validation is None else self.with_validation(validation, **options)
        return measuring.measured(measuring.with_evidence(run))

    @cached_property
    def _evident(self) -> Self:
        if self.evidence is None:
            logger.warning("This run has no evidence, so it is fitted now. `add` or `with_evidence` keeps it.")
        return self if self.evidence else measuring.with_evidence(self)

    def with_validation(self, source: Source | StatementFactory, **options: Any) -> Self:
        """The same run, calibrated on other true statements that it was not trained on."""
        splits = self.splits.with_parts(validation=self.predictor.statements(source, options)[0])
        return dataclasses.replace(self, splits=dataclasses.replace(splits, false_validation=None))

    def with_negatives(self, source: Source | StatementFactory, **options: Any) -> Self:
        """The same run, with `classify` and `audit` calibrated on these false statements."""
        false = self.predictor.statements(source, options)[0]
        is_fact = ImpliedAnswers(self.splits.fitted_on).has(false)
        if is_fact.any():
            logger.warning(f"{int(is_fact.sum()):,} of the false statements are facts of the run, and are left out.")
        return dataclasses.replace(self, splits=self.splits.with_parts(false_validation=false.take(~is_fact)))

    def with_names(self, source: NameSource) -> Self:
        """The same run with readable names, from a dictionary or a file of ids and names. Earlier ones stay."""
        return dataclasses.replace(self, names={**self.names, **names_in(source, self.predictor.vocabulary)})

    def add(self, source: Source | StatementFactory, replace: bool = False, **options: Any) -> Self:
        """A run that also knows these facts, with no training. Their entities and relations may be new.

        With `replace`, it knows only these, and applies its rules to them without the model.
        """
        if not isinstance(source, CoreTriplesFactory):
            rows = rows_of(source, self.settings, options, self.splits.training)
            if self.names and not replace:
                rows = [
                    [self.predictor.names.label(text, relation=bool(i % 2)) for i, text in enumerate(row)]
                    for row in rows
                ]
            source = StatementFactory.from_labeled_triples(rows, header=False)
        run, given = self._evident, like_training(source, self.settings)
        return dataclasses.replace(run, **growing.grown(run.predictor, given, replacing=replace))

    def _one(self, main: list[str | None], qualifiers: Qualifiers, *, query: bool) -> Encoded:
        pairs = list(qualifiers.items() if isinstance(qualifiers, Mapping) else qualifiers)
        if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
            raise InputError("qualifiers must be a list of (key, value) pairs.")
        row = [*main, *(label for pair in dict.fromkeys(map(tuple, pairs)) for label in pair)]
        asked = self.predictor.encode([row], queries=query)
        if asked.errors:
            raise InputError(asked.errors[0] if query or None not in row else "Leave no more than one place open.")
        if asked.ignored:
            logger.warning("Answered without %s.", asked.ignored[0])
        return asked

    def predict(
        self,
        head: str | None,
        relation: str | None,
        tail: str | None,
        qualifiers: Qualifiers = (),
        *,
        top: int | None = 10,
        hide_known: bool = False,
        candidates: Candidates | None = None,
    ) -> pd.DataFrame:
        """The best answers for the one place that is None: columns `entity` or `relation`, `score` and `known`.

        With evidence, an entity also has a `probability` and a `reason`. `ignored` names any qualifier that the run has
        never seen. `top=None` ranks all. `hide_known` leaves out answers that are in any split of the data.
        """
        require_positive(top=top)
        options: dict[str, Any] = {"top": top, "hide_known": hide_known, "candidates": candidates}
        if relation is None:
            asked = self._one([head, next(iter(self.predictor.vocabulary.relations)), tail], qualifiers, query=False)
            table = answers.relations(self.predictor, asked.statements, **options)
            return self.predictor.names.beside(table.assign(ignored=asked.ignored[0]) if asked.ignored else table)
        table = answers.entities(self.predictor, self._one([head, relation, tail], qualifiers, query=True), **options)
        return self._answers(table.drop(columns=["query", "rank"]))

    def _answers(self, table: pd.DataFrame) -> pd.DataFrame:
        table = self.predictor.names.beside(table)
        table.attrs |= {"assumes": answers.ASSUMED} if self.evidence else {}
        return table

    def predict_many(
        self,
        source: Source,
        *,
        top: int | None = 10,
        hide_known: bool = False,
        candidates: Candidates | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Answers to statements in which one entity is `?`, in their order.

        The column `query` numbers them from 0. A query that cannot be answered has one row, with the cause in `error`.
        """
        require_positive(top=top)
        rows = [[None if label == "?" else label for label in row] for row in self.predictor.rows(source, options)]
        asked = self.predictor.encode(rows, queries=True)
        table = answers.entities(self.predictor, asked, top=top, hide_known=hide_known, candidates=candidates)
        unanswered = sorted(set(asked.rows.tolist()).difference(table["query"].unique()))
        errors, table = asked.errors | dict.fromkeys(unanswered, "Every answer is known."), table.assign(error=None)
        note_faults(asked._replace(errors=errors), len(rows), "queries")
        if errors:
            failed = pd.DataFrame({"query": list(errors), "error": list(errors.values())})
            table = table.astype({"query": int, "rank": "Int64", "score": float, "known": "boolean"})
            table = pd.concat([table, failed]).sort_values("query", kind="stable", ignore_index=True)
        return self._answers(table)

    def missing(
        self, relation: str | None = None, *, top: int = 100, candidates: Candidates | None = None
    ) -> pd.DataFrame:
        """The most likely triples that are not known, for one relation or the whole graph.

        With evidence, each has a `probability` and a `reason`. With `candidates`, each has one as its head or tail.
        """
        require_positive(top=top)
        return self.predictor.names.beside(answers.missing(self.predictor, relation, top=top, candidates=candidates))

    def explain(self, head: str, relation: str, tail: str, qualifiers: Qualifiers = ()) -> pd.DataFrame:
        """The paths that support a statement, strongest first: `rule`, `confidence`, `support` and `statements`.

        If there is none, the table is empty and `attrs["note"]` says what the statement's score rests on.
        """
        statement = self._one([head, relation, tail], qualifiers, query=False).statements
        table = reasons.explain(self._evident.predictor, statement)
        if table.empty:
            logger.warning(table.attrs["note"])
        return table

    def rules(self, relation: str | None = None, *, top: int | None = None) -> pd.DataFrame:
        """The rules that were learned, most confident first: `relation`, `rule`, `confidence` and `support`."""
        require_positive(top=top)
        return reasons.rules(self._evident.predictor, relation, top)

    def audit(self, relation: str | None = None, top: int | None = 100) -> pd.DataFrame:
        """The run's own facts, least probable first, each judged as if it were absent. `top=None` gives all.

        `instead` is a likelier entity, if there is one, and `instead_of` says whether for the head or the tail.
        """
        require_positive(top=top)
        facts = self.predictor.facts
        if relation is not None and not len(
            facts := facts.take(facts.triples[:, 1] == self.predictor.relation_id(relation))
        ):
            raise InputError(f"{relation!r} is the relation of no fact.")
        return self.predictor.names.beside(self._evident._verdicts.audit(facts, top))

    def neighbours(self, entity: str, *, top: int = 10) -> pd.DataFrame:
        """The entities whose vectors are nearest to this one's, by cosine `similarity`."""
        require_positive(top=top)
        return self.predictor.names.beside(vectors.neighbours(self.predictor, entity, top))

    def evaluate(self, source: Source | StatementFactory | None = None, **options: Any) -> dict[str, Any]:
        """Filtered metrics on the test data or on new statements: overall, by side, by qualifiers and by relation.

        Three kinds of statement are counted and not measured: `skipped` ones have a label that the run has never seen,
        `known` ones are in its graph, and `validation` ones are what its evidence was fitted on.
        """
        if source is None and self.metrics.get("measured_before") == "final" and "by_side" in self.metrics:
            logger.warning("These figures were measured before the run took in its held-out facts.")
            return self.metrics | {"statements": self.metrics["measured"], "skipped": 0, "validation": 0}
        if source is None:
            statements, known = metrics.own_test(self.predictor)
            counts = {"skipped": 0, "known": known, "validation": 0}
        else:
            statements, skipped = self.predictor.statements(source, options)
            statements, counts = metrics.new_among(self.predictor, statements)
            counts["skipped"] = skipped
        return metrics.evaluate(self.predictor, statements) | counts

    @property
    def negatives(self) -> str:
        """What the probabilities of `classify` and `audit` assume."""
        return self._verdicts.assumed

    def classify(self, source: Source, *, negatives: Source | None = None, **options: Any) -> pd.DataFrame:
        """A `verdict` and a `probability` for each statement, in their order, calibrated on the validation data.

        A statement that cannot be scored has the cause in `error`. One that the graph has is marked `known`: the model
        has learned it, so ask `audit` about it. `negatives` are false statements to calibrate on.
        """
        run = self if negatives is None else self.with_negatives(negatives, **options)
        return self.predictor.names.beside(run._verdicts.classify(self.predictor.rows(source, options)))

    def classification_accuracy(self) -> dict[str, Any]:
        """The share of right verdicts on the test statements and as many false ones."""
        return self._verdicts.accuracy()

    def hierarchy(self) -> pd.DataFrame:
        """An HRS model's clusters and sub-relations, with the number of training triples in each and an example."""
        return self.predictor.names.beside(export.hierarchy_table(self.predictor))

    def export(self, folder: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write labelled vectors as NPZ and TSV, and an HRS model's hierarchy. Returns the files.

        An earlier export is replaced. Other files of the same names are replaced only with `overwrite`.
        """
        return export.export(self.predictor, Path(folder), overwrite=overwrite)

    def report(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write one self-contained HTML page. It replaces an earlier report, or with `overwrite` another file."""
        from .report import write  # matplotlib is slow to import

        write(self.predictor, Path(path), overwrite=overwrite)
        return Path(path)
