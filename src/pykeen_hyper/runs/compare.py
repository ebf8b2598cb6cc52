"""Runs side by side on the same test facts."""

from collections.abc import Iterable, Mapping
from os import PathLike

import numpy as np
import pandas as pd

from ..engine.ranking import summarise
from ..errors import InputError
from .folder import load
from .metrics import own_test, ranks_of
from .run import Run

_DRAWS = 2000


def compare(runs: Iterable[Run | str | PathLike[str]] | Mapping[str, Run | str | PathLike[str]]) -> pd.DataFrame:
    """Each run's test metrics, and its `difference` in MRR from the first with a 95% interval from `low` to `high`.

    The interval is a paired bootstrap over the test facts. It does not cover what another seed would change.

    Args:
        runs: Two or more runs or folders, or a dictionary that names them. They need the same test facts and protocol.
    """
    given = [runs] if isinstance(runs, str | PathLike | Run) else runs
    named = (
        list(given.items())
        if isinstance(given, Mapping)
        else [(f"run {i}" if isinstance(run, Run) else str(run), run) for i, run in enumerate(given, 1)]
    )
    if len(named) < 2:
        raise InputError("Give at least two runs to compare.")
    opened = [(name, run if isinstance(run, Run) else load(run)) for name, run in named]
    tests = [own_test(run.predictor, name)[0] for name, run in opened]
    keys = [
        [(*main, sorted(pairs)) for *main, pairs in run.splits.training.with_statements(test).labelled()]
        for (_, run), test in zip(opened, tests, strict=True)
    ]
    for (name, run), facts in zip(opened, keys, strict=True):
        if sorted(facts) != sorted(keys[0]):
            raise InputError(
                f"{name} has other test facts than {opened[0][0]}, so their figures do not compare. "
                "Train both on the same data with the same --seed, or with the same --test file."
            )
        if run.protocol != opened[0][1].protocol:
            raise InputError(f"{name} has another protocol than {opened[0][0]}, so their figures do not compare.")
    ranks = [
        ranks_of(run.predictor.ranker, run.predictor, test)[:, sorted(range(len(facts)), key=facts.__getitem__)]
        for (_, run), test, facts in zip(opened, tests, keys, strict=True)
    ]
    gains = np.stack([(1 / own - 1 / ranks[0]).mean(0).numpy() for own in ranks])
    random, count = np.random.default_rng(0), gains.shape[1]
    means = [gains @ np.bincount(random.integers(count, size=count), minlength=count) / count for _ in range(_DRAWS)]
    table = pd.DataFrame(
        {"run": name, "model": run.metrics["model"], "evidence": run.evidence is not None, **summarise(own)}
        for (name, run), own in zip(opened, ranks, strict=True)
    )
    table["difference"], (table["low"], table["high"]) = gains.mean(1), np.quantile(means, [0.025, 0.975], axis=0)
    return table
