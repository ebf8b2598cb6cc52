import pytest
import torch
from helpers import SMALL_HRS, as_splits
from pykeen.pipeline import api

import pykeen_hyper
from pykeen_hyper.bridge import hashing


@pytest.mark.parametrize("sizes", [[0], [1], [7, 0, 14], [500]])
def test_the_hash_of_triples_is_pykeens(sizes, monkeypatch):
    monkeypatch.setattr(hashing, "_CHUNK", 7)
    parts = torch.randint(12, (sum(sizes), 3), generator=torch.Generator().manual_seed(0)).split(sizes)
    assert hashing.triple_hash(*parts) == api.triple_hash(*parts)


def test_our_pipeline_logs_it_without_pykeens_function(triples, monkeypatch):
    expected = api.triple_hash(triples[0].mapped_triples)["sha512"]
    monkeypatch.setattr(api, "triple_hash", None)
    result = pykeen_hyper.pipeline(**as_splits(triples), model_kwargs=SMALL_HRS, epochs=1, use_tqdm=False)
    assert expected in str(result.configuration) and api.triple_hash is None
