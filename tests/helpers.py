import torch
from pykeen.models import model_resolver

from pykeen_hyper.engine.scoring import ModelScores
from pykeen_hyper.graph.graph import Graph
from pykeen_hyper.models.stock import scorer_for

SMALL_HRS = {"embedding_dim": 12, "split_threshold": 20, "teacher_epochs": 3}
SMALL_TRANSFORMER = {"embedding_dim": 16, "hidden_dim": 24, "num_heads": 2}

#: Every model, in each form that has code of its own
MODELS = {
    "TransE-L1": ("TransEHRS", SMALL_HRS),
    "TransE-L2": ("TransEHRS", SMALL_HRS | {"scoring_fct_norm": 2}),
    "TransE-best": ("TransEHRS", SMALL_HRS | {"assignment": "best", "variant": "middle-bottom", "pace": 0.5}),
    "TransH-L2": ("TransHHRS", SMALL_HRS),
    "TransH-L1": ("TransHHRS", SMALL_HRS | {"scoring_fct_norm": 1}),
    "TransH-L1-loops": ("TransHHRS", SMALL_HRS | {"scoring_fct_norm": 1, "loop_bias": True}),
    "TransH-best": ("TransHHRS", SMALL_HRS | {"assignment": "best", "power_norm": False, "loop_bias": True}),
    "DistMult-full": ("DistMultHRS", SMALL_HRS),
    "DistMult-mirror": ("DistMultHRS", SMALL_HRS | {"mirror": True, "loop_bias": True, "pace": 0.3, "borrowing": 9}),
    "DistMult-top": ("DistMultHRS", SMALL_HRS | {"variant": "top-middle"}),
    "ComplEx-full": ("HRSModel", SMALL_HRS | {"base": "complex"}),
    "RotatE-full": ("HRSModel", SMALL_HRS | {"base": "rotate"}),
    "HyTransformer": ("HyTransformer", SMALL_TRANSFORMER),
    "HyTransformer-repeats": ("HyTransformer", SMALL_TRANSFORMER | {"link_limit": 32, "repeats": True}),
    "HyTransformer-links": (
        "HyTransformer",
        SMALL_TRANSFORMER
        | {"link_limit": 32, "neighbourhood_dim": 8, "shortcut": True, "rare_dropout": 1, "loop_bias": True},
    ),
}


def with_inverse(factory, inverse=True):
    return factory.with_statements(factory.statements, inverse=inverse)


def build(name, factory, **changes):
    """A model in which every trained value matters, sub-relations and clusters included."""
    kind, arguments = MODELS.get(name, (name, {"embedding_dim": 12}))
    model = model_resolver.make(kind, arguments | changes, triples_factory=factory, random_seed=0)
    with torch.no_grad():
        for parameter in model.get_grad_params():
            parameter += 0.1 * torch.randn_like(parameter)
    model.post_parameter_update()
    return model.eval()


def _graph(model):
    return getattr(model, "training_graph", Graph.empty(model.num_entities, model.num_real_relations))


def scorer_of(model, **options):
    return scorer_for(model, _graph(model), **options)


def scores_of(model, **options):
    return ModelScores(model, _graph(model), **options)


def first_batch(objective, size):
    return next(objective.batches([torch.arange(size, device="cpu")]))


def as_splits(parts):
    return dict(zip(("training", "validation", "testing"), parts, strict=True))


def rows_of(factory):
    return [[*main, *(label for pair in pairs for label in pair)] for *main, pairs in factory.labelled()]


def assert_same_weights(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)
