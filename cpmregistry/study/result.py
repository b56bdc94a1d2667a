"""What a review found. It holds aggregates only, and is all that a report needs."""

from datetime import datetime
from importlib.metadata import version
from platform import python_version
from typing import Self

from cpmregistry.hooks import Metric, Series, Table
from cpmregistry.records import FormatNumber, Record
from cpmregistry.spec.model import Model
from cpmregistry.study.comparison import Comparison
from cpmregistry.study.coverage import Coverage
from cpmregistry.study.plan import Plan
from cpmregistry.study.recommendation import Check, Recommendation
from cpmregistry.study.units import Dispersion, Unit
from cpmregistry.study.validation import Calibration, Validation

_PACKAGES = ("cpmregistry", "numpy", "scipy", "pandas", "pyarrow", "statsmodels", "pydantic", "pluggy")


def package_versions() -> dict[str, str]:
    return {"python": python_version()} | {package: version(package) for package in _PACKAGES}


class MetricDescription(Record):
    label: str
    description: str
    group: str
    ideal: float | None
    decimals: int
    plugin: str

    @classmethod
    def of(cls, metric: Metric, plugin: str) -> Self:
        return cls(plugin=plugin, **{key: getattr(metric, key) for key in cls.model_fields if key != "plugin"})


class Registration(Record):
    """Where a model stands in the registry."""

    name: str
    version: int
    sha256: str
    status: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


class Result(Validation):
    format: FormatNumber
    plan: Plan
    run_at: datetime
    model: Model
    other_models: tuple[Model, ...] = ()
    registered_model: Registration | None = None
    calibration: Calibration
    units: tuple[Unit, ...]
    dispersion: Dispersion | None = None
    coverage: Coverage | None = None
    comparison: Comparison
    recommendation: Recommendation
    candidate: Model | None = None
    candidate_units: tuple[Unit, ...] = ()
    candidate_tables: tuple[Table, ...] = ()
    candidate_series: tuple[Series, ...] = ()
    candidate_recent: Check | None = None  # its O/E in the latest third
    registered_candidate: Registration | None = None
    metric_descriptions: dict[str, MetricDescription]
    fingerprint: str
    packages: dict[str, str]
