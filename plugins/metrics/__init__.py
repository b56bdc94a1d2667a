"""The built-in measures, in the order of Harrison's Table 3."""

from cpmregistry.hooks import Metric, hookimpl

from . import accuracy, calibration, cox


@hookimpl
def cpmregistry_metrics() -> list[Metric]:
    return [*accuracy.METRICS, *calibration.GROUPED, *cox.METRICS, *calibration.SMOOTHED]
