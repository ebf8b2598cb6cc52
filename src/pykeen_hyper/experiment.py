"""`pipeline`: fills in a preset, then calls PyKEEN's."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pykeen.pipeline
from pykeen.datasets import Dataset, dataset_resolver
from pykeen.models import ERModel, Model, model_resolver
from pykeen.training import training_loop_resolver

from . import presets
from .data.keys import fingerprint
from .data.owners import require_qualifier_support
from .data.splits import Splits, is_file, overlap
from .data.statements import Statements
from .errors import InputError
from .evaluation.protocol import Protocol
from .hrs.models import HRSModel
from .ops import processes
from .ops.devices import choose_device
from .presets.default import default_model
from .presets.merging import lookup, merged, override
from .settings import describe, model_arguments
from .training.loop import HyperTrainingLoop
from .training.memory import require_memory
from .training.warm_start import WarmStart

logger = logging.getLogger(__name__)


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
    """The data, protocol and full arguments of a run, worked out before any training."""

    def __init__(
        self,
        preset: str = "default",
        protocol: str | None = None,
        create_inverse_triples: bool | None = None,
        init_from: Any = None,
        **arguments: Any,
    ) -> None:
        inverse, earlier = create_inverse_triples, init_from
        given = {name: value for name, value in arguments.items() if value is not None}
        given.setdefault("random_seed", 0)
        if "stopper" in arguments:
            given.setdefault("stopper", "nop")
        if "epochs" in given:
            given = merged(given, {"training_kwargs": {"num_epochs": given["epochs"]}})
            del given["epochs"]
        self.device = processes.join(choose_device(given.pop("device", None)))
        source = {name: given.pop(name, None) for name in ("dataset", "training", "validation", "testing")}
        options = dict(given.pop("dataset_kwargs", {}))
        inverse = options.pop("create_inverse_triples", inverse)
        splits, benchmark = _load(source, options)
        self.warm_start = (
            None if earlier is None else WarmStart(earlier.model, earlier.splits.training, splits.training)
        )
        splits = splits.completed(given["random_seed"], learned=self.warm_start.learned if self.warm_start else None)
        if earlier is not None:
            given, inverse = _continuing(earlier, given), earlier.model.use_inverse_triples

        if "interaction" not in given:
            given.setdefault("model", default_model(splits).__name__)
        model = lookup(model_resolver, given["model"], "model") if "model" in given else ERModel
        for facts in splits.facts:
            require_qualifier_support(model, facts)
        recipe = presets.recipe(preset, model, splits, benchmark, given.get("training_kwargs", {}).get("num_epochs"))
        name, reciprocal = recipe.pop("protocol", "default"), recipe.pop("create_inverse_triples", False)
        if isinstance(given.get("model"), Model):
            recipe = {key: value for key, value in recipe.items() if not key.startswith(("model", "loss"))}
            inverse = given["model"].use_inverse_triples
        inverse = reciprocal or splits.training.create_inverse_triples if inverse is None else inverse

        rules = given.get("evaluator_kwargs", {})
        name = protocol or rules.get("protocol", name)
        changes = presets.paper_protocol_changes(benchmark) if name == "paper" else {}
        self.protocol = Protocol.named(name, **{**changes, **rules.get("protocol_kwargs", {})})
        self.splits = _under(self.protocol, splits, inverse)
        self.arguments = self._complete(recipe, given)
        self.settings = {
            "preset": preset,
            "dataset": benchmark,
            "dataset_kwargs": describe(options),
            "create_inverse_triples": inverse,
            "data": {name: fingerprint(part.statements) for name, part in self.splits.named().items()},
            "init_from": earlier and earlier.settings.get("data"),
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
        seen = [self.splits.training.statements, *([self.warm_start.learned] if self.warm_start else [])]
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
        if self.warm_start:
            arguments = merged(arguments, {"training_loop_kwargs": {"initialize": self.warm_start}})
            if isinstance(self.warm_start.model, HRSModel):
                arguments["model_kwargs"]["hierarchy"] = self.warm_start.hierarchy(splits.training.mapped_triples)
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


def _load(source: dict[str, Any], options: Mapping[str, Any]) -> tuple[Splits, str | None]:
    """The splits, and the data set's name if they are a benchmark's."""
    dataset = source.pop("dataset")
    if (dataset is None) == (source["training"] is None) or (
        dataset is not None and any(v is not None for v in source.values())
    ):
        raise InputError("Give either a data set, or training data with or without validation and test data.")
    if dataset is None or is_file(dataset):
        return Splits.from_sources(**source | ({} if dataset is None else {"training": dataset}), options=options), None
    splits = Splits.from_dataset(dataset, options)
    if isinstance(dataset, Dataset):
        return splits, dataset.get_normalized_name()
    return splits, dataset_resolver.normalize_cls(dataset_resolver.lookup(dataset))


def _continuing(earlier: Any, given: dict[str, Any]) -> dict[str, Any]:
    name = type(earlier.model).__name__
    if lookup(model_resolver, given.get("model", name), "model") is not type(earlier.model):
        raise InputError(f"The earlier run is a {name}, so this one must be too.")
    return merged({"model": name, "model_kwargs": model_arguments(earlier.model, earlier.settings)}, given)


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
