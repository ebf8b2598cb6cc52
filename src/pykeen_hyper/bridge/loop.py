"""One training loop for HRS, Hy-Transformer and PyKEEN's own models."""

import math
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from pykeen.models import Model
from pykeen.stoppers import Stopper
from pykeen.training import SLCWATrainingLoop, callbacks
from pykeen.training.training_loop import NonFiniteLossError
from pykeen.triples import CoreTriplesFactory
from pykeen.utils import get_batchnorm_modules, set_random_seed
from tqdm.auto import tqdm

from ..engine.checkpoint import Checkpoint, checkpoint_folder
from ..engine.diffusion import diffuse
from ..engine.migration import renamed
from ..engine.objectives import Objective
from ..engine.stepper import Stepper
from ..errors import InputError, require_among, require_positive, require_rate
from ..models.stock import scorer_for
from ..ops import processes
from ..ops.adam import is_plain_adam
from ..ops.allocator import reusing_memory
from ..ops.dispatch import draw_seed
from ..ops.progress import progress_bar
from .best import BestWeights
from .choice import choose_objective
from .identity import describe_training, scheduler_state
from .owners import graph_of, require_qualifier_support, require_same_vocabulary, statements_of

#: Arguments of PyKEEN's loop that only tune its data loader or its memory search. This loop has neither.
_WITHOUT_EFFECT = ("pin_memory", "num_workers")


class HyperTrainingLoop(SLCWATrainingLoop):
    """The loop named `hyper`. The loss chooses how it trains, unless a negative sampler is named.

    `crossentropy` is a softmax over shared candidates, `bcewithlogits` scores each query against all entities, and
    other losses use PyKEEN's negative samplers.

    Args:
        num_candidates: How many entities are sampled for a batch's softmax, beside its own. None takes all.
        precision: The format of matrix products: `"float32"`, `"bfloat16"`, or `"auto"` for what the hardware has.
        sparse_updates: Update only the rows that a batch uses. Needs Adam or AdamW.
        warmup: Raise the learning rate over this share of all steps, then lower it linearly to zero.
        diffusion: Before training, average each entity's vector with its neighbours' this many times.
        initialize: Called with the freshly initialised model, to give it other starting weights.
        identity: Further JSON values that must be the same for a checkpoint to be resumed.
    """

    def __init__(
        self,
        *,
        num_candidates: int | None = 2048,
        precision: str = "auto",
        sparse_updates: bool = False,
        warmup: float | None = None,
        diffusion: int | None = None,
        initialize: Callable[[Model], None] | None = None,
        identity: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(num_candidates=num_candidates, diffusion=diffusion)
        require_among(("auto", "float32", "bfloat16"), precision=precision)
        require_rate(warmup=warmup or 0)
        if warmup is not None and self.lr_scheduler is not None:
            raise InputError("warmup and lr_scheduler both set the learning rate. Pass only one.")
        if sparse_updates and not is_plain_adam(self.optimizer):
            raise InputError("sparse_updates needs the optimizer Adam or AdamW, without amsgrad.")
        if self.mode is not None or self.loss_weighter is not None:
            raise InputError('The hyper loop has no inductive mode and no loss weights. Pass training_loop="slcwa".')
        self.num_candidates, self.sparse_updates = num_candidates, sparse_updates
        self.precision, self.warmup, self.diffusion, self.initialize = precision, warmup, diffusion, initialize
        self.identity, self._fresh_optimizer = dict(identity or {}), deepcopy(self.optimizer.state_dict())
        #: Seconds of training up to the end of each epoch, validation included, over all resumptions
        self.seconds_per_epochs: list[float] = []
        #: [epoch, the stopper's metric], for each time it was measured
        self.validation_history: list[list[float]] = []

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
        tqdm_kwargs: Mapping[str, Any] | None = None,
        clear_optimizer: bool = False,
        **options: Any,
    ) -> list[float]:
        """Train as PyKEEN's loop does, with its arguments for callbacks, gradient clipping and checkpoints."""
        require_positive(num_epochs=num_epochs or None, batch_size=batch_size)
        require_rate(label_smoothing=label_smoothing)
        self._check_data(triples_factory, stopper)
        batch_size, self._should_stop = batch_size or 256, False
        settings = {
            "epochs": None if self.warmup is None else num_epochs,  # without a warm-up, a run may go on for longer
            "batches": [batch_size, drop_last],
            "label smoothing": label_smoothing,
            "gradient clipping": {name: value for name, value in options.items() if "clipping" in name},
        }
        checkpoint, hooks = self._checkpoint(triples_factory, stopper, settings, options), self._callbacks(options)
        if unsupported := [name for name, value in options.items() if value and name not in _WITHOUT_EFFECT]:
            raise InputError(f"The hyper loop does not take {', '.join(unsupported)}.")

        best = BestWeights(self.model, stopper)
        if not continue_training:
            self._start_afresh(triples_factory)
        elif not self._epoch:
            raise InputError("continue_training needs a loop that has trained before.")
        if checkpoint and (state := checkpoint.load()):
            self._resume(state, best)
        objective = choose_objective(self, triples_factory, label_smoothing)
        drop_last = bool(get_batchnorm_modules(self.model)) if drop_last is None else drop_last
        steps = max(1, len(objective) // batch_size) if drop_last else math.ceil(len(objective) / batch_size)
        stepper = Stepper(self.model, self.optimizer, warmup=self.warmup, steps=steps * num_epochs)
        layout = {"desc": "Training", "unit": "batch", "total": steps * num_epochs, "initial": steps * self._epoch}
        try:
            with reusing_memory(), progress_bar(shown=use_tqdm, **{**layout, **(tqdm_kwargs or {})}) as progress:
                while self._epoch < num_epochs and not (best.stopped or self._should_stop):
                    start = time.perf_counter() - (self.seconds_per_epochs or [0])[-1]
                    loss = self._run_epoch(objective, batch_size, steps, stepper, hooks, progress)
                    self._finish_epoch(loss, hooks, best, last=self._epoch + 1 == num_epochs)
                    self.seconds_per_epochs.append(time.perf_counter() - start)
                    latest = {"validation": best.history[-1][1]} if best.history else {}
                    progress.set_postfix({"epoch": self._epoch, "loss": loss, **latest}, refresh=False)
                    if checkpoint and (checkpoint.is_due() or best.stopped or self._epoch == num_epochs):
                        checkpoint.save(self._state(best))
        finally:
            best.restore()
        self.validation_history = best.history
        hooks.post_train(losses=self.losses_per_epochs)
        if clear_optimizer:
            self.optimizer = self.lr_scheduler = None  # type: ignore[assignment]
        return self.losses_per_epochs

    def _check_data(self, factory: CoreTriplesFactory, stopper: Stopper | None) -> None:
        if not factory.num_triples:
            raise InputError("There are no training statements.")
        require_same_vocabulary(factory, self.model, getattr(stopper, "evaluation_triples_factory", None))
        require_qualifier_support(self.model, statements_of(factory))
        # A pipeline has logged its evaluator by now, which saves training a model that it could not evaluate.
        for tracker in getattr(self.result_tracker, "trackers", ()):
            stock = getattr(tracker, "configuration", {}).get("evaluator", "").endswith("RankBasedEvaluator")
            if stock and statements_of(factory).has_qualifiers:
                raise InputError('PyKEEN\'s evaluators cannot carry qualifiers. Pass evaluator="hyper".')

    def _callbacks(self, options: dict[str, Any]) -> callbacks.MultiTrainingCallback:
        hooks = callbacks.MultiTrainingCallback(options.pop("callbacks", None), options.pop("callbacks_kwargs", None))
        norm, kind = options.pop("gradient_clipping_max_norm", None), options.pop("gradient_clipping_norm_type", None)
        largest = options.pop("gradient_clipping_max_abs_value", None)
        options.pop("use_tqdm_batch", None)  # there is one bar for both
        if self.sparse_updates and (norm or largest):
            raise InputError("Gradient clipping does not work with sparse_updates. Pass only one.")
        self._watched = bool(hooks.callbacks)
        if norm is not None:
            hooks.register_callback(callbacks.GradientNormClippingTrainingCallback(norm, kind))
        if largest is not None:
            hooks.register_callback(callbacks.GradientAbsClippingTrainingCallback(largest))
        hooks.register_training_loop(self)
        return hooks

    def _checkpoint(
        self, factory: CoreTriplesFactory, stopper: Stopper | None, settings: dict[str, Any], options: dict[str, Any]
    ) -> Checkpoint | None:
        folder = checkpoint_folder(options)
        *_, minutes = [options.pop(f"checkpoint_{key}", None) for key in ("name", "directory", "frequency")]
        if folder is None:
            return None
        identity = describe_training(self, factory, stopper) | settings | self.identity
        return Checkpoint(folder, identity, minutes)

    def _start_afresh(self, factory: CoreTriplesFactory) -> None:
        self.model.reset_parameters_()
        if self.diffusion:
            diffuse(scorer_for(self.model, graph_of(factory)), self.diffusion)
        if self.initialize is not None:
            self.initialize(self.model)
        processes.adopt_first(self.model.state_dict().values())
        self.optimizer.load_state_dict(deepcopy(self._fresh_optimizer))
        self._epoch, self.losses_per_epochs, self.seconds_per_epochs = 0, [], []
        seed = torch.tensor(draw_seed())
        processes.adopt_first([seed])
        self._seed = int(seed)

    def _run_epoch(
        self,
        objective: Objective,
        batch_size: int,
        steps: int,
        stepper: Stepper,
        hooks: callbacks.TrainingCallback,
        progress: tqdm,
    ) -> float:
        # Each epoch has a seed of its own, so a checkpoint needs no random state.
        epoch, rank, count = self._epoch + 1, processes.rank(), processes.count()
        shared_seed, *own_seeds = np.random.SeedSequence([self._seed, epoch]).generate_state(1 + count).tolist()
        order = torch.randperm(len(objective), generator=torch.Generator().manual_seed(shared_seed)).to(self.device)
        set_random_seed(own_seeds[rank])
        whole = order.split(batch_size)[:steps]
        # A process with no share of a tiny last batch repeats an example, with no weight.
        own = [rows[rank::count] if len(rows) > rank else rows[:1] for rows in whole]
        total: Any = 0.0
        self.model.train()
        for step, batch in enumerate(objective.batches(own)):
            hooks.pre_batch()
            share = len(own[step]) / len(whole[step]) if self.loss.reduction == "mean" else 1.0
            loss = objective.backward(batch, share * (len(whole[step]) > rank))
            self.model.post_forward_pass()
            processes.add_up_gradients(stepper.parameters)
            if self._watched:  # reading the loss waits for the device
                hooks.on_batch(epoch=epoch, batch=batch, batch_loss=float(loss))
            hooks.pre_step()
            stepper.step(self._epoch * steps + step)
            hooks.post_batch(epoch=epoch, batch=batch)
            total = total + loss
            progress.update()
        return float(processes.add_up(torch.as_tensor(total))) / steps

    def _finish_epoch(self, loss: float, hooks: callbacks.TrainingCallback, best: BestWeights, *, last: bool) -> None:
        if not math.isfinite(loss):
            raise NonFiniteLossError(f"The loss is {loss} in epoch {self._epoch + 1}. Try a lower learning rate.")
        self._epoch += 1
        self.losses_per_epochs.append(loss)
        self.result_tracker.log_metrics({"loss": loss}, step=self._epoch)
        hooks.post_epoch(epoch=self._epoch, epoch_loss=loss)
        best.after_epoch(self._epoch, last=last)
        if isinstance(self.lr_scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau):
            self.lr_scheduler.step(loss)
        elif self.lr_scheduler is not None:
            self.lr_scheduler.step()

    def _state(self, best: BestWeights) -> dict[str, Any]:
        return {
            "seed": self._seed,
            "losses": self.losses_per_epochs,
            "seconds": self.seconds_per_epochs,
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scheduler": self.lr_scheduler and scheduler_state(self.lr_scheduler),
            "best": best.state(),
        }

    def _resume(self, state: dict[str, Any], best: BestWeights) -> None:
        self._seed, self.losses_per_epochs, self.seconds_per_epochs = state["seed"], state["losses"], state["seconds"]
        self._epoch = len(self.losses_per_epochs)
        self.model.load_state_dict(renamed(state["model"]))
        self.optimizer.load_state_dict(state["optimizer"])
        if self.lr_scheduler is not None:
            self.lr_scheduler.load_state_dict({**self.lr_scheduler.state_dict(), **state["scheduler"]})
        best.load_state(state["best"] | {"weights": renamed(state["best"]["weights"])})
