import pytest
import torch
from helpers import as_splits, build, scorer_of
from torch.nn import functional

from pykeen_hyper import StatementFactory, pipeline
from pykeen_hyper.engine.diffusion import diffuse


def test_a_step_averages_over_neighbours_in_both_directions():
    factory = StatementFactory.from_labeled_triples([list("arb"), list("asb"), list("crb")])
    model = build("HyTransformer", factory)
    before, share = model.network.encoder.entities.detach().clone(), 6**-0.5
    diffuse(scorer_of(model), 1)
    averaged = functional.normalize(
        torch.tensor([[1 / 2, share, 0], [share, 1 / 3, share], [0, share, 1 / 2]]) @ before
    )
    expected = functional.normalize(averaged - averaged.mean(0)) * before.norm(dim=1).mean()
    torch.testing.assert_close(model.network.encoder.entities.detach(), expected)


@pytest.mark.parametrize("model", ["DistMultHRS", "DistMult"])
def test_training_starts_with_like_vectors_for_near_entities(model):
    chain = StatementFactory.from_labeled_triples([[f"{i:03}", "next", f"{i + 1:03}"] for i in range(300)])
    settings = {"epochs": 1, "optimizer_kwargs": {"lr": 1e-6}, "training_loop_kwargs": {"diffusion": 40}}
    result = pipeline(**as_splits([chain] * 3), model=model, stopper=None, use_tqdm=False, **settings)
    vectors = result.model.eval().entity_representations[0]()
    near, far = (torch.cosine_similarity(vectors[gap:], vectors[:-gap]).mean() for gap in (2, 100))
    assert near > 0.9 and abs(far) < 0.15
