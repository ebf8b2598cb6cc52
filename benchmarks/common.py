"""Timing and printing for the benchmarks."""

import argparse
import logging
import time
import warnings
from functools import cache

from pykeen_hyper.data.splits import Splits


def seconds(work, repeats=1):
    """The least of several timings."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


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
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    print_row(*header)
    print_row(*["---"] * len(header))
    for name in options.groups or groups:
        for row in groups[name](options.device):
            print_row(*row)
