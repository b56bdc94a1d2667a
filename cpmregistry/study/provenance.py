"""Where a result or a version came from."""

from functools import cache
from importlib.metadata import version
from platform import python_version

from cpmregistry.records import Record

_PACKAGES = ("cpmregistry", "numpy", "scipy", "pandas", "pyarrow", "statsmodels", "pydantic", "pluggy")


@cache
def package_versions() -> dict[str, str]:
    return {"python": python_version()} | {package: version(package) for package in _PACKAGES}


class Registration(Record):
    """Where a model stands in the registry."""

    name: str
    version: int
    sha256: str
    status: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"
