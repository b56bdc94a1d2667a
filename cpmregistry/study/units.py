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


def audit_units(
    cohort: Cohort, predictions: Predictions, policy: UnitPolicy, account: Account
) -> tuple[tuple[Unit, ...], Dispersion]:
    if cohort.units is None:
        raise CpmError("Name the column that holds each patient's unit.")
    names = [*cohort.units.levels, NO_UNIT]
    codes = np.where(cohort.units.codes < 0, len(names) - 1, cohort.units.codes).astype(np.intp)
    present = np.flatnonzero(np.bincount(codes))

    def totals(per_patient: Floats | None) -> Floats:
        return np.bincount(codes, per_patient)[present].astype(float)

    risks = predictions.risks
    patients, observed, expected = totals(None), totals(cohort.outcome), totals(risks)
    try:
        centred = totals(expit(predictions.log_odds + predictions.intercept_fit.coefficients[0]))
    except NotEstimable:
        centred = np.full(len(present), np.nan)
    has_ratio = expected > 2 * RISK_LIMIT * patients
    reference = centred if policy.centre else expected
    reasons = {
        "No events are expected, so there is no ratio.": ~has_ratio,
        "No unit was recorded, so these patients count in the totals only.": present == len(names) - 1,
        f"Fewer than {policy.minimum_patients:,} patients.": patients < policy.minimum_patients,
        "Every patient in the audit had the same outcome.": np.isnan(reference),
    }
    judged = ~np.any(list(reasons.values()), axis=0)

    funnel = fit_funnel(observed[judged], reference[judged], policy.limits)
    verdicts = zip(
        *(_judgements(limits, observed[judged], reference[judged]) for limits in (funnel, Funnel())), strict=True
    )
    if policy.interval == "normal":
        lower, upper = intervals.normal(observed, totals(risks * (1 - risks)))
    else:
        lower, upper = (intervals.byar if policy.interval == "byar" else intervals.exact_poisson)(observed)

    def ratio(count: float, denominators: Floats, i: int) -> float | None:
        return count / denominators[i] if has_ratio[i] and denominators[i] > 0 else None

    units, losses = [], {loss.unit: loss for loss in account.incomplete_by_unit}
    for i, code in enumerate(present):
        (flag, limits), (flag_poisson, limits_poisson) = next(verdicts) if judged[i] else (("none", None),) * 2
        units.append(
            Unit(
                unit=names[code],
                patients=int(patients[i]),
                observed=int(observed[i]),
                expected=expected[i],
                oe=ratio(observed[i], expected, i),
                lower=ratio(lower[i], expected, i),
                upper=ratio(upper[i], expected, i),
                expected_centred=None if np.isnan(centred[i]) else centred[i],
                oe_centred=ratio(observed[i], centred, i),
                flag=flag,
                flag_poisson=flag_poisson,
                incomplete=lost.patients if (lost := losses.get(names[code])) else 0,
                incomplete_events=lost.events if lost else 0,
                limits=limits,
                limits_poisson=limits_poisson,
                note=next((reason for reason, applies in reasons.items() if applies[i]), None),
            )
        )
    dispersion = Dispersion(
        policy=policy, method=funnel.method, judged=int(judged.sum()), phi=funnel.phi, tau2=funnel.tau2
    )
    return tuple(units), dispersion


def _judgements(funnel: Funnel, observed: Floats, expected: Floats) -> list[tuple[Flag, Limits]]:
    low_alert, alert = funnel.outside(observed, expected, ALERT_TAIL)
    low_alarm, alarm = funnel.outside(observed, expected, ALARM_TAIL)
    flags = np.select([alarm, alert, low_alarm, low_alert], ["alarm", "alert", "low-alarm", "low-alert"], "none")
    lines = np.array([*funnel.limits(expected, ALERT_TAIL), *funnel.limits(expected, ALARM_TAIL)]).T.tolist()
    limits = (Limits(**dict(zip(Limits.model_fields, line, strict=True))) for line in lines)
    return list(zip(flags.tolist(), limits, strict=True))
