"""An AdamW that works in PyKEEN's own loops."""

from typing import Any

import torch


class AdamW(torch.optim.AdamW):
    """Those loops rebuild an optimiser from its ``defaults``, one of which torch's AdamW does not take."""

    def __init__(self, params: Any, *, decoupled_weight_decay: bool = True, **options: Any) -> None:
        super().__init__(params, **options)
