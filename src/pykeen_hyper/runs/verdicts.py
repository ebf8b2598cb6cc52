"""Probabilities for whole statements: given ones, and the run's own."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from ..engine.classification import Classifier, corrupt, plausibility
from ..errors import InputError
from ..evidence.judging import Judge, judge_all, likelier
from ..graph.statements import Statements
from .predictor import Predictor, note_faults

#: The true statements that a classifier with evidence is fitted on
_LEAST_TRUE, _MOST_TRUE = 30, 6000
_ODD_EVERY = 10


def _qualifier_text(pairs: Sequence[Sequence[str]]) -> str:
    return json.dumps(list(pairs), ensure_ascii=False) if pairs else ""


def some(statements: Statements, most: int = _MOST_TRUE) -> Statements:
    """A seeded draw. The seed is an unusual one, so that the draw is not the one that picked a user's own sample."""
    return statements.take(torch.randperm(len(statements), generator=torch.Generator().manual_seed(918_273))[:most])


class Verdicts:
    """Test facts take no part in any calibration."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.splits, self.graph = predictor, predictor.run.splits, predictor.graph
        self._has_negatives = self.splits.false_validation is not None

    @property
    def assumed(self) -> str:
        if self._has_negatives:
            return "Probabilities assume as many false statements as true, like the false ones given for validation."
        return (
            "Probabilities assume that half of all statements are false, each made by replacing the head or tail of "
            "a true one with an entity that the relation has in that place elsewhere"
            + (", or now and then with any entity." if self.predictor.run.evidence else ".")
        )

    def _false(
        self, true: Statements, usable: Callable[[Statements], Tensor] | None = None
    ) -> tuple[Statements, Tensor]:
        """The given false statements, and made ones for the other relations; and each one's true row, or -1."""
        known = Statements.cat([true, self.splits.fitted_on])
        given = self.splits.false_validation.statements if self.splits.false_validation else true.take(slice(0))
        rows = (~torch.isin(true.triples[:, 1], given.triples[:, 1])).nonzero()[:, 0]
        made, found = corrupt(true.take(rows), known, self.graph.num_entities, seed=0)
        # Without some entities of the wrong kind, evidence would take one that is new to its role for a good sign.
        odd = [true.take(slice(len(true) // _ODD_EVERY if self.predictor.run.evidence else 0))]
        for seed in (2, 3, 4):  # the last has mostly had both ends replaced
            odd.append(
                corrupt(odd[-1], Statements.cat([known, odd[-1]]), self.graph.num_entities, seed, any_kind=True)[0]
            )
        false = Statements.cat([made, given, odd[1], odd[3]])
        sources = functional.pad(rows[found], (0, len(false) - len(made)), value=-1)
        kept = usable(false) if usable else torch.ones_like(sources, dtype=torch.bool)
        if not kept.any():
            raise InputError("Every corruption of the true statements is a known fact, so nothing can be calibrated.")
        return false.take(kept), sources[kept]

    def _seen(self, statements: Statements) -> Tensor:
        return ~self.predictor.unseen.among(statements)

    @cached_property
    def _of_model(self) -> Classifier:
        if self.splits.validation is None:
            raise InputError(
                "Calibration needs validation statements that the model was not trained on, and this run has none. "
                "Give some with --valid, or call with_validation."
            )
        true, features = self.splits.validation.statements, partial(plausibility, self.predictor.ranker, self.graph)
        return Classifier.fit(features, self.graph.num_relations, true, self._false(true)[0])

    @cached_property
    def _joint(self) -> Judge | None:
        """The model has learned the graph's facts by heart, so only validation facts can calibrate it."""
        held_out = self.splits.validation and self.splits.validation.statements
        if not held_out or len(true := some(held_out.take(self._seen(held_out)))) < _LEAST_TRUE:
            return None
        return Judge.fit(self.predictor.joint, true, self._false(true, self._seen)[0], made=not self._has_negatives)

    @cached_property
    def _alone(self) -> Judge:
        """An error may stand beside the true fact or in its place, so every other one has that barred."""
        true = some(self.graph.statements)
        false, sources = self._false(true)
        replaced = self.graph.find(true)[sources].where((sources >= 0) & (sources % 2 == 0), -1)
        return Judge.fit(self.predictor.alone, true, false, replaced, made=not self._has_negatives)

    def probabilities(self, statements: Statements) -> Tensor:
        if self.predictor.run.evidence is None:
            return self._of_model.probabilities(statements)
        out, is_alone = torch.empty(len(statements), dtype=torch.float64), self.predictor.unseen.among(statements)
        if not is_alone.all() and self._joint:
            out[~is_alone] = self._joint.probabilities(statements.take(~is_alone))
        else:
            is_alone[:] = True
        if is_alone.any():
            out[is_alone] = self._alone.probabilities(statements.take(is_alone))
        return out

    def classify(self, rows: list[list[str]]) -> pd.DataFrame:
        found = self.predictor.encode(rows)
        table = pd.DataFrame([row[:3] for row in rows], columns=["head", "relation", "tail"])
        table["qualifiers"] = [_qualifier_text(list(zip(row[3::2], row[4::2], strict=True))) for row in rows]
        scored = self.probabilities(found.statements) if len(found.statements) else torch.empty(0)
        probabilities = pd.Series(scored.numpy(), index=found.rows.numpy())
        table["verdict"], table["probability"] = (probabilities > 0.5).astype("boolean"), probabilities
        table["error"] = pd.Series(found.errors, dtype=object)
        table["known"] = pd.Series(self.predictor.stored.has(found.statements).numpy(), found.rows.numpy(), "boolean")
        if found.ignored:
            table["ignored"] = pd.Series(found.ignored, dtype=object)
        table.attrs["negatives"] = self.assumed
        note_faults(found, len(rows), "statements")
        return table

    def accuracy(self) -> dict[str, Any]:
        if self.splits.testing is None:
            raise InputError("This run keeps no test data.")
        true, given = self.splits.testing.statements, self.splits.false_testing
        false = given.statements if given else corrupt(true, self.predictor.facts, self.graph.num_entities, seed=1)[0]
        verdicts = self.probabilities(Statements.cat([true, false])) > 0.5
        right = verdicts == (torch.arange(len(verdicts)) < len(true))
        return {"accuracy": float(right.double().mean()), "negatives": self.assumed}

    def audit(self, facts: Statements, top: int | None) -> pd.DataFrame:
        """The model is left out, since it cannot forget a fact that it was trained on."""
        parts = [(self._alone.curve(judged), *likelier(judged)) for judged in judge_all(self.predictor.alone, facts)]
        probabilities, rivals, sides = map(torch.cat, zip(*parts, strict=True))
        # The calibration took some stored facts to be true, and must not vouch for those.
        ids, drawn = self.graph.find(facts), self.graph.find(some(self.graph.statements))
        fair = torch.zeros(len(self.graph), dtype=torch.float64).index_put_((drawn,), self._alone.of_true())
        probabilities = fair[ids].where(torch.isin(ids, drawn), probabilities)
        order = probabilities.argsort(stable=True)[:top]
        labelled = list(self.splits.training.with_statements(facts.take(order), inverse=False).labelled())
        table = pd.DataFrame([fact[:3] for fact in labelled], columns=["head", "relation", "tail"])
        table["qualifiers"], table["probability"] = (
            [_qualifier_text(fact[3]) for fact in labelled],
            probabilities[order].numpy(),
        )
        has_rival = rivals[order].numpy() >= 0
        table["instead"] = np.where(has_rival, self.predictor.vocabulary.entity_labels[rivals[order].numpy()], None)
        table["instead_of"] = np.where(has_rival, np.array(["head", "tail"], object)[sides[order].numpy()], None)
        table.attrs["negatives"] = self.assumed
        return table
