"""The training loop as PyKEEN builds and calls it."""

from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import replace
from os import PathLike
from typing import Any

import torch
from pykeen.models import Model
from pykeen.stoppers import Stopper
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory
from pykeen.utils import get_batchnorm_modules

from ..engine.checkpoint import Checkpoint, checkpoint_folder, scheduler_state
from ..engine.choice import Method
from ..engine.diffusion import diffuse
from ..engine.objectives import Objective
from ..engine.stepper import Stepper
from ..engine.training import History, Trainer, steps_per_epoch
from ..errors import InputError, require_positive, require_rate
from ..graph.graph import Graph
from ..models.stock import scorer_for
from ..ops import processes
from ..ops.adam import is_plain_adam
from ..ops.dispatch import draw_seed
from ..ops.progress import progress_bar
from .best import BestWeights
from .callbacks import Progress, make_callbacks
from .callers import variables_of
from .evaluator import HyperEvaluator
from .identity import describe_training
from .owners import graph_of, require_qualifier_support, require_same_vocabulary

#: Arguments of PyKEEN's loop for its data loader, its memory search and other parts that this loop lacks
_NOT_IN_TRAIN = ["slice_size", "sub_batch_size", "sampler", "num_workers", "pin_memory", "only_size_probing"]
_NOT_IN_TRAIN += ["checkpoint_on_failure"]
_NOT_IN_CONSTRUCTOR = ("mode", "loss_weighter", "loss_weighter_kwargs", "automatic_memory_optimization")


def _refuse(names: Collection[str]) -> None:
    if names:
        raise InputError(f'The hyper loop does not take {", ".join(names)}. PyKEEN\'s "slcwa" loop does.')


class HyperTrainingLoop(SLCWATrainingLoop):
    """The loop named `hyper`. The loss chooses how it trains, unless a negative sampler is named.

    `crossentropy` is a softmax over shared candidates, `bcewithlogits` scores each query against all entities, and
    other losses use PyKEEN's negative samplers. An option that would have no effect is refused.

    Args:
        num_candidates: How many entities are sampled for a batch's softmax, beside its own. None takes all.
        precision: The format of matrix products: `"float32"`, `"bfloat16"`, or `"auto"` for the faster here.
        sparse_updates: Update only the rows that a batch uses. Needs Adam or AdamW.
        warmup: Raise the learning rate over this share of all steps, then lower it linearly to zero.
        diffusion: Before training, average each entity's vector with its neighbours' this many times.
        initialize: Called with the freshly initialised model, to give it other starting weights. An early stopper
            measures them as epoch 0, and they are kept if no epoch does better.
        identity: Further JSON values that must be the same for a checkpoint to be resumed.
        optional: The names of options that are no error if they have no effect, such as a preset's.
    """

    def __init__(
        self,
        *,
        num_candidates: int | None = Method.num_candidates,
        precision: str = "auto",
        sparse_updates: bool = False,
        warmup: float | None = None,
        diffusion: int | None = None,
        initialize: Callable[[Model], None] | None = None,
        identity: Mapping[str, Any] | None = None,
        optional: Collection[str] = (),
        **kwargs: Any,
    ) -> None:
        _refuse([name for name in _NOT_IN_CONSTRUCTOR if kwargs.get(name)])
        super().__init__(**kwargs)
        require_positive(diffusion=diffusion)
        require_rate(warmup=warmup or 0)
        if warmup is not None and self.lr_scheduler is not None:
            raise InputError("warmup and lr_scheduler both set the learning rate. Pass only one.")
        if sparse_updates and not is_plain_adam(self.optimizer):
            raise InputError("sparse_updates needs the optimizer Adam or AdamW, without amsgrad.")
        #: After `train`, this holds what was in effect, such as the precision that "auto" chose.
        self.method = Method(
            num_candidates, precision, sparse_updates, self.negative_sampler, self.negative_sampler_kwargs
        )
        self.warmup, self.diffusion, self.initialize, self.optional = warmup, diffusion, initialize, optional
        self.identity, self._initial_state, self.history = (
            dict(identity or {}),
            deepcopy(self._optimizer_state()),
            History(0),
        )
        #: [epoch, the stopper's metric], for each time it was measured
        self.validation_history: list[list[float]] = []

    @classmethod
    def get_normalized_name(cls) -> str:
        """`hpo_pipeline` asks this before any trial. It drops the sampler's arguments for all loops but its own."""
        search = variables_of("hpo_pipeline")
        if any(search.get(f"negative_sampler{end}") for end in ("", "_kwargs", "_kwargs_ranges")):
            raise InputError(
                'hpo_pipeline searches negative samplers only with training_loop="slcwa". For a fixed one, put '
                "negative_sampler and negative_sampler_kwargs in training_loop_kwargs."
            )
        return super().get_normalized_name()

    @property
    def seconds_per_epochs(self) -> list[float]:
        """Seconds of training up to the end of each epoch, validation included, over all resumptions."""
        return self.history.seconds

    def train(  # type: ignore[override]
        self,
        triples_factory: CoreTriplesFactory,
        num_epochs: int = 1,
        batch_size: int | None = None,
        *,
        label_smoothing: float = 0.0,
        continue_training: bool = False,
        stopper: Stopper | None = None,
        drop_last: bool | None = None,
        use_tqdm: bool = True,
        use_tqdm_batch: bool = True,
        tqdm_kwargs: Mapping[str, Any] | None = None,
        clear_optimizer: bool = False,
        checkpoint_directory: str | PathLike[str] | None = None,
        checkpoint_name: str | None = None,
        checkpoint_frequency: float | None = None,
        **options: Any,
    ) -> list[float]:
        """Train as PyKEEN's loop does. `options` are its arguments for callbacks and gradient clipping."""
        require_positive(num_epochs=num_epochs or None, batch_size=batch_size)
        require_rate(label_smoothing=label_smoothing)
        _refuse([name for name in _NOT_IN_TRAIN if options.pop(name, None)])
        graph, batch_size = self._checked_graph(triples_factory, stopper, continue_training), batch_size or 256
        clipping = {name: value for name, value in options.items() if "clipping" in name and value is not None}
        if clipping and self.method.sparse_updates:
            raise InputError("Gradient clipping does not work with sparse_updates. Pass only one.")
        if checkpoint_name is None and (checkpoint_directory or checkpoint_frequency is not None):
            raise InputError("checkpoint_directory and checkpoint_frequency have no effect without checkpoint_name.")
        folder = checkpoint_folder(checkpoint_directory, checkpoint_name)
        checkpoint = None if folder is None else Checkpoint(folder, checkpoint_frequency)

        objective = self._objective(graph, label_smoothing, checkpoint)
        hooks = make_callbacks(
            self, lambda *more: self.method.objective(self.model, graph, *more), batch_size, **options
        )
        best = BestWeights(self.model, stopper)
        identity = {
            "epochs": None if self.warmup is None else num_epochs,  # without a warm-up, a run may go on for longer
            "batches": [batch_size, drop_last],
            "label smoothing": label_smoothing,
            "gradient clipping": clipping,
        }
        identity |= self._identity(triples_factory, stopper) if checkpoint else {}
        if checkpoint and checkpoint.exists():
            self._resume(checkpoint.load(identity), best)
        elif continue_training:
            best.continue_from(self.validation_history)
        else:
            self._start_afresh(graph, best)

        drop_last = bool(get_batchnorm_modules(self.model)) if drop_last is None else drop_last
        steps = steps_per_epoch(len(objective), batch_size, drop_last)
        stepper = Stepper(self.model, self.optimizer, warmup=self.warmup, steps=steps * num_epochs)
        trainer = Trainer(
            objective, stepper, self.lr_scheduler, hooks, batch_size, steps, bool(options.get("callbacks"))
        )
        unit, size = ("batch", steps) if use_tqdm_batch else ("epoch", 1)
        layout = {"desc": "Training", "unit": unit, "total": size * num_epochs, "initial": size * self._epoch}
        with best.restoring(), progress_bar(shown=use_tqdm, **{**layout, **(tqdm_kwargs or {})}) as bar:
            hooks.register_callback(Progress(bar, by_batch=use_tqdm_batch))
            for last in trainer.epochs(
                self.history, 0 if best.stopped else num_epochs, self._stop_condition(best, num_epochs)
            ):
                latest = {"validation": best.history[-1][1]} if best.history else {}
                bar.set_postfix({"epoch": self._epoch, "loss": self.history.losses[-1], **latest}, refresh=False)
                if checkpoint and (last or checkpoint.is_due()):
                    checkpoint.save(identity, self._state(best))
        self.validation_history = best.history
        hooks.post_train(losses=self.losses_per_epochs)
        if clear_optimizer:
            self.optimizer = self.lr_scheduler = None  # type: ignore[assignment]
        return self.losses_per_epochs

    def _checked_graph(self, factory: CoreTriplesFactory, stopper: Stopper | None, continuing: bool) -> Graph:
        if self.optimizer is None:
            raise InputError("This loop has dropped its optimizer. To keep it for later, pass clear_optimizer=False.")
        if continuing and not self._epoch:
            raise InputError("continue_training needs a loop that has trained before.")
        if not factory.num_triples:
            raise InputError("There are no training statements.")
        graph, pipeline = graph_of(factory), variables_of("pipeline")
        validation = getattr(stopper, "evaluation_triples_factory", None)
        require_same_vocabulary(factory, self.model, validation, pipeline.get("testing"), pipeline.get("validation"))
        require_qualifier_support(self.model, graph.statements)
        evaluator = pipeline.get("evaluator_instance")
        if graph.statements.has_qualifiers and evaluator and not isinstance(evaluator, HyperEvaluator):
            raise InputError('PyKEEN\'s evaluators cannot carry qualifiers. Pass evaluator="hyper".')
        return graph

    def _objective(self, graph: Graph, smoothing: float, checkpoint: Checkpoint | None) -> Objective:
        asked = self.method
        if asked.precision == "auto" and checkpoint and checkpoint.exists():
            asked = replace(asked, precision=checkpoint.identity().get("precision", "auto"))
        objective = asked.objective(self.model, graph, smoothing)
        method = asked.in_effect(objective)
        for name in ("num_candidates", "precision", "sparse_updates"):
            if getattr(asked, name) not in ("auto", getattr(method, name)) and name not in self.optional:
                raise InputError(f"{name} has no effect with this model, loss and negative sampler. Leave it out.")
        self.method = method
        return objective

    def _identity(self, factory: CoreTriplesFactory, stopper: Stopper | None) -> dict[str, Any]:
        own = vars(self.method) | {"warmup": self.warmup, "diffusion": self.diffusion}
        return describe_training(self, factory, stopper) | own | self.identity

    def _stop_condition(self, best: BestWeights, epochs: int) -> Callable[[int], bool]:
        self._should_stop = False  # PyKEEN's callbacks set this to end training

        def should_stop(epoch: int) -> bool:
            self._epoch = epoch
            best.after_epoch(epoch, always=epoch == epochs)
            return best.stopped or self._should_stop

        return should_stop

    def _start_afresh(self, graph: Graph, best: BestWeights) -> None:
        self.model.reset_parameters_()
        if self.diffusion:
            diffuse(scorer_for(self.model, graph), self.diffusion)
        if self.initialize is not None:
            self.initialize(self.model)
        seed = torch.tensor(draw_seed())
        processes.adopt_first([*self.model.state_dict().values(), seed])
        self._load_optimizer(deepcopy(self._initial_state), History(int(seed)))
        if self.initialize is not None:
            best.after_epoch(0, always=True)

    def _optimizer_state(self) -> dict[str, Any]:
        scheduler = self.lr_scheduler and scheduler_state(self.lr_scheduler)
        return {"optimizer": self.optimizer.state_dict(), "scheduler": scheduler}

    def _load_optimizer(self, state: dict[str, Any], history: History) -> None:
        self.history, self.losses_per_epochs, self._epoch = history, history.losses, len(history.losses)
        self.optimizer.load_state_dict(state["optimizer"])
        if self.lr_scheduler is not None:
            self.lr_scheduler.load_state_dict(self.lr_scheduler.state_dict() | state["scheduler"])

    def _state(self, best: BestWeights) -> dict[str, Any]:
        return vars(self.history) | self._optimizer_state() | {"model": self.model.state_dict(), "best": best.state()}

    def _resume(self, state: dict[str, Any], best: BestWeights) -> None:
        self.model.load_state_dict(state["model"])
        self._load_optimizer(state, History(state["seed"], state["losses"], state["seconds"]))
        best.load_state(state["best"])
