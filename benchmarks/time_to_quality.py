"""Rows of the speed table for the time to a validation MRR of 0.30 on FB15k-237. Measuring it is off the clock."""

import math
import time
from functools import partial
from itertools import count

import torch
from common import apart, dataset
from pykeen.models import ComplEx, DistMult
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback

import pykeen_hyper

GOAL = 0.30
#: PyKEEN's recipes, the fastest first. It scores DistMult against all entities far more slowly than ComplEx.
RECIPES = {
    "DistMult at 64, 64 negatives": {"kind": DistMult, "dim": 64, "batch_size": 1024, "negatives": 64, "epochs": 7},
    "ComplEx at 64, all entities": {"kind": ComplEx, "dim": 64, "batch_size": 256},
    "ComplEx at 32, all entities": {"kind": ComplEx, "dim": 32, "batch_size": 512, "rate": 0.04},
}
#: Our default, which is sized for the final MRR, and a model as small as PyKEEN's
MODELS = {
    "DistMultHRS": {},
    "DistMultHRS at 64, no sub-relations": {"embedding_dim": 64, "num_sub_relations": 1, "teacher_epochs": 5},
}


def validation_mrr(model):
    splits = dataset("fb15k237")
    known = [splits.training.mapped_triples, splits.testing.mapped_triples]
    results = pykeen_hyper.HyperEvaluator().evaluate(
        model, splits.validation.mapped_triples, additional_filter_triples=known, use_tqdm=False
    )
    return results.get_metric("mrr")


def ours(device, options):
    """The shortest run of the default recipe that gets there, with its teacher."""
    splits = dataset("fb15k237")
    data = {"training": splits.training, "validation": splits.validation, "testing": splits.validation}
    for epochs in count(1):
        result = pykeen_hyper.pipeline(
            **data, model_kwargs=options, epochs=epochs, stopper=None, device=device, use_tqdm=False
        )
        if validation_mrr(result.model) >= GOAL:
            return result.train_seconds


class Finish(TrainingCallback):
    """Ends training at the goal, or once it has taken longer than another recipe did."""

    def __init__(self, limit):
        super().__init__()
        self.limit, self.seconds, self.mrr, self.start = limit, 0, 0, time.perf_counter()

    def post_epoch(self, **_):
        self.seconds += time.perf_counter() - self.start
        self.mrr = validation_mrr(self.model)
        self.training_loop._should_stop = self.mrr >= GOAL or self.seconds > self.limit
        self.start = time.perf_counter()


def theirs(device, limit, *, kind, dim, batch_size, negatives=None, rate=0.02, decay=0.2, epochs=4):
    """With reciprocal relations, a softmax and a falling rate."""
    plain = dataset("fb15k237").training
    training = plain.with_statements(plain.statements, inverse=True)
    options = {
        f"{part}_initializer": lambda weights: torch.nn.init.normal_(weights, std=0.1)
        for part in ("entity", "relation")
    }
    options |= {"entity_constrainer": None} if kind is DistMult else {}
    model = kind(
        triples_factory=training, embedding_dim=dim, loss="crossentropy", regularizer=None, random_seed=0, **options
    )
    sampling = {"negative_sampler_kwargs": {"num_negs_per_pos": negatives, "corruption_scheme": ["tail"]}}
    loop = (partial(SLCWATrainingLoop, **sampling) if negatives else LCWATrainingLoop)(
        model=model.to(device),
        triples_factory=training,
        optimizer="adam",
        optimizer_kwargs={"lr": rate, "weight_decay": decay, "decoupled_weight_decay": True},
        lr_scheduler="linear",
        lr_scheduler_kwargs={"start_factor": 1, "end_factor": 0, "total_iters": epochs},
        automatic_memory_optimization=False,
    )
    finish = Finish(limit)
    loop.train(training, num_epochs=epochs, batch_size=batch_size, callbacks=finish, use_tqdm=False)
    return finish.seconds, finish.mrr


def rows(device):
    """Our times beside that of each recipe. One that ends below the goal says so."""
    times, best = {name: apart(ours, device, options) for name, options in MODELS.items()}, math.inf
    for recipe, settings in RECIPES.items():
        their_seconds, mrr = apart(partial(theirs, **settings), device, best)
        best = min(best, their_seconds) if mrr >= GOAL else best
        against = f"PyKEEN's {recipe}" + ("" if mrr >= GOAL else f", which had only {mrr:.3f} by then")
        for name, seconds in times.items():
            yield f"{name}, seconds to MRR {GOAL:.2f}", against, seconds, their_seconds, False
