"""`pipeline`: fills in a preset, then calls PyKEEN's."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

import pykeen.pipeline
import torch
from pykeen.datasets import Dataset, dataset_resolver
from pykeen.models import ERModel, Model, model_resolver
from pykeen.training import training_loop_resolver

from ..bridge.hrs import HRSModel
from ..bridge.loop import HyperTrainingLoop
from ..bridge.owners import fingerprint_of, graph_of, require_qualifier_support
from ..bridge.splits import Splits, is_file, overlap
from ..engine.checkpoint import checkpoint_folder, identity_from_other_release
from ..engine.memory import require_memory
from ..engine.protocol import Protocol
from ..engine.warm_start import copy_weights
from ..errors import InputError, require_positive
from ..graph.statements import Statements
from ..graph.vocabulary import Vocabulary
from ..ops import processes
from ..ops.devices import choose_device
from ..settings import describe, model_arguments
from . import presets
from .default import default_model
from .merging import as_started, lookup, merged, override

logger = logging.getLogger(__name__)

_SOURCES = ("dataset", "training", "validation", "testing")


@dataclass
class Result(pykeen.pipeline.PipelineResult):
    """PyKEEN's result, with the data and the settings that a saved run needs."""

    splits: Splits | None = None
    protocol: Protocol = field(default_factory=Protocol)
    #: Every argument, the preset's included, as JSON
    settings: dict[str, Any] = field(default_factory=dict)


def pipeline(
    *,
    preset: str = "default",
    protocol: str | None = None,
    create_inverse_triples: bool | None = None,
    init_from: Any = None,
    **arguments: Any,
) -> Result:
    """Train and evaluate a model, with a preset for every argument that is not given.

    Args:
        preset: `"default"`, `"paper"` or `"paper-classification"`.
        protocol: `"default"`, or `"paper"` for that of the Hy-Transformer paper, which also trains on validation data.
        create_inverse_triples: Whether a model of triples gets reciprocal relations; by default the preset says.
        init_from: A loaded `Run`, whose model this one starts from.
        **arguments: Those of `pykeen.pipeline.pipeline`. `training`, `validation` and `testing` may be factories, files
            or DataFrames, read with `dataset_kwargs` as the options of `StatementFactory.from_path`. Missing splits are
            held out of `training`. Without a `model`, the data decides.

    Returns:
        A `PipelineResult`, which `save` and `Run.from_result` accept.
    """
    return Experiment(preset, protocol, create_inverse_triples, init_from, **arguments).run()


class Experiment:
    """The data, protocol and full arguments of a run, worked out before any training.

    ``started`` are the settings with which another release started this run. They stand in for the preset's.
    """

    def __init__(
        self,
        preset: str = "default",
        protocol: str | None = None,
        create_inverse_triples: bool | None = None,
        init_from: Any = None,
        started: Mapping[str, Any] | None = None,
        **arguments: Any,
    ) -> None:
        given = _normalised(arguments)
        self.device = processes.join(choose_device(given.pop("device", None)))
        options = given.pop("dataset_kwargs", {})
        inverse = options.pop("create_inverse_triples", create_inverse_triples)
        splits, benchmark = _load({name: given.pop(name, None) for name in _SOURCES}, options)
        self.earlier = init_from
        if init_from is not None:
            given, inverse = _continuing(init_from, given, inverse)
            splits = _after(init_from.splits.training, splits)
        splits = splits.completed(given["random_seed"], learned=init_from and init_from.splits.training.statements)
        if "interaction" not in given:
            given.setdefault("model", default_model(splits).__name__)

        if checkpoint := checkpoint_folder(given.get("training_kwargs", {})):
            started = started or identity_from_other_release(checkpoint)
        recipe = _recipe(preset, given, splits, benchmark)
        recipe = as_started(recipe, started) if started else recipe
        preferred = recipe.pop("create_inverse_triples", False)
        inverse = preferred if inverse is None else inverse
        self.protocol = _protocol(protocol, recipe.pop("protocol", "default"), given, benchmark)
        self.splits = _under(self.protocol, splits, inverse)
        self.arguments = self._complete(recipe, given)
        self.settings = {
            "preset": preset,
            "dataset": benchmark,
            "dataset_kwargs": describe(options),
            "create_inverse_triples": inverse,
            "data": {name: fingerprint_of(part) for name, part in self.splits.named().items()},
            "init_from": init_from and init_from.settings.get("data"),
            **describe({key: value for key, value in self.arguments.items() if key != "use_tqdm"}),
        }
        require_memory(self.splits.training, self.arguments, self.device)
        if benchmark is None:
            self._note_overlap()

    @property
    def has_our_loop(self) -> bool:
        return issubclass(training_loop_resolver.lookup(self.arguments["training_loop"]), HyperTrainingLoop)

    def _complete(self, recipe: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        rules = asdict(self.protocol)
        ours = {"protocol": rules.pop("name"), "protocol_kwargs": rules}
        recipe |= {"training_loop": "hyper", "evaluator": "hyper", "evaluator_kwargs": ours}
        if self.splits.validation is None:
            if given.get("stopper", "nop") != "nop" or "stopper_kwargs" in given:
                raise InputError("A stopper needs validation data, and this run has none, or trains on it by protocol.")
            recipe = {key: value for key, value in recipe.items() if not key.startswith("stopper")}
        arguments = override(recipe, given)
        if "protocol" in arguments.get("evaluator_kwargs", {}):
            arguments["evaluator_kwargs"] |= ours
        elif self.protocol.name != "default":
            raise InputError('The paper protocol needs evaluator="hyper".')
        return arguments

    def _note_overlap(self) -> None:
        seen = [self.splits.training.statements, *([self.earlier.splits.training.statements] if self.earlier else [])]
        for name in ("validation", "testing"):
            part = getattr(self.splits, name)
            if part is not None and (count := overlap(part.statements, Statements.cat(seen))["statements"]):
                logger.warning(
                    "%s of the %s statements are also trained on, which flatters their metrics.", f"{count:,}", name
                )

    def run(self, **extra: Any) -> Result:
        """``extra`` are further arguments that do not change the result."""
        splits, arguments = self.splits, merged(self.arguments, extra)
        if "checkpoint_name" in arguments.get("training_kwargs", {}) and self.has_our_loop:
            arguments = merged(arguments, {"training_loop_kwargs": {"identity": self.settings}})
        if self.earlier:
            arguments = merged(
                arguments, {"training_loop_kwargs": {"initialize": partial(copy_weights, self.earlier.model)}}
            )
            if isinstance(self.earlier.model, HRSModel):
                arguments["model_kwargs"]["hierarchy"] = self.earlier.model.hierarchy.grown(
                    graph_of(splits.training), inverse=splits.training.create_inverse_triples
                )
        start = time.perf_counter()
        with _without_chatter():
            result = pykeen.pipeline.pipeline(
                training=splits.training,
                validation=splits.validation,
                testing=splits.testing,
                device=self.device,
                **arguments,
            )
        # PyKEEN's figure leaves out the teacher, and the time before an interruption.
        building = time.perf_counter() - start - result.train_seconds - result.evaluate_seconds
        result.train_seconds = (
            building + (getattr(result.training_loop, "seconds_per_epochs", None) or [result.train_seconds])[-1]
        )
        return Result(**vars(result), splits=splits, protocol=self.protocol, settings=self.settings)


def _normalised(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As in PyKEEN, None means not given. But it does switch off a preset's stopper."""
    given = merged({"random_seed": 0}, {name: value for name, value in arguments.items() if value is not None})
    if "stopper" in arguments:
        given.setdefault("stopper", "nop")
    if "epochs" in given:
        given.setdefault("training_kwargs", {})["num_epochs"] = given.pop("epochs")
    require_positive(epochs=given.get("training_kwargs", {}).get("num_epochs"))
    return given


def _recipe(preset: str, given: Mapping[str, Any], splits: Splits, benchmark: str | None) -> dict[str, Any]:
    model = lookup(model_resolver, given["model"], "model") if "model" in given else ERModel
    for facts in splits.facts:
        require_qualifier_support(model, facts)
    recipe = presets.recipe(preset, model, splits, benchmark, given.get("training_kwargs", {}).get("num_epochs"))
    if isinstance(given.get("model"), Model):  # it is built already, with its loss
        recipe = {key: value for key, value in recipe.items() if not key.startswith(("model", "loss"))}
        recipe.get("training_kwargs", {}).pop("label_smoothing", None)
        return recipe | {"create_inverse_triples": given["model"].use_inverse_triples}
    return recipe | ({"create_inverse_triples": True} if splits.training.create_inverse_triples else {})


def _protocol(asked: str | None, preferred: str, given: Mapping[str, Any], benchmark: str | None) -> Protocol:
    rules = given.get("evaluator_kwargs", {})
    name = asked or rules.get("protocol", preferred)
    changes = presets.paper_protocol_changes(benchmark) if name == "paper" else {}
    return Protocol.named(name, **{**changes, **rules.get("protocol_kwargs", {})})


def _load(source: dict[str, Any], options: Mapping[str, Any]) -> tuple[Splits, str | None]:
    """The splits, and the data set's name if they are a benchmark's."""
    named = [name for name, value in source.items() if value is not None]
    if named != ["dataset"] and named[:1] != ["training"]:
        raise InputError("Give either a data set, or training data with or without validation and test data.")
    dataset = source.pop("dataset")
    if dataset is None or is_file(dataset):
        return Splits.from_sources(**source | ({} if dataset is None else {"training": dataset}), options=options), None
    splits = Splits.from_dataset(dataset, options)
    if isinstance(dataset, Dataset):
        return splits, dataset.get_normalized_name()
    return splits, dataset_resolver.normalize_cls(dataset_resolver.lookup(dataset))


def _continuing(earlier: Any, given: dict[str, Any], inverse: bool | None) -> tuple[dict[str, Any], bool]:
    """The arguments and the use of reciprocals, with the earlier run's model."""
    if not hasattr(earlier, "splits") or not hasattr(earlier, "metrics"):
        raise InputError("init_from must be a Run, as pykeen_hyper.load returns it.")
    name, reciprocal = type(earlier.model).__name__, earlier.model.use_inverse_triples
    if lookup(model_resolver, given.get("model", name), "model") is not type(earlier.model) or inverse not in (
        None,
        reciprocal,
    ):
        raise InputError(
            f"The earlier run is a {name} with create_inverse_triples={reciprocal}, so this one must be too."
        )
    return merged({"model": name, "model_kwargs": model_arguments(earlier.model, earlier.settings)}, given), reciprocal


def _after(earlier: Any, splits: Splits) -> Splits:
    """The splits, with ids that extend those of an earlier run."""
    now = splits.training
    if earlier.entity_to_id.keys().isdisjoint(now.entity_to_id):
        raise InputError("The earlier run shares no entity with this data, so there is nothing to start from.")
    old = Vocabulary(now.entity_to_id, now.relation_to_id)
    new = Vocabulary(earlier.entity_to_id, earlier.relation_to_id).extended(old.entities, old.relations)
    entities = torch.tensor([new.entities[label] for label in old.entity_labels])
    relations = torch.tensor([new.relations[label] for label in old.relation_labels])
    parts = {name: part.statements.renumber(entities, relations) for name, part in splits.named().items()}
    return replace(splits, **{name: type(now)(part, new.entities, new.relations) for name, part in parts.items()})


def _under(protocol: Protocol, splits: Splits, inverse: bool) -> Splits:
    statements = splits.training.statements
    if protocol.name == "paper" and splits.validation is not None:
        statements = Statements.cat([statements, splits.validation.statements])
        splits = replace(splits, validation=None, false_validation=None)
    return replace(
        splits, training=splits.training.with_statements(statements.cut(protocol.max_qualifiers), inverse=inverse)
    )


@contextmanager
def _without_chatter() -> Iterator[None]:
    """PyKEEN sets its own logger to INFO, and its pipeline gives the root logger a handler."""
    theirs = logging.getLogger("pykeen")
    level = theirs.level
    theirs.setLevel(max(level, logging.getLogger().level))
    try:
        yield
    finally:
        theirs.setLevel(level)
