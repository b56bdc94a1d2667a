"""What the registry records. An event is small; it names its documents by their digests."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field

from cpmregistry.hooks import Estimate
from cpmregistry.records import Record
from cpmregistry.spec.model import Sample
from cpmregistry.study.validation import Validation
from cpmregistry.words import listed


class BaseEvent(Record):
    name: str
    recorded_at: datetime
    by: str


class Parent(Record):
    """Without a `version` the parent is not in this registry, and `name` is the model's own."""

    sha256: str
    name: str
    version: int | None = None

    def __str__(self) -> str:
        return f"{self.name}@{self.version}" if self.version else f"{self.name} (unregistered)"


class Registered(BaseEvent):
    kind: Literal["registered"] = "registered"
    version: int
    sha256: str  # of the model's canonical content
    title: str
    baseline: bool  # a plan named it as the model to start from
    parents: tuple[Parent, ...]
    strategy: str | None
    model: str
    provenance: str

    def in_words(self) -> str:
        origin = f", by {self.strategy} from {listed(self.parents)}" if self.strategy else ""
        return f"Registered version {self.version}{' as the baseline' if self.baseline else ''}: {self.title}{origin}"


class Ran(BaseEvent):
    kind: Literal["ran"] = "ran"
    version: int | None  # of the model in use, if it is registered under this name
    candidate: int | None
    action: str
    data: Sample
    result: str

    def in_words(self) -> str:
        reviewed = f"version {self.version}" if self.version else "the model"
        outcome = f"update to version {self.candidate}" if self.candidate else self.action
        return f"Reviewed {reviewed} on {self.data.patients:,} patients; recommended: {outcome}"


Event = Annotated[Registered | Ran, Field(discriminator="kind")]


class Performance(Record):
    basis: str  # which patients, in words
    patients: int
    events: int
    metrics: dict[str, Estimate]

    @classmethod
    def of(cls, validation: Validation) -> Self:
        basis = "apparent, on patients who fitted it" if validation.apparent else "on every patient analysed"
        return cls(basis=basis, patients=validation.patients, events=validation.events, metrics=validation.metrics)


class Provenance(Record):
    options: dict[str, str] | None
    plugin: str | None
    packages: dict[str, str]
    data: Sample | None
    performance: Performance | None
