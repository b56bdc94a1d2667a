"""VLAD and CUSUM charts. They are computed patient by patient, and kept in steps so that they stay aggregates."""

from collections.abc import Sequence

import numpy as np

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.hooks import Predictions
from cpmregistry.records import Record
from cpmregistry.spec.values import calendar_date
from cpmregistry.stats.basics import expit
from cpmregistry.stats.monitoring import cusum, cusum_weights, limit_for_run_length, vlad
from cpmregistry.study.plan import UnitPolicy
from cpmregistry.study.units import Unit

SMALLEST_STEP = 10
_MOST_STEPS = 80


class Cusum(Record):
    odds_ratio: float
    limit: float
    peaks: tuple[float, ...]  # the highest value in each step; above the limit is a signal
    signals: int


class UnitChart(Record):
    unit: str
    patients: tuple[int, ...]  # so far, at the end of each step
    first_month: str
    last_month: str
    vlad: tuple[float, ...]
    worse: Cusum
    better: Cusum


def chart_units(
    cohort: Cohort, predictions: Predictions, units: Sequence[Unit], policy: UnitPolicy
) -> tuple[UnitChart, ...]:
    wanted = {
        u.unit
        for u in units
        if u.limits and (policy.charts == "all" or (policy.charts == "flagged" and u.flag != "none"))
    }
    if not wanted or cohort.dates is None or cohort.units is None:
        return ()
    shift = predictions.intercept_fit.coefficients[0] if policy.centre else 0.0
    risks, dates = expit(predictions.log_odds + shift), cohort.dates
    limits = {
        ratio: limit_for_run_length(risks, ratio, policy.run_length)
        for ratio in (policy.odds_ratio, 1 / policy.odds_ratio)
    }
    charts = []
    for name, members in zip(cohort.units.levels, cohort.units.members(), strict=True):
        rows = members[~np.isnan(dates[members])] if name in wanted else members[:0]
        if len(rows) < SMALLEST_STEP:
            continue
        rows = rows[np.argsort(dates[rows], kind="stable")]
        step = max(SMALLEST_STEP, -(-len(rows) // _MOST_STEPS))
        starts = np.arange(len(rows) // step) * step  # the remainder joins the last step
        ends = np.append(starts[1:], len(rows))
        both = []
        for ratio, limit in limits.items():
            path, signals = cusum(cusum_weights(cohort.outcome[rows], risks[rows], ratio), limit)
            # Rounded, so that a peak which one patient made does not give away that patient's risk.
            peaks = np.maximum.reduceat(path, starts)
            peaks = np.where(peaks > limit, np.ceil(10 * peaks), np.floor(10 * peaks)) / 10
            both.append(Cusum(odds_ratio=ratio, limit=limit, peaks=peaks.tolist(), signals=int(signals.sum())))
        first, last = (f"{calendar_date(dates[row]):%Y-%m}" for row in rows[[0, -1]])
        running = vlad(cohort.outcome[rows], risks[rows])[ends - 1]
        charts.append(
            UnitChart(
                unit=name,
                patients=ends.tolist(),
                first_month=first,
                last_month=last,
                vlad=running.tolist(),
                worse=both[0],
                better=both[1],
            )
        )
    return tuple(charts)
