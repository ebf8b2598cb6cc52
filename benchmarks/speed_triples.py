"""Rows of the speed table for models of plain triples."""

import contextlib
import time

import numpy as np
import pandas as pd
import torch
from common import apart, dataset, seconds
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import model_resolver
from pykeen.pipeline import pipeline
from pykeen.training import SLCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback

from pykeen_hyper import HyperEvaluator, HyperTrainingLoop

BASES = ("TransE", "TransH", "DistMult")
DIM, BATCH_SIZE = 100, 4096
#: Test triples for the peers, which would need minutes for all. Their cost per query does not depend on the number.
SAMPLE = 512


class Stopwatch(TrainingCallback):
    def __init__(self):
        super().__init__()
        self.times = []

    def post_epoch(self, **_):
        self.times.append(time.perf_counter())


def build(name, device):
    arguments = {"initialization": "uniform", "num_clusters": 120, "teacher_epochs": 5} if name.endswith("HRS") else {}
    training = dataset("fb15k237").training
    return model_resolver.make(name, arguments, triples_factory=training, embedding_dim=DIM, random_seed=0).to(device)


def epoch_seconds(loop, model, epochs):
    """The median after the first epoch, with Adam, the margin loss and one Bernoulli negative."""
    watch, training = Stopwatch(), dataset("fb15k237").training
    loop = loop(
        model=model, triples_factory=training, negative_sampler="bernoulli", automatic_memory_optimization=False
    )
    loop.train(training, num_epochs=epochs, batch_size=BATCH_SIZE, callbacks=watch, use_tqdm=False)
    return float(np.median(np.diff(watch.times)))


def ranking_rate(evaluator, model, *, sample):
    splits = dataset("fb15k237")
    known, testing = [splits.training.mapped_triples, splits.validation.mapped_triples], splits.testing.mapped_triples
    triples = testing[:: len(testing) // SAMPLE] if sample else testing
    return (
        2
        * len(triples)
        / seconds(
            lambda: evaluator().evaluate(model, triples, additional_filter_triples=known, use_tqdm=False),
            repeats=1 if sample else 3,
        )
    )


def torchkge_figures(base, device):
    from torchkge import KnowledgeGraph, models
    from torchkge.evaluation import LinkPredictionEvaluator
    from torchkge.sampling import BernoulliNegativeSampler
    from torchkge.utils import DataLoader, MarginLoss

    splits = dataset("fb15k237")
    whole = torch.cat([part.triples for part in splits.facts])
    graph = KnowledgeGraph(df=pd.DataFrame(whole.numpy(), columns=["from", "rel", "to"]))
    sizes = (splits.training.num_triples, len(whole) - splits.training.num_triples - SAMPLE, SAMPLE)
    training, _, testing = graph.split_kg(sizes=sizes)
    model = getattr(models, f"{base}Model")(DIM, graph.n_ent, graph.n_rel, *(["L1"] if base == "TransE" else [])).to(
        device
    )
    sampler, loss, optimizer = BernoulliNegativeSampler(training), MarginLoss(1.0), torch.optim.Adam(model.parameters())

    def epoch():
        for heads, tails, relations in DataLoader(training, BATCH_SIZE, use_cuda=None if device == "cpu" else "all"):
            optimizer.zero_grad()
            loss(*model(heads, tails, relations, *sampler.corrupt_batch(heads, tails, relations))).backward()
            optimizer.step()
        model.normalize_parameters()

    training_seconds = seconds(epoch, repeats=2)
    with torch.no_grad():
        ranking_seconds = seconds(lambda: LinkPredictionEvaluator(model, testing).evaluate(b_size=32, verbose=False))
    return training_seconds, 2 * SAMPLE / ranking_seconds


def our_figures(name, device):
    model = build(name, device)
    return epoch_seconds(HyperTrainingLoop, model, 21), ranking_rate(HyperEvaluator, model, sample=False)


def pykeen_figures(name, device):
    model = build(name, device)
    return epoch_seconds(SLCWATrainingLoop, model, 4), ranking_rate(RankBasedEvaluator, model, sample=True)


def hrs(device):
    for base in BASES:
        epoch, rate = apart(our_figures, f"{base}HRS", device)
        peers = {"PyKEEN": apart(pykeen_figures, base, device)}
        if base != "TransH":  # TorchKGE first projects every entity for every relation, which a sample cannot amortise
            with contextlib.suppress(ImportError):
                peers["TorchKGE"] = apart(torchkge_figures, base, device)
        for peer, (their_epoch, their_rate) in peers.items():
            yield f"{base}HRS, seconds per epoch", f"{peer}'s {base}", epoch, their_epoch, False
            yield f"{base}HRS, ranking queries/s", f"{peer}'s {base}", rate, their_rate, True


def stock_rate(name, evaluator, device):
    return ranking_rate(evaluator, build(name, device), sample=evaluator is RankBasedEvaluator)


def stock_ranking(device):
    for name in (*BASES, "ComplEx", "RotatE"):
        rates = (apart(stock_rate, name, evaluator, device) for evaluator in (HyperEvaluator, RankBasedEvaluator))
        yield f"PyKEEN's {name}, `hyper` ranking queries/s", "PyKEEN's evaluator", *rates, True


def whole_call(name, device):
    start = time.perf_counter()
    result = pipeline(model=name, dataset="fb15k", random_seed=0, device=device, use_tqdm=False)
    return time.perf_counter() - start, result.get_metric("mrr")


def stock_call(device):
    times, results = zip(*(apart(whole_call, name, device) for name in ("TransEHRS", "TransE")), strict=True)
    call = 'PyKEEN\'s `pipeline(model="TransEHRS", dataset="fb15k")`, seconds'
    yield call, "the same with TransE", *times, False
    yield "the same, test MRR", "the same with TransE", *results, True
