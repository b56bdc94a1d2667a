"""The registry's verbs: `register`, `list`, `show` and `history`."""

from datetime import datetime
from typing import Unpack

from cpmregistry.api.data import DataKeywords
from cpmregistry.api.models import Location, ModelName, load_model, registered_name
from cpmregistry.cohort.reading import Data
from cpmregistry.records import Record, checked
from cpmregistry.registry.events import Event, Parent, Performance, Registered
from cpmregistry.registry.registry import Registry, Version, locate
from cpmregistry.spec.model import Model
from cpmregistry.spec.shipped import shipped_paths
from cpmregistry.study.plan import RegistryName
from cpmregistry.study.result import Registration


class Naming(Record):
    name: RegistryName


class Unregistered(Record):
    sha256: str
    model: Model


class Listed(Registration):
    title: str
    strategy: str | None
    parents: tuple[Parent, ...]
    recorded_at: datetime


class Listing(Record):
    registry: str
    versions: tuple[Listed, ...]
    shipped: tuple[str, ...]


class History(Record):
    name: str
    versions: tuple[Listed, ...]
    events: tuple[Event, ...]


def register(
    model: ModelName,
    name: str,
    data: "Data | None" = None,
    *,
    registry: Location = None,
    **keywords: Unpack[DataKeywords],
) -> Version:
    """A new version, or the existing one with the same content. With data, its performance is recorded too."""
    checked(Naming, {"name": name}, f"'{name}'")
    loaded, sample, performance = load_model(model, registry=registry), None, None
    if data is not None or keywords.get("plan"):
        from cpmregistry.api.analysis import patients_for
        from cpmregistry.hooks import Plugins
        from cpmregistry.study.validation import validate

        cohort, account = patients_for(loaded, data, keywords)
        sample, performance = (
            cohort.sample(loaded),
            Performance.of(validate(loaded, cohort, account, Plugins.installed())[0]),
        )
    with Registry.open(locate(registry), writing=True) as opened:
        return opened.describe(opened.register(name, loaded, data=sample, performance=performance))


def show(model: ModelName, *, registry: Location = None) -> Version | Unregistered:
    """A model, with its record if it is registered."""
    if reference := registered_name(model):
        with Registry.open(locate(registry)) as opened:
            return opened.describe(opened.find(*reference))
    loaded = load_model(model)
    return Unregistered(sha256=loaded.sha256, model=loaded)


def list_models(*, registry: Location = None) -> Listing:
    """Every registered version, and the names of the shipped models."""
    with Registry.open(locate(registry)) as opened:
        versions = [_listed(opened, version) for name in sorted(opened.versions) for version in opened.versions[name]]
    return Listing(registry=opened.location, versions=tuple(versions), shipped=tuple(shipped_paths()))


def history(name: str, *, registry: Location = None) -> History:
    """All that has been recorded under a name, oldest first."""
    name = name.partition("@")[0]
    with Registry.open(locate(registry)) as opened:
        events = tuple(opened.history(name))
        return History(name=name, versions=tuple(_listed(opened, v) for v in opened.versions[name]), events=events)


def _listed(registry: Registry, version: Registered) -> Listed:
    facts = {key: getattr(version, key) for key in Listed.model_fields if key != "status"}
    return Listed(status=registry.status(version), **facts)
