"""Rows of the speed table for models of plain triples."""

import contextlib
import time

import pandas as pd
import torch
from common import dataset, seconds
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
    """The mean after the first epoch, with Adam, the margin loss and one Bernoulli negative."""
    watch, training = Stopwatch(), dataset("fb15k237").training
    loop = loop(
        model=model, triples_factory=training, negative_sampler="bernoulli", automatic_memory_optimization=False
    )
    loop.train(training, num_epochs=epochs, batch_size=BATCH_SIZE, callbacks=watch, use_tqdm=False)
    return (watch.times[-1] - watch.times[0]) / (epochs - 1)


def ranking_rate(evaluator, model, *, sample, name="fb15k237"):
    splits = dataset(name)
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


def hrs(device):
    for base in BASES:
        ours, theirs = build(f"{base}HRS", device), build(base, device)
        epoch, rate = epoch_seconds(HyperTrainingLoop, ours, 21), ranking_rate(HyperEvaluator, ours, sample=False)
        peers = {
            "PyKEEN": (
                epoch_seconds(SLCWATrainingLoop, theirs, 4),
                ranking_rate(RankBasedEvaluator, theirs, sample=True),
            )
        }
        if base != "TransH":  # TorchKGE first projects every entity for every relation, which a sample cannot amortise
            with contextlib.suppress(ImportError):
                peers["TorchKGE"] = torchkge_figures(base, device)
        for peer, (their_epoch, their_rate) in peers.items():
            yield f"{base}HRS, seconds per epoch", f"{peer}'s {base}", epoch, their_epoch, False
            yield f"{base}HRS, ranking queries/s", f"{peer}'s {base}", rate, their_rate, True


def stock_ranking(device):
    for name in (*BASES, "ComplEx", "RotatE"):
        model = build(name, device)
        rates = (
            ranking_rate(HyperEvaluator, model, sample=False),
            ranking_rate(RankBasedEvaluator, model, sample=True),
        )
        yield f"PyKEEN's {name}, `hyper` ranking queries/s", "PyKEEN's evaluator", *rates, True


def stock_call(device):
    """TransE's ranking by PyKEEN would take ten minutes, so its time is scaled up from a sample of the test set."""
    common = {"dataset": "fb15k", "random_seed": 0, "device": device, "use_tqdm": False}
    start = time.perf_counter()
    ours = pipeline(model="TransEHRS", **common)
    middle = time.perf_counter()
    theirs = pipeline(model="TransE", evaluator="hyper", **common)
    training = time.perf_counter() - middle - theirs.evaluate_seconds
    ranking = (
        2
        * dataset("fb15k").testing.num_triples
        / ranking_rate(RankBasedEvaluator, theirs.model, sample=True, name="fb15k")
    )
    call = 'PyKEEN\'s `pipeline(model="TransEHRS", dataset="fb15k")`, seconds'
    yield call, "the same with TransE", middle - start, training + ranking, False
    yield "the same, test MRR", "the same with TransE", ours.get_metric("mrr"), theirs.get_metric("mrr"), True
