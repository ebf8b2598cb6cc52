"""Everything that decides a run's result, apart from its data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..engine.protocol import Protocol
from ..errors import require_among, require_positive, require_rate

PRESETS = ("default", "paper", "paper-classification")


@dataclass(frozen=True)
class Component:
    """One of PyKEEN's exchangeable parts, as a name, class or instance, and its constructor's arguments."""

    kind: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_built(self) -> bool:
        return not isinstance(self.kind, str | type | None)

    def updated(self, **options: Any) -> "Component":
        return Component(self.kind, {**self.options, **options})

    def without(self, *names: str) -> "Component":
        return Component(self.kind, {name: value for name, value in self.options.items() if name not in names})


@dataclass(frozen=True)
class Recipe:
    """A stored run may lack a field, so each default is what runs did before the field existed. Presets set the rest.

    A new field is at once an argument of `pipeline` and `--set`, is stored, and is compared on resuming.
    """

    preset: str = "default"
    random_seed: int = 0
    protocol: Protocol = field(default_factory=Protocol)
    create_inverse_triples: bool = False
    #: How facts are held out. Version 1 ignores mirrored facts, and forgets the graph of the run that it continues.
    split_version: int = 1
    evaluation_entity_whitelist: list[str] | None = None
    evaluation_relation_whitelist: list[str] | None = None

    model: Component = Component()
    loss: Component = Component()
    optimizer: Component = Component()
    lr_scheduler: Component = Component()
    negative_sampler: Component = Component()
    stopper: Component = Component()
    training_loop: Component = Component("hyper")
    evaluator: Component = Component("hyper")

    num_epochs: int = 5
    batch_size: int | None = 256
    label_smoothing: float = 0.0
    gradient_clipping_max_norm: float | None = None

    num_candidates: int | None = 2048
    #: A finished run has the format that "auto" chose.
    precision: str = "auto"
    sparse_updates: bool = False
    warmup: float | None = None
    diffusion: int | None = None

    #: Arguments of PyKEEN's pipeline that only it reads
    others: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_among(PRESETS, preset=self.preset)
        require_positive(epochs=self.num_epochs, batch_size=self.batch_size, num_candidates=self.num_candidates)
        require_rate(label_smoothing=self.label_smoothing)
