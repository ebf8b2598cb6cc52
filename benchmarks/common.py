"""Timing and printing for the benchmarks."""

import argparse
import contextlib
import logging
import multiprocessing
import resource
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from unittest import mock

import torch

from pykeen_hyper.bridge.splits import Splits
from pykeen_hyper.engine.stepper import Stepper


def seconds(work, repeats=1):
    """The least of several timings."""
    times = []
    for _ in range(repeats):
        start = now()
        work()
        times.append(now() - start)
    return min(times)


def command_seconds(*arguments, python=sys.executable, repeats=1, **options):
    """A whole command. The ``options`` are those of `subprocess.run`."""
    line = [python, "-m", "pykeen_hyper", *map(str, arguments)]
    return seconds(lambda: subprocess.run(line, check=True, capture_output=True, **options), repeats)


@contextlib.contextmanager
def after_each_step(note):
    """Unlike a training callback, this does not make every step wait for a GPU."""
    step = Stepper.step

    def step_and_note(*arguments):
        step(*arguments)
        note()

    with mock.patch.object(Stepper, "step", step_and_note):
        yield


def now():
    """The time, once a GPU has finished its work."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def quieten():
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")


def apart(function, *arguments):
    """In a fresh process, which has its own peak of memory, and an allocator that no earlier work has tuned."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), quieten) as pool:
        return pool.submit(function, *arguments).result()


def undisturbed(device, function, *arguments):
    """`apart` on a CPU. A GPU's figures do not depend on the host's allocator."""
    return apart(function, *arguments, device) if device == "cpu" else function(*arguments, device)


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


@cache
def dataset(name):
    return Splits.from_dataset(name, {})


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_groups(description, header, groups):
    """Print one Markdown table, with the rows of the groups that the command line names, or of all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(groups)}; by default all")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    quieten()
    print_row(*header)
    print_row(*["---"] * len(header))
    for name in options.groups or groups:
        for row in groups[name](options.device):
            print_row(*row)
