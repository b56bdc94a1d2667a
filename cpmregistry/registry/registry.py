"""Numbered, immutable versions of each named model."""

import getpass
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from cpmregistry.errors import CpmError
from cpmregistry.records import canonical_sha256, checked
from cpmregistry.registry.database import Database
from cpmregistry.registry.events import Event, Parent, Performance, Provenance, Ran, Registered
from cpmregistry.registry.ledger import Ledger, Tampered
from cpmregistry.spec.model import Model, Sample, Source
from cpmregistry.study.result import Registration, Result, package_versions
from cpmregistry.words import did_you_mean

DEFAULT_FILE = "cpm-registry.db"


def locate(given: str | Path | None, folder: Path = Path()) -> str | Path:
    return given or os.environ.get("CPM_REGISTRY") or folder / DEFAULT_FILE


class Version(Registration, Provenance):
    """A version with all that is recorded about it."""

    parent: int | None  # the first parent's number, if it has the same name
    parents: tuple[Parent, ...]
    strategy: str | None
    recorded_at: datetime
    by: str
    model: Model


class Registry:
    """The registry as it stands within one transaction."""

    def __init__(self, ledger: Ledger, location: str) -> None:
        self.ledger = ledger
        self.location = location
        self.histories: dict[str, list[Event]] = defaultdict(list)
        self.versions: dict[str, list[Registered]] = defaultdict(list)
        for event in ledger.events():
            self._absorb(event)

    @classmethod
    @contextmanager
    def open(cls, location: str | Path, writing: bool = False) -> Iterator[Self]:
        """All that is written inside the block is kept, or none of it."""
        database = Database(location)
        with database.transaction(writing) as connection:
            yield cls(Ledger(connection), str(database))

    def history(self, name: str) -> list[Event]:
        if name not in self.histories:
            raise CpmError(
                f"The registry {self.location} has nothing called '{name}'.{did_you_mean(name, self.histories)}"
            )
        return self.histories[name]

    def find(self, name: str, selector: str) -> Registered:
        """The version that `name@selector` means."""
        self.history(name)
        versions = self.versions[name]
        if not selector.isdecimal() or not 1 <= int(selector) <= len(versions):
            raise CpmError(f"There is no {name}@{selector}. Its versions are numbered 1 to {len(versions)}.")
        return versions[int(selector) - 1]

    def with_content(self, sha256: str, name: str = "") -> Registered | None:
        """A version with this content, under this name if there is one."""
        everywhere = (version for key in (name, *self.versions) for version in self.versions.get(key, ()))
        return next((version for version in everywhere if version.sha256 == sha256), None)

    def status(self, version: Registered) -> str:
        return "baseline" if version.baseline else "candidate"

    def registration(self, version: Registered) -> Registration:
        return Registration(
            name=version.name, version=version.version, sha256=version.sha256, status=self.status(version)
        )

    def model(self, version: Registered) -> Model:
        label = f"{version.name}@{version.version}"
        content = self.ledger.document(version.model, label)
        if canonical_sha256(content) != version.sha256:
            raise Tampered(label)
        return checked(Model, content, label)

    def runs(self, name: str) -> list[Ran]:
        return [event for event in self.histories.get(name, ()) if isinstance(event, Ran)]

    def result(self, run: Ran) -> Result:
        label = f"The result of the run of {run.name} on {run.recorded_at:%Y-%m-%d}"
        return checked(Result, self.ledger.document(run.result, label), label)

    def describe(self, version: Registered) -> Version:
        label = f"The record of {version.name}@{version.version}"
        provenance = checked(Provenance, self.ledger.document(version.provenance, label), label)
        return Version(
            **dict(self.registration(version)),
            **dict(provenance),
            parent=next((parent.version for parent in version.parents[:1] if parent.name == version.name), None),
            parents=version.parents,
            strategy=version.strategy,
            recorded_at=version.recorded_at,
            by=version.by,
            model=self.model(version),
        )

    def register(
        self,
        name: str,
        model: Model,
        *,
        baseline: bool = False,
        data: Sample | None = None,
        performance: Performance | None = None,
    ) -> Registered:
        """A new version, or the existing one with the same content."""
        if model.passes_for_published(name):
            raise CpmError(f"This is not the published {model.never_called[0]}. Use a name such as {name}-local.")
        sha256 = model.sha256
        if existing := next((version for version in self.versions[name] if version.sha256 == sha256), None):
            self.model(existing)  # refuses one that has been tampered with
            return existing
        step = model.updates[-1] if model.updates else None
        provenance = Provenance(
            options=step.options if step else None,
            plugin=step.plugin if step else None,
            packages=package_versions(),
            data=step.data if step else data,
            performance=performance,
        )
        version = Registered(
            name=name,
            recorded_at=_now(),
            by=_user(),
            version=len(self.versions[name]) + 1,
            sha256=sha256,
            title=model.heading,
            baseline=baseline,
            parents=tuple(self._parent(name, parent) for parent in (step.parents if step else ())),
            strategy=step.strategy if step else None,
            model=self.ledger.file(model),
            provenance=self.ledger.file(provenance),
        )
        self._record(version)
        return version

    def record_run(self, result: Result, data: Sample) -> None:
        def number(registration: Registration | None) -> int | None:
            return registration.version if registration and registration.name == result.plan.name else None

        self._record(
            Ran(
                name=result.plan.name,
                recorded_at=_now(),
                by=_user(),
                version=number(result.registered_model),
                candidate=number(result.registered_candidate),
                action=result.recommendation.action,
                data=data,
                result=self.ledger.file(result),
            )
        )

    def _parent(self, name: str, source: Source) -> Parent:
        known = self.with_content(source.sha256, name)
        return Parent(
            sha256=source.sha256, name=known.name if known else source.name, version=known.version if known else None
        )

    def _record(self, event: Event) -> None:
        self.ledger.append(event)
        self._absorb(event)

    def _absorb(self, event: Event) -> None:
        self.histories[event.name].append(event)
        if isinstance(event, Registered):
            self.versions[event.name].append(event)


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container whose user has no name
        return "unknown"
