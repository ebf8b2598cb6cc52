"""Print the speed table: each row is our figure beside a peer's, from the same run."""

import subprocess
import sys
from pathlib import Path

import speed_transformer
import speed_triples
import time_to_quality
from common import run_groups, seconds


def start_up(_):
    programs = (Path(sys.executable).with_name(name) for name in ("pykeen-hyper", "pykeen"))
    times = [
        seconds(lambda p=program: subprocess.run([p, "--help"], check=True, capture_output=True), 2)
        for program in programs
    ]
    yield "`pykeen-hyper --help`, seconds", "`pykeen --help`", *times, False


def as_rows(group):
    def rows(device):
        for work, against, ours, theirs, more_is_better in group(device):
            figures = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in (ours, theirs))
            yield work, against, *figures, f"{ours / theirs if more_is_better else theirs / ours:.3g}x"

    return rows


GROUPS = {
    "hrs": speed_triples.hrs,
    "stock-ranking": speed_triples.stock_ranking,
    "transformer": speed_transformer.training,
    "transformer-ranking": speed_transformer.ranking,
    "stock-call": speed_triples.stock_call,
    "equal-budget": speed_triples.equal_budget,
    "time-to-quality": time_to_quality.rows,
    "start-up": start_up,
}

if __name__ == "__main__":
    run_groups(
        __doc__,
        ("work", "against", "ours", "theirs", "ratio"),
        {name: as_rows(group) for name, group in GROUPS.items()},
    )
