"""What we rely on in PyKEEN and torch beyond their public names. A test that fails names the code to look at."""

import inspect
import sys
import warnings
from unittest import mock

import numpy as np
import pytest
import torch
from helpers import as_splits, build
from pykeen.evaluation import RankBasedEvaluator
from pykeen.hpo import hpo_pipeline
from pykeen.pipeline import pipeline
from pykeen.stoppers import EarlyStopper
from pykeen.training.callbacks import StopperTrainingCallback
from pykeen.triples import TriplesFactory

from pykeen_hyper import HyperTrainingLoop
from pykeen_hyper.ops.dispatch import _openmp_team


def test_evaluators_get_each_factorys_own_tensor(triples):
    """bridge/owners.py finds qualifiers by this identity."""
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
    """So models/forms.py cannot assume unit normals, and TransHHRS has representations of its own."""
    normals, translations = (part().norm(dim=1) for part in build("TransH", triples[0]).relation_representations)
    assert translations.allclose(torch.ones(1)) and not normals.allclose(torch.ones(1))


def test_the_binary_cache_changes_labels(tmp_path):
    """So bridge/splits.py reads data sets from their files."""
    factory = TriplesFactory.from_labeled_triples(np.array([["007", "r", "7"]]))
    assert "007" not in TriplesFactory.from_path_binary(factory.to_path_binary(tmp_path)).entity_to_id


@pytest.mark.filterwarnings("ignore")
def test_the_stock_evaluator_accepts_nan(triples):
    """So engine/ranking.py counts the scores that compare."""
    model = build("TransE", triples[0])
    model.entity_representations[0]._embeddings.weight.data.fill_(torch.nan)
    assert (
        RankBasedEvaluator(metrics="mrr", add_defaults=False)
        .evaluate(model, triples[2].mapped_triples)
        .get_metric("mrr")
        > 1
    )


def test_the_variables_that_we_read_in_pykeens_calls():
    """bridge/callers.py finds nothing, without a word, if one is renamed."""
    assert {"training", "validation", "testing", "evaluator_instance", "use_tqdm"} <= set(pipeline.__code__.co_varnames)
    sampler = {f"negative_sampler{end}" for end in ("", "_kwargs", "_kwargs_ranges")}
    assert sampler <= set(inspect.signature(hpo_pipeline).parameters)


def test_a_stopper_takes_its_summary_back(triples):
    """bridge/best.py resumes it through a private method."""
    first, second = (EarlyStopper(build("TransE", triples[0]), RankBasedEvaluator(), *triples[:2]) for _ in "ab")
    summary = first.get_summary_dict() | {
        "results": [0.3],
        "best_epoch": 4,
        "best_metric": 0.3,
        "remaining_patience": 1,
    }
    second._write_from_summary_dict(**summary)
    assert second.get_summary_dict() == summary


def test_callbacks_end_training_through_a_private_flag(triples):
    """bridge/loop.py reads `_should_stop`."""
    loop = HyperTrainingLoop(model=build("TransE", triples[0]), triples_factory=triples[0])
    stopper = mock.Mock(best_epoch=None, should_stop=lambda epoch: epoch == 2)
    callback = StopperTrainingCallback(stopper, triples_factory=triples[0], best_epoch_model_file_path=None)
    assert len(loop.train(triples[0], 5, callbacks=callback, use_tqdm=False)) == 2


def test_schedulers_go_by_a_private_flag_of_the_optimizer():
    """engine/stepper.py sets it, since our fused update does not call `step`."""
    for called in (False, True):
        optimizer = torch.optim.Adam([torch.ones(1, requires_grad=True)])
        scheduler, optimizer._opt_called = torch.optim.lr_scheduler.StepLR(optimizer, 1), called
        with warnings.catch_warnings(record=True, action="always") as caught:
            scheduler.step()
        assert bool(caught) != called


def test_a_sparse_gradient_shows_its_rows_unmerged():
    """ops/adam.py and ops/processes.py read them without the cost of `coalesce`."""
    grad = torch.sparse_coo_tensor([[2, 0, 2]], [[1.0], [2.0], [3.0]], (3, 1), check_invariants=False)
    assert (grad._indices().tolist(), grad._values().tolist()) == ([[2, 0, 2]], [[1], [2], [3]])


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_onednn_multiplies_float32():
    """ops/products.py calls it for large matrices, which may be transposed."""
    a, b, bias = torch.randn(3, 5).T, torch.randn(3, 4).T, torch.randn(4)
    torch.testing.assert_close(torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], ""), a @ b.T + bias)


@pytest.mark.skipif(sys.platform != "linux", reason="other builds have another OpenMP")
def test_torch_brings_gnu_openmp():
    """ops/dispatch.py runs kernels on torch's own threads, and is slower without them."""
    assert _openmp_team() is not None
