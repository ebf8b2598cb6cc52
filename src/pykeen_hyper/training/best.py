"""Early stopping, with the best weights kept however training ends."""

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

    def _changing(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.model.state_dict().items() if not name.startswith("hierarchy.")}

    def after_epoch(self, epoch: int, *, last: bool) -> None:
        early = isinstance(self.stopper, EarlyStopper)
        if not (self.stopper.should_evaluate(epoch) or (last and early)):
            return
        self.stopped = self.stopper.should_stop(epoch)
        if isinstance(self.stopper, EarlyStopper):
            self.history.append([epoch, float(self.stopper.results[-1])])
        if getattr(self.stopper, "best_epoch", None) == epoch:
            for name, value in self._changing().items():
                self.weights[name] = self.weights[name].copy_(value) if name in self.weights else value.clone()

    def restore(self) -> None:
        self.model.load_state_dict(self.weights, strict=False)

    def state(self) -> dict[str, Any]:
        summary = dict(self.stopper.get_summary_dict())
        return {"weights": self.weights, "history": self.history, "stopped": self.stopped, "stopper": summary}

    def load_state(self, state: dict[str, Any]) -> None:
        self.weights, self.history, self.stopped = state["weights"], state["history"], state["stopped"]
        if state["stopper"]:
            self.stopper._write_from_summary_dict(**state["stopper"])
        if self.weights and isinstance(self.stopper, EarlyStopper) and self.stopper.best_model_path:
            # The stopper reloads its own copy when it stops.
            torch.save({**self.model.state_dict(), **self.weights}, self.stopper.best_model_path)

    def clean_up(self) -> None:
        """Remove the stopper's own copy, which it leaves behind unless it ends the run itself."""
        if isinstance(self.stopper, EarlyStopper) and self.stopper.clean_up_checkpoint and self.stopper.best_model_path:
            self.stopper.best_model_path.unlink(missing_ok=True)
