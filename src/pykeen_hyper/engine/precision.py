"""The number type of matrix products, when it is left to us."""

import json
import math
import platform
import time
from contextlib import suppress
from functools import cache

import torch
from pykeen.constants import PYKEEN_HOME

from ..files import replacing
from ..ops import processes
from ..ops.products import linear

#: Each machine's measurement is kept here, so that noise cannot give the same seed another result.
RECORDS = PYKEEN_HOME / "hyper" / "precision"
#: How much faster bfloat16 must multiply to pay for its conversions
_LEAST_GAIN = 1.25


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 on a GPU that has it, or on a CPU where it is measured to be faster. All processes get the same."""
    if device.type == "cuda":
        faster = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        faster = device.type == "cpu" and processes.rank() == 0 and _recorded_gain() > _LEAST_GAIN
    processes.adopt_first([choice := torch.tensor(int(faster))])
    return torch.bfloat16 if choice else torch.float32


@cache
def _recorded_gain() -> float:
    path = RECORDS / f"{platform.node()}-{torch.backends.cpu.get_cpu_capability()}-torch-{torch.__version__}.json"
    with suppress(OSError, ValueError, TypeError):
        return float(json.loads(path.read_text()))
    gain = _seconds(torch.float32) / _seconds(torch.bfloat16)
    with suppress(OSError), replacing(path) as file:
        json.dump(gain, file)
    return gain


def _seconds(dtype: torch.dtype) -> float:
    """The best time for a product like a step's, of those that fit in a tenth of a second."""
    queries, candidates = torch.ones(512, 128, dtype=dtype), torch.ones(1024, 128, dtype=dtype)
    linear(queries, candidates)  # oneDNN compiles a routine for the shape
    best, end = math.inf, time.perf_counter() + 0.1
    while (start := time.perf_counter()) < end or best == math.inf:
        linear(queries, candidates)
        best = min(best, time.perf_counter() - start)
    return best
