"""The published models that come with the package."""

from importlib.resources import files
from pathlib import Path

from cpmregistry.records import read_record
from cpmregistry.spec.model import Model


def shipped_paths() -> dict[str, Path]:
    paths = [Path(str(entry)) for entry in files("cpmregistry.model_specs").iterdir()]
    return dict(sorted((path.stem, path) for path in paths if path.suffix == ".yaml"))


def shipped_model(name: str) -> Model:
    return read_record(Model, shipped_paths()[name])
