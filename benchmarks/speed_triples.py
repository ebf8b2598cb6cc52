"""Rows of the speed table for models of plain triples."""

import contextlib
import time

import numpy as np
import pandas as pd
import torch
from common import apart, dataset, seconds, undisturbed
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import model_resolver
from pykeen.pipeline import pipeline
from pykeen.training import SLCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback

from pykeen_hyper import HyperEvaluator, HyperTrainingLoop

BASES = ("TransE", "TransH", "DistMult")
DIM, BATCH_SIZE = 100, 4096
#: Test triples for the peers on a CPU, which would need minutes for all. Their cost per query stays the same.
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


def ranking_rate(evaluator, model):
    splits = dataset("fb15k237")
    known, testing = [splits.training.mapped_triples, splits.validation.mapped_triples], splits.testing.mapped_triples
    peer = evaluator is RankBasedEvaluator
    on_cpu = model.device.type == "cpu"
    triples = testing[:: len(testing) // SAMPLE] if peer and on_cpu else testing
    # On a GPU, PyKEEN would first search for a batch size by running out of memory.
    options = {"batch_size": 1024} if peer and not on_cpu else {}

    def evaluate():
        evaluator().evaluate(model, triples, additional_filter_triples=known, use_tqdm=False, **options)

    return 2 * len(triples) / seconds(evaluate, repeats=1 if peer and on_cpu else 3)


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
    return epoch_seconds(HyperTrainingLoop, model, 21), ranking_rate(HyperEvaluator, model)


def pykeen_figures(name, device):
    model = build(name, device)
    return epoch_seconds(SLCWATrainingLoop, model, 4), ranking_rate(RankBasedEvaluator, model)


def hrs(device):
    for base in BASES:
        epoch, rate = undisturbed(device, our_figures, f"{base}HRS")
        peers = {"PyKEEN": undisturbed(device, pykeen_figures, base)}
        if base != "TransH":  # TorchKGE first projects every entity for every relation, which a sample cannot amortise
            with contextlib.suppress(ImportError):
                peers["TorchKGE"] = undisturbed(device, torchkge_figures, base)
        for peer, (their_epoch, their_rate) in peers.items():
            yield f"{base}HRS, seconds per epoch", f"{peer}'s {base}", epoch, their_epoch, False
            yield f"{base}HRS, ranking queries/s", f"{peer}'s {base}", rate, their_rate, True


def stock_rate(name, evaluator, device):
    return ranking_rate(evaluator, build(name, device))


def stock_ranking(device):
    for name in (*BASES, "ComplEx", "RotatE"):
        rates = (undisturbed(device, stock_rate, name, kind) for kind in (HyperEvaluator, RankBasedEvaluator))
        yield f"PyKEEN's {name}, `hyper` ranking queries/s", "PyKEEN's evaluator", *rates, True


def whole_call(arguments, device):
    start = time.perf_counter()
    result = pipeline(**arguments, dataset="fb15k", random_seed=0, device=device, use_tqdm=False)
    return time.perf_counter() - start, result.get_metric("mrr")


def stock_call(device):
    times = (apart(whole_call, {"model": name}, device)[0] for name in ("TransEHRS", "TransE"))
    yield 'PyKEEN\'s `pipeline(model="TransEHRS", dataset="fb15k")`, seconds', "the same with TransE", *times, False


def equal_budget(device):
    """The stock call, with five passes over the data on either side. Our evaluator gives PyKEEN's ranks, sooner."""
    calls = (
        {"model": "TransEHRS", "model_kwargs": {"teacher_epochs": 2}, "epochs": 3},
        {"model": "TransE", "epochs": 5},
    )
    results = (apart(whole_call, arguments | {"evaluator": "hyper"}, device)[1] for arguments in calls)
    yield "the stock call with 2 epochs of teacher and 3 of TransEHRS, test MRR", "5 epochs of TransE", *results, True
