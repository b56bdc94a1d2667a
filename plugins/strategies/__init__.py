"""The built-in updating strategies, simplest first."""

from cpmregistry.hooks import Strategy, hookimpl

from .recalibration import InterceptUpdate, LogisticCalibration
from .revision import Refit


@hookimpl
def cpmregistry_strategies() -> list[Strategy]:
    return [InterceptUpdate(), LogisticCalibration(), Refit()]
