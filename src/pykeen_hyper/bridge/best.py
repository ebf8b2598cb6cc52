"""Early stopping, with the best weights kept however training ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from pykeen.models import Model
from pykeen.stoppers import EarlyStopper, NopStopper, Stopper
from torch import Tensor


class BestWeights:
    """Asks a stopper after each epoch, and remembers the parameters of its best one."""

    def __init__(self, model: Model, stopper: Stopper | None) -> None:
        self.model, self.stopper = model, stopper or NopStopper()
        self.weights: dict[str, Tensor] = {}
        #: [epoch, the stopper's metric], for each time it was measured
        self.history: list[list[float]] = []
        self.stopped = False

    def _ask_early_stopper(self, stopper: EarlyStopper, epoch: int) -> None:
        """The stopper reloads a file of weights when it stops. That exists only here, so a killed run leaves none."""
        path = stopper.best_model_path
        assert path is not None
        try:
            if stopper.remaining_patience <= 1 and not path.exists():
                torch.save({**self.model.state_dict(), **self.weights}, path)
            self.stopped = stopper.should_stop(epoch)
        finally:
            if stopper.clean_up_checkpoint:
                path.unlink(missing_ok=True)
        self.history.append([epoch, float(stopper.results[-1])])

    def after_epoch(self, epoch: int, *, always: bool) -> None:
        """With ``always``, an early stopper measures whatever its frequency."""
        if isinstance(self.stopper, EarlyStopper):
            if always or self.stopper.should_evaluate(epoch):
                self._ask_early_stopper(self.stopper, epoch)
        elif self.stopper.should_evaluate(epoch):
            self.stopped = self.stopper.should_stop(epoch)
        if getattr(self.stopper, "best_epoch", None) == epoch:
            self._remember()

    def _remember(self) -> None:
        for name, value in self.model.state_dict().items():
            if not name.startswith("hierarchy."):  # which training never changes
                self.weights[name] = self.weights[name].copy_(value) if name in self.weights else value.clone()

    def continue_from(self, history: list[list[float]]) -> None:
        """Go on from an earlier training, which has left the model at its best epoch."""
        self.history, self.stopped = history, getattr(self.stopper, "stopped", False)
        if getattr(self.stopper, "best_epoch", None) is not None:
            self._remember()

    @contextmanager
    def restoring(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.model.load_state_dict(self.weights, strict=False)

    def state(self) -> dict[str, Any]:
        summary = dict(self.stopper.get_summary_dict())
        return {"weights": self.weights, "history": self.history, "stopped": self.stopped, "stopper": summary}

    def load_state(self, state: dict[str, Any]) -> None:
        self.weights, self.history, self.stopped = state["weights"], state["history"], state["stopped"]
        if state["stopper"]:
            self.stopper._write_from_summary_dict(**state["stopper"])
