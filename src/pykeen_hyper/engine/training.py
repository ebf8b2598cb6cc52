"""The training loop: epochs of shuffled batches, for any objective."""

import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import torch
from pykeen.training.callbacks import MultiTrainingCallback
from pykeen.training.training_loop import NonFiniteLossError
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from ..ops import processes
from .objectives import Objective
from .stepper import Stepper


@dataclass
class History:
    """How far training has come. Each epoch's random numbers follow from the seed, so they need not be stored."""

    seed: int
    losses: list[float] = field(default_factory=list)
    #: The time up to the end of each epoch, validation included, over all resumptions
    seconds: list[float] = field(default_factory=list)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators, from which dropout and samplers draw, and restore them afterwards."""
    python, numpy, on_host = random.getstate(), np.random.get_state(), device.type == "cpu"
    with torch.random.fork_rng([] if on_host else [device], device_type="cuda" if on_host else device.type):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if not on_host:
            torch.get_device_module(device).set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


def steps_per_epoch(examples: int, batch_size: int, drop_last: bool) -> int:
    return max(1, examples // batch_size) if drop_last else math.ceil(examples / batch_size)


@dataclass
class Trainer:
    """Each process takes a share of every batch."""

    objective: Objective
    stepper: Stepper
    scheduler: LRScheduler | None
    hooks: MultiTrainingCallback
    batch_size: int
    #: For each epoch
    steps: int
    #: Whether a hook reads each batch's loss, which waits for the device
    watched: bool

    def epochs(self, history: History, total: int, should_stop: Callable[[int], bool]) -> Iterator[bool]:
        """Train up to epoch ``total``. After each epoch, ask whether to stop, and yield whether it was the last."""
        for epoch in range(len(history.losses) + 1, total + 1):
            start = time.perf_counter() - (history.seconds or [0])[-1]
            shared, *own = np.random.SeedSequence([history.seed, epoch]).generate_state(1 + processes.count()).tolist()
            order = torch.randperm(len(self.objective), generator=torch.Generator().manual_seed(shared))
            with seeded(own[processes.rank()], self.stepper.model.device):
                loss = self._epoch(epoch, order.to(self.stepper.model.device))
                history.losses.append(loss)
                self.hooks.post_epoch(epoch=epoch, epoch_loss=loss)
                stop = should_stop(epoch)
            if isinstance(self.scheduler, ReduceLROnPlateau):
                self.scheduler.step(loss)
            elif self.scheduler is not None:
                self.scheduler.step()
            history.seconds.append(time.perf_counter() - start)
            yield stop or epoch == total
            if stop:
                return

    def _epoch(self, epoch: int, order: torch.Tensor) -> float:
        model, hooks, rank, count = self.stepper.model.train(), self.hooks, processes.rank(), processes.count()
        whole = order.split(self.batch_size)[: self.steps]
        # A process with no share of a tiny last batch repeats an example, with no weight.
        own = [rows[rank::count] if len(rows) > rank else rows[:1] for rows in whole]
        total: torch.Tensor | float = 0.0
        for step, batch in enumerate(self.objective.batches(own)):
            hooks.pre_batch()
            share = len(own[step]) / len(whole[step]) if model.loss.reduction == "mean" else 1.0
            loss = self.objective.backward(batch, share * (len(whole[step]) > rank))
            model.post_forward_pass()
            processes.add_up_gradients(self.stepper.parameters)
            if self.watched:
                hooks.on_batch(epoch=epoch, batch=batch, batch_loss=float(loss))
            hooks.pre_step()
            self.stepper.step((epoch - 1) * self.steps + step)
            hooks.post_batch(epoch=epoch, batch=batch)
            total = total + loss
        mean = float(processes.add_up(torch.as_tensor(total))) / self.steps
        if not math.isfinite(mean):
            raise NonFiniteLossError(f"The loss is {mean} in epoch {epoch}. Try a lower learning rate.")
        return mean
