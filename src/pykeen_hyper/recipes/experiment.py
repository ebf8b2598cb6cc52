"""`pipeline`: resolves the data and the recipe, then calls PyKEEN's."""

import copy
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pykeen.pipeline
import torch
from pykeen.datasets import Dataset, dataset_resolver
from pykeen.models import ERModel

from ..bridge.hashing import fast_triple_hash
from ..bridge.hrs import HRSModel
from ..bridge.loop import HyperTrainingLoop
from ..bridge.optimizer import AdamW
from ..bridge.owners import fingerprint_of, graph_of, require_qualifier_support
from ..bridge.splits import HELD_OUT, Splits, is_file
from ..engine.checkpoint import Checkpoint, checkpoint_folder
from ..engine.memory import require_memory
from ..engine.warm_start import copy_weights
from ..errors import InputError
from ..graph.keys import is_among, statement_keys
from ..graph.mirrors import count_mirrored, find_mirrors
from ..graph.statements import Statements
from ..models.hrs.hierarchy import Hierarchy
from ..ops import processes
from ..ops.devices import choose_device
from ..ops.progress import quiet
from ..settings import describe, require_unchanged, without_objects
from . import continuing, presets
from .arguments import (
    GROUPS,
    PYKEEN_ARGUMENTS,
    class_of,
    explicit,
    from_settings,
    merged,
    overridden,
    require_effect,
    to_arguments,
    to_settings,
)
from .default import default_model
from .recipe import Component, Recipe

logger = logging.getLogger(__name__)

_SOURCES = ("dataset", "training", "validation", "testing")
_SPLIT_VERSION = 2


@dataclass
class Result(pykeen.pipeline.PipelineResult):
    """PyKEEN's result, with the data and the recipe that a saved run needs."""

    splits: Splits | None = None
    recipe: Recipe = field(default_factory=Recipe)
    #: The recipe and where the data came from, as JSON
    settings: dict[str, Any] = field(default_factory=dict)
    #: For each held-out part that the user gave, how many statements repeat or mirror one that is trained on
    leaks: dict[str, dict[str, int]] = field(default_factory=dict)


class Stored(NamedTuple):
    """The settings of a run that is resumed, and where they are from."""

    settings: dict[str, Any]
    path: Path

    @classmethod
    def in_checkpoint(cls, folder: Path | None) -> "Stored | None":
        settings = folder and Checkpoint(folder).exists() and Checkpoint(folder).identity().get("settings")
        return cls(settings, folder) if settings and folder else None


def pipeline(
    *,
    preset: str | None = None,
    protocol: str | None = None,
    create_inverse_triples: bool | None = None,
    init_from: Any = None,
    **arguments: Any,
) -> Result:
    """Train and evaluate a model, with a preset for every argument that is not given.

    Args:
        preset: `"default"`, `"paper"` or `"paper-classification"`; without one, the first.
        protocol: `"default"`, or `"paper"` for that of the Hy-Transformer paper, which also trains on validation data.
        create_inverse_triples: Whether a model of triples gets reciprocal relations; by default the preset says.
        init_from: A loaded `Run`, whose model and facts this one starts from.
        **arguments: Those of `pykeen.pipeline.pipeline`. `training`, `validation` and `testing` may be factories, files
            or DataFrames, read with `dataset_kwargs` as the options of `StatementFactory.from_path`. Missing splits are
            held out of `training`. Without a `model`, the data decides.

    Returns:
        A `PipelineResult`, which `save` and `Run.from_result` accept.
    """
    arguments |= {"preset": preset, "protocol": protocol, "create_inverse_triples": create_inverse_triples}
    stored = Stored.in_checkpoint(_checkpoint_folder(explicit(arguments)))
    return Experiment(stored, init_from=init_from, **arguments).run()


def _checkpoint_folder(arguments: Mapping[str, Any]) -> Path | None:
    options = arguments.get("training_kwargs", {})
    return checkpoint_folder(options.get("checkpoint_directory"), options.get("checkpoint_name"))


class Experiment:
    """The data and the recipe of a run, worked out before any training.

    A run that is resumed takes its ``stored`` recipe in place of a preset, and refuses what differs from it. With
    ``deferring``, validation facts stay held out even if the protocol trains on them, and are left to `train_on`.
    """

    def __init__(
        self, stored: Stored | None = None, /, deferring: bool = False, *, init_from: Any = None, **arguments: Any
    ) -> None:
        if init_from is not None and not (hasattr(init_from, "splits") and hasattr(init_from, "metrics")):
            raise InputError("init_from must be a Run, as pykeen_hyper.load returns it.")
        self.stored, self.earlier, given = stored, init_from, explicit(arguments)
        self.device = processes.join(choose_device(given.pop("device", None)))
        options = self._inherited_options() | given.pop("dataset_kwargs", {})
        if "create_inverse_triples" in options:
            given["create_inverse_triples"] = options.pop("create_inverse_triples")
        if init_from and given.keys().isdisjoint(("dataset", "training")):
            given["training"], options = init_from.splits.training, {}
        sources, before = {name: given.pop(name, None) for name in _SOURCES}, stored or init_from
        loaded, benchmark = _load(sources, options, before and before.settings)
        if loaded.training.create_inverse_triples:
            given.setdefault("create_inverse_triples", True)

        base = from_settings(without_objects(stored.settings)) if stored else Recipe(split_version=_SPLIT_VERSION)
        splits = self._held_out(loaded, given.get("random_seed", base.random_seed), base.split_version)
        base = base if stored else replace(self._preset(given, splits, benchmark), split_version=_SPLIT_VERSION)
        recipe = overridden(base, given, presets.paper_protocol_changes(benchmark))
        #: What the protocol trains on, if that is put off
        self.deferred: Splits | None = None
        if (
            (stored.settings.get("deferred") if stored else deferring)
            and recipe.protocol.name == "paper"
            and splits.validation
        ):
            self.deferred = _whitelisted(recipe, _with_protocol(recipe, splits, merging=True))
        splits = _with_protocol(recipe, splits, merging=not self.deferred)
        self.splits = _whitelisted(recipe, splits)
        self.recipe = self._checked(recipe, given)
        self.explicit_options = set(given.get("training_loop_kwargs", ()))
        self.origin = {
            "dataset": benchmark,
            "dataset_kwargs": describe(self._inherited_options() | options),
            "reading": describe(loaded.training.metadata.get("reading")),
            "data": {name: fingerprint_of(part) for name, part in splits.named().items()},
            "init_from": init_from and init_from.settings.get("data"),
        } | ({"deferred": True} if self.deferred else {})
        if stored:
            require_unchanged(_data_and_recipe(stored.settings), _data_and_recipe(self.settings), stored.path)
        _require_memory(self.recipe, self.splits, self.device)
        self.leaks = {} if benchmark else self._leaks(loaded.missing)

    @property
    def settings(self) -> dict[str, Any]:
        return self.origin | to_settings(self.recipe)

    @property
    def has_our_loop(self) -> bool:
        return issubclass(class_of("training_loop", self.recipe.training_loop.kind), HyperTrainingLoop)

    @property
    def is_warm(self) -> bool:
        return self.earlier is not None and self.earlier.model is not None

    def train_on(self, run: Any, splits: Splits) -> Result:
        """Let the finished ``run`` learn further facts. PyKEEN's loops cannot go on, so they start again."""
        further, epochs = copy.copy(self), run.metrics["best_epoch"] or run.metrics["epochs"]
        further.stored, further.splits, further.earlier = None, splits, run if self.has_our_loop else None
        further.recipe = replace(self.recipe, stopper=Component(), num_epochs=epochs)
        if further.is_warm:
            further.recipe = continuing.finishing_recipe(further.recipe, run)
        return further.run()

    def _inherited_options(self) -> dict[str, Any]:
        """A resumed run reads as before. A continued one keeps the options that shape facts, not those of a file."""
        if self.stored:
            return without_objects(self.stored.settings.get("dataset_kwargs") or {})
        options = (self.earlier and self.earlier.settings.get("dataset_kwargs")) or {}
        return {name: options[name] for name in ("qualifiers", "literals") if name in options}

    def _held_out(self, loaded: Splits, seed: int, version: int) -> Splits:
        if version == 1:
            learned = self.earlier and continuing.learned_by(self.earlier.splits, loaded)
            return loaded.completed(seed, mirrors=[], learned=learned)
        return (
            continuing.continued_splits(self.earlier.splits, self.earlier.added, loaded, seed)
            if self.earlier
            else loaded.completed(seed)
        )

    def _preset(self, given: Mapping[str, Any], splits: Splits, benchmark: str | None) -> Recipe:
        usual = type(self.earlier.model) if self.is_warm else default_model(splits)
        model = Component(given.get("model", None if "interaction" in given else usual.__name__))
        kind = ERModel if model.kind is None else class_of("model", model.kind)
        for facts in splits.facts:
            require_qualifier_support(kind, facts)
        epochs = given.get("training_kwargs", {}).get("num_epochs")
        recipe = presets.preset_recipe(given.get("preset", "default"), kind, splits, benchmark, epochs)
        if self.is_warm:
            return continuing.continued_recipe(recipe, self.earlier, splits)
        if model.is_built:  # with its loss
            inverse = model.kind.use_inverse_triples
            return replace(recipe, model=model, loss=Component(), label_smoothing=0.0, create_inverse_triples=inverse)
        return replace(recipe, model=replace(recipe.model, kind=model.kind))

    def _checked(self, recipe: Recipe, given: Mapping[str, Any]) -> Recipe:
        if self.splits.validation is None and recipe.stopper.kind != "nop":
            if "stopper" in given or "stopper_kwargs" in given:
                raise InputError("A stopper needs validation data, and this run has none, or trains on it by protocol.")
            recipe = replace(recipe, stopper=Component())
        if self.is_warm:
            continuing.require_same_model(recipe, self.earlier)
        require_effect(recipe)
        return recipe

    def _leaks(self, automatic: list[str]) -> dict[str, dict[str, int]]:
        given = {name: part for name in HELD_OUT if name not in automatic and (part := getattr(self.splits, name))}
        if not given:
            return {}
        runs = [self, self.earlier] if self.earlier and self.recipe.split_version > 1 else [self]
        seen = Statements.cat([run.splits.training.statements for run in runs])
        mirrors, leaks = find_mirrors(Statements.cat(self.splits.facts).triples.numpy()), {}
        seen_keys = statement_keys(seen)
        for name, part in given.items():
            repeated = int(is_among(statement_keys(part.statements), seen_keys).sum())
            mirrored = count_mirrored(part.mapped_triples.numpy(), seen.triples.numpy(), mirrors)
            leaks[name] = {"repeated": repeated, "mirrored": mirrored}
            for count, what in ((repeated, "are also trained on"), (mirrored, "mirror one that is trained on")):
                if count:
                    share = count / part.num_triples
                    logger.warning(
                        f"{count:,} of the {name} statements {what} ({share:.0%}), which flatters their metrics."
                    )
        return leaks

    def run(self, **extra: Any) -> Result:
        """``extra`` are further arguments that do not change the result."""
        splits, arguments = self.splits, to_arguments(self.recipe)
        if twice := arguments["training_kwargs"].keys() & extra.get("training_kwargs", {}):
            raise InputError(f"{', '.join(sorted(twice))} cannot be set: a run keeps its checkpoint in its folder.")
        arguments = merged(arguments, extra)
        arguments = merged(arguments, self._derived_arguments(arguments))
        arguments = {
            name: arguments[name] for name in PYKEEN_ARGUMENTS if name in arguments and "whitelist" not in name
        }
        arguments |= {"training": splits.training, "validation": splits.validation, "testing": splits.testing}
        start = time.perf_counter()
        with _without_info_logs(), fast_triple_hash(), quiet(arguments.get("use_tqdm") is False):
            result = pykeen.pipeline.pipeline(**arguments, device=self.device)
        if isinstance(loop := result.training_loop, HyperTrainingLoop):
            used = {name: value for name, value in vars(loop.method).items() if name in GROUPS["training_loop_kwargs"]}
            self.recipe = replace(self.recipe, **used)
        # PyKEEN's figure leaves out the teacher, and the time before an interruption.
        building = time.perf_counter() - start - result.train_seconds - result.evaluate_seconds
        result.train_seconds = building + (getattr(loop, "seconds_per_epochs", None) or [result.train_seconds])[-1]
        if self.is_warm and getattr(result.stopper, "best_epoch", None) == 0:
            logger.warning("No epoch did better on validation than the earlier run's weights, so those are kept.")
        return Result(**vars(result), splits=splits, recipe=self.recipe, settings=self.settings, leaks=self.leaks)

    def _derived_arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that follow from the data, an earlier run or a checkpoint, and are no part of the recipe."""
        loop: dict[str, Any] = {"optional": set(GROUPS["training_loop_kwargs"]) - self.explicit_options}
        own = arguments["training_loop_kwargs"].get("identity") or {}
        loop["identity"] = {**own, "settings": self.stored.settings if self.stored else self.settings}
        folder, training, hierarchy = _checkpoint_folder(arguments), self.splits.training, None
        if self.stored and folder and self.has_our_loop:
            tensors = {} if self.recipe.model.is_built else Checkpoint(folder).weights("hierarchy.")
            hierarchy = Hierarchy(**tensors) if tensors else None
        elif self.is_warm:
            if not self.has_our_loop:
                raise InputError('init_from needs training_loop="hyper", since PyKEEN\'s loops start afresh.')
            loop["initialize"] = partial(copy_weights, self.earlier.model)
            if isinstance(model := self.earlier.model, HRSModel):
                hierarchy = model.hierarchy.grown(graph_of(training), inverse=training.create_inverse_triples)
        objects: dict[str, Any] = {"training_loop_kwargs": loop} if self.has_our_loop else {}
        optimizer = self.recipe.optimizer
        if not (self.has_our_loop or optimizer.is_built) and class_of("optimizer", optimizer.kind) is torch.optim.AdamW:
            objects["optimizer"] = AdamW
        objects |= {} if hierarchy is None else {"model_kwargs": {"hierarchy": hierarchy}}
        return objects | {"evaluation_kwargs": {"additional_filter_triples": further_filters(arguments, self.splits)}}


def further_filters(arguments: Mapping[str, Any], splits: Splits) -> list[Any]:
    """What the final evaluation filters by, beside the parts that PyKEEN knows of."""
    given = arguments.get("evaluation_kwargs", {}).get("additional_filter_triples", [])
    filters = list(given) if isinstance(given, list | tuple) else [given]
    whole = arguments.get("use_testing_data", True) and arguments.get("filter_validation_when_testing", True)
    return filters + ([splits.unmeasured.mapped_triples] if splits.unmeasured and whole else [])


def _require_memory(recipe: Recipe, splits: Splits, device: torch.device) -> None:
    graph, batch_size = graph_of(splits.training), recipe.batch_size or 256
    sample = recipe.num_candidates if recipe.loss.kind == "crossentropy" else None
    candidates = 0 if recipe.negative_sampler.kind else batch_size + sample if sample else graph.num_entities
    dim = recipe.model.options.get("embedding_dim", 200)
    require_memory(graph, device, dim=dim, batch_size=batch_size, candidates=candidates, sparse=recipe.sparse_updates)


def _data_and_recipe(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The data and the recipe, in one form whichever release stored them."""
    return {name: settings.get(name) for name in ("dataset", "data", "init_from")} | to_settings(
        from_settings(settings)
    )


def _load(source: dict[str, Any], options: Mapping[str, Any], earlier: Any) -> tuple[Splits, str | None]:
    """The splits, and the data set's name if they are a benchmark's."""
    named = [name for name, value in source.items() if value is not None]
    if named != ["dataset"] and named[:1] != ["training"]:
        raise InputError("Give either a data set, or training data with or without validation and test data.")
    dataset = source.pop("dataset")
    if dataset is None or is_file(dataset):
        source |= {} if dataset is None else {"training": dataset}
        return Splits.from_sources(**source, options=options, earlier=earlier), None
    splits = Splits.from_dataset(dataset, options)
    if isinstance(dataset, Dataset):
        return splits, dataset.get_normalized_name()
    return splits, dataset_resolver.normalize_cls(dataset_resolver.lookup(dataset))


def _whitelisted(recipe: Recipe, splits: Splits) -> Splits:
    return splits.whitelisted(recipe.evaluation_entity_whitelist, recipe.evaluation_relation_whitelist)


def _with_protocol(recipe: Recipe, splits: Splits, *, merging: bool) -> Splits:
    """The paper protocol also trains on validation data, and cuts long statements."""
    statements = splits.training.statements
    if merging and recipe.protocol.name == "paper" and splits.validation is not None:
        statements = Statements.cat([statements, splits.validation.statements])
        splits = replace(splits, validation=None, false_validation=None)
    statements = statements.cut(recipe.protocol.max_qualifiers)
    return replace(splits, training=splits.training.with_statements(statements, inverse=recipe.create_inverse_triples))


@contextmanager
def _without_info_logs() -> Iterator[None]:
    """PyKEEN sets its own logger to INFO, and its pipeline gives the root logger a handler."""
    theirs = logging.getLogger("pykeen")
    level = theirs.level
    theirs.setLevel(max(level, logging.getLogger().level))
    try:
        yield
    finally:
        theirs.setLevel(level)
