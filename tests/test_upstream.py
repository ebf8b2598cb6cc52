"""What we work around in PyKEEN. A test that fails after an upgrade names a workaround to look at again."""

import numpy as np
import pytest
import torch
from helpers import as_splits, build
from pykeen.evaluation import RankBasedEvaluator
from pykeen.pipeline import pipeline
from pykeen.triples import TriplesFactory


def test_evaluators_get_each_factorys_own_tensor(triples):
    """data/owners.py finds qualifiers by this identity."""
    seen = []

    class Spy(RankBasedEvaluator):
        def evaluate(self, model, mapped_triples, **options):
            seen.append(id(mapped_triples))
            return super().evaluate(model, mapped_triples, **options)

    pipeline(
        **as_splits(triples), model="TransE", evaluator=Spy, stopper="early", stopper_kwargs={"frequency": 1}, epochs=1
    )
    assert seen == [id(part.mapped_triples) for part in triples[1:]]


def test_the_stock_transh_normalises_its_translation(triples):
    """So scoring/forms.py cannot assume unit normals, and TransHHRS has representations of its own."""
    normals, translations = (part().norm(dim=1) for part in build("TransH", triples[0]).relation_representations)
    assert translations.allclose(torch.ones(1)) and not normals.allclose(torch.ones(1))


def test_the_binary_cache_changes_labels(tmp_path):
    """So data/splits.py reads data sets from their files."""
    factory = TriplesFactory.from_labeled_triples(np.array([["007", "r", "7"]]))
    assert "007" not in TriplesFactory.from_path_binary(factory.to_path_binary(tmp_path)).entity_to_id


@pytest.mark.filterwarnings("ignore")
def test_the_stock_evaluator_accepts_nan(triples):
    """So evaluation/ranking.py counts the scores that compare."""
    model = build("TransE", triples[0])
    model.entity_representations[0]._embeddings.weight.data.fill_(torch.nan)
    assert (
        RankBasedEvaluator(metrics="mrr", add_defaults=False)
        .evaluate(model, triples[2].mapped_triples)
        .get_metric("mrr")
        > 1
    )
