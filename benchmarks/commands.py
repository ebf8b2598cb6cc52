"""Whole commands, beside the same commands of another release."""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

from common import command_seconds, print_row

from pykeen_hyper.graph.synthetic import campus_rows


def timed(python, folder, *arguments, repeats=1):
    """In the folder, which also holds the compiled kernels."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba")}
    return command_seconds(*arguments, python=python, repeats=repeats, cwd=folder, env=environment)


def train(command, dataset, *more):
    return command("train", "--dataset", dataset, "--out", dataset, "--overwrite", *more)


def mrr(command, dataset):
    return json.loads((command.args[1] / dataset / "metrics.json").read_text())["test"]["mrr"]


def small(ours, theirs):
    for dataset in ("umls", "syntheticstatements"):
        for work in ("the first time", "again"):
            yield f"`train` on `{dataset}`, {work}", train(ours, dataset), train(theirs, dataset)
    predict = ("predict", "umls", "alga", "isa", "?")
    yield "`predict`", ours(*predict, repeats=3), (predicting := theirs(*predict, repeats=3))
    yield "`explain`, against `predict`", ours("explain", "umls", "alga", "isa", "organism", repeats=3), predicting
    for command in (ours, theirs):
        (command.args[1] / "facts.csv").write_text("".join(",".join(row) + "\n" for row in campus_rows()))
    yield "`inspect`", *(command("inspect", "facts.csv", repeats=3) for command in (ours, theirs))
    yield "`convert`", *(command("convert", "facts.csv", repeats=3) for command in (ours, theirs))


def large(ours, theirs, dataset):
    whole, own = train(theirs, dataset), train(ours, dataset)
    yield f"`train` on `{dataset}`: MRR {mrr(ours, dataset):.3f} against {mrr(theirs, dataset):.3f}", own, whole
    for epochs in count(1):
        took = train(ours, dataset, "--epochs", epochs)
        if mrr(ours, dataset) >= mrr(theirs, dataset):
            yield f"the same with `--epochs {epochs}`: MRR {mrr(ours, dataset):.3f}", took, whole
            return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the interpreter of an environment that has the other release")
    parser.add_argument("groups", nargs="*", default=["small"], help="small, or a data set such as fb15k237")
    options = parser.parse_args()
    print_row("command", "seconds", "the other release", "ratio")
    print_row(*["---"] * 4)
    with tempfile.TemporaryDirectory() as own, tempfile.TemporaryDirectory() as other:
        both = partial(timed, sys.executable, Path(own)), partial(timed, Path(options.python).absolute(), Path(other))
        for group in options.groups:
            for work, ours, theirs in small(*both) if group == "small" else large(*both, group):
                print_row(work, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}x")
