"""Observed and expected events by unit, and which units stand out."""

from typing import Literal

import numpy as np

from cpmregistry.cohort.account import Account
from cpmregistry.cohort.cohort import Cohort
from cpmregistry.errors import CpmError, NotEstimable
from cpmregistry.hooks import Predictions
from cpmregistry.records import Record
from cpmregistry.spec.evaluation import RISK_LIMIT
from cpmregistry.stats import intervals
from cpmregistry.stats.basics import Floats, expit
from cpmregistry.stats.funnel import ALARM_TAIL, ALERT_TAIL, Funnel, Method, fit_funnel
from cpmregistry.study.plan import UnitPolicy

Flag = Literal["alarm", "alert", "none", "low-alert", "low-alarm"]
NO_UNIT = "(no unit)"


class Limits(Record):
    lower_95: float
    upper_95: float
    lower_99_8: float
    upper_99_8: float


class Unit(Record):
    unit: str
    patients: int
    observed: int
    expected: float
    oe: float | None
    lower: float | None
    upper: float | None
    expected_centred: float | None
    oe_centred: float | None
    flag: Flag = "none"
    flag_poisson: Flag = "none"  # without the allowance for over-dispersion
    incomplete: int = 0  # its rows that were left out for missing or invalid data
    incomplete_events: int = 0
    limits: Limits | None = None  # None for a unit that is not judged
    limits_poisson: Limits | None = None
    note: str | None = None


class Dispersion(Record):
    policy: UnitPolicy
    method: Method  # as applied
    judged: int
    phi: float | None = None
    tau2: float | None = None

    @property
    def funnel(self) -> Funnel:
        return Funnel(self.method, self.phi, self.tau2)


class UnitAudit(Record):
    patients: int
    events: int
    units: tuple[Unit, ...]
    dispersion: Dispersion
    warnings: tuple[str, ...]
    cohort: Account


class UnitTotals:
    """Each unit's sums, and the funnel that judges them."""

    def __init__(self, cohort: Cohort, predictions: Predictions, policy: UnitPolicy) -> None:
        if cohort.units is None:
            raise CpmError("Name the column that holds each patient's unit.")
        names = [*cohort.units.levels, NO_UNIT]
        self.codes = np.where(cohort.units.codes < 0, len(names) - 1, cohort.units.codes).astype(np.intp)
        self.present = np.flatnonzero(np.bincount(self.codes))
        self.names = [names[code] for code in self.present]
        self.patients, self.observed, self.expected = self.of(None), self.of(cohort.outcome), self.of(predictions.risks)
        try:
            self.centred = self.of(expit(predictions.log_odds + predictions.intercept_fit.coefficients[0]))
        except NotEstimable:
            self.centred = np.full(len(self.present), np.nan)
        self.has_ratio = self.expected > 2 * RISK_LIMIT * self.patients
        self.reference = self.centred if policy.centre else self.expected
        self.reasons = {
            "No events are expected, so there is no ratio.": ~self.has_ratio,
            "No unit was recorded, so these patients count in the totals only.": self.present == len(names) - 1,
            f"Fewer than {policy.minimum_patients:,} patients.": self.patients < policy.minimum_patients,
            "Every patient in the audit had the same outcome.": np.isnan(self.reference),
        }
        self.judged = ~np.any(list(self.reasons.values()), axis=0)
        self.funnel = fit_funnel(self.observed[self.judged], self.reference[self.judged], policy.limits)

    def of(self, per_patient: Floats | None) -> Floats:
        return np.bincount(self.codes, per_patient)[self.present].astype(float)

    def flags(self, funnel: Funnel) -> list[Flag]:
        counts, flags = (
            (self.observed[self.judged], self.reference[self.judged]),
            np.full(len(self.names), "none", "U9"),
        )
        (low_alert, alert), (low_alarm, alarm) = (funnel.outside(*counts, tail) for tail in (ALERT_TAIL, ALARM_TAIL))
        flags[self.judged] = np.select(
            [alarm, alert, low_alarm, low_alert], ["alarm", "alert", "low-alarm", "low-alert"], "none"
        )
        return flags.tolist()

    def limits(self, funnel: Funnel) -> list[Limits | None]:
        expected = self.reference[self.judged]
        lines = iter(np.array([*funnel.limits(expected, ALERT_TAIL), *funnel.limits(expected, ALARM_TAIL)]).T.tolist())
        keys = list(Limits.model_fields)
        return [Limits(**dict(zip(keys, next(lines), strict=True))) if judged else None for judged in self.judged]


def audit_units(
    cohort: Cohort, predictions: Predictions, policy: UnitPolicy, account: Account
) -> tuple[tuple[Unit, ...], Dispersion]:
    totals = UnitTotals(cohort, predictions, policy)
    observed, expected, centred, funnel = totals.observed, totals.expected, totals.centred, totals.funnel
    flags, flags_poisson = totals.flags(funnel), totals.flags(Funnel())
    limits, limits_poisson = totals.limits(funnel), totals.limits(Funnel())
    if policy.interval == "normal":
        lower, upper = intervals.normal(observed, totals.of(predictions.risks * (1 - predictions.risks)))
    else:
        lower, upper = (intervals.byar if policy.interval == "byar" else intervals.exact_poisson)(observed)

    def ratio(count: float, denominators: Floats, i: int) -> float | None:
        return count / denominators[i] if totals.has_ratio[i] and denominators[i] > 0 else None

    units, losses = [], {loss.unit: loss for loss in account.incomplete_by_unit}
    for i, name in enumerate(totals.names):
        units.append(
            Unit(
                unit=name,
                patients=int(totals.patients[i]),
                observed=int(observed[i]),
                expected=expected[i],
                oe=ratio(observed[i], expected, i),
                lower=ratio(lower[i], expected, i),
                upper=ratio(upper[i], expected, i),
                expected_centred=None if np.isnan(centred[i]) else centred[i],
                oe_centred=ratio(observed[i], centred, i),
                flag=flags[i],
                flag_poisson=flags_poisson[i],
                incomplete=lost.patients if (lost := losses.get(name)) else 0,
                incomplete_events=lost.events if lost else 0,
                limits=limits[i],
                limits_poisson=limits_poisson[i],
                note=next((reason for reason, applies in totals.reasons.items() if applies[i]), None),
            )
        )
    dispersion = Dispersion(
        policy=policy, method=funnel.method, judged=int(totals.judged.sum()), phi=funnel.phi, tau2=funnel.tau2
    )
    return tuple(units), dispersion
