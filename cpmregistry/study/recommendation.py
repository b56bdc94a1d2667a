"""Keep, update or wait. With enough patients every test is significant, so size and uncertainty count together."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from cpmregistry.hooks import Estimate, Plugins, Predictions
from cpmregistry.records import Record
from cpmregistry.study.comparison import Trial
from cpmregistry.study.plan import Criteria

Verdict = Literal["met", "failed", "unclear"]


class Check(Record):
    criterion: Literal["level", "recent", "spread", "weights"]
    estimate: Estimate
    lowest: float | None
    highest: float
    verdict: Verdict
    patients_needed: int | None = None


class Recommendation(Record):
    action: Literal["keep", "update", "more-data"]
    strategy: str | None
    basis: Literal["criteria-met", "imprecise", "no-update-helps", "recovered", "best", "simplest-near-best"]
    trial: int | None = None  # the position of the chosen strategy in the comparison
    patients_needed: int | None = None
    checks: tuple[Check, ...]

    @property
    def fit_for_use(self) -> Verdict:
        verdicts = {check.verdict for check in self.checks}
        return "failed" if "failed" in verdicts else "unclear" if "unclear" in verdicts else "met"


def calibration_checks(
    metrics: Mapping[str, Estimate], patients: int, recent_ratio: Estimate | None, criteria: Criteria
) -> list[Check]:
    checks = [
        level_check(metrics["oe_ratio"], patients, criteria),
        _spread_check(metrics["cox_beta"], patients, criteria),
    ]
    # A drift can cancel out over the whole period. The latest third can fail the model, but need not prove it fit.
    if recent_ratio and (recent := level_check(recent_ratio, patients, criteria)).verdict != "unclear":
        checks.insert(1, recent.model_copy(update={"criterion": "recent"}))
    return checks


def calibration_fails(predictions: Predictions, criteria: Criteria, plugins: Plugins) -> bool:
    ratio, slope = (plugins.metrics[name].estimate(predictions) for name in ("oe_ratio", "cox_beta"))
    checks = (level_check(ratio, 1, criteria), _spread_check(slope, 1, criteria))
    return any(check.verdict == "failed" for check in checks)


def _spread_check(slope: Estimate, patients: int, criteria: Criteria) -> Check:
    return _check("spread", slope, (1 - criteria.slope_tolerance, 1 + criteria.slope_tolerance), patients, lambda x: x)


def level_check(ratio: Estimate, patients: int, criteria: Criteria) -> Check:
    highest = 1 + criteria.oe_tolerance
    return _check("level", ratio, (1 / highest, highest), patients, lambda x: math.log(max(x, 1e-300)))


def recommend(checks: Sequence[Check], in_use: Trial, trials: Sequence[Trial], criteria: Criteria) -> Recommendation:
    scale = in_use.log_loss or 1.0
    scored = [trial for trial in trials if trial.gain and trial.gain.lower is not None]
    best = min(scored, key=lambda trial: trial.log_loss or 0, default=None)
    if best and best.gain:
        gain = _gain_check(best.gain, scale, criteria)
        checks = [*checks, gain] if gain.verdict != "unclear" else checks  # it too can only fail the model
    verdicts = {check.verdict for check in checks}
    found = {"checks": tuple(checks), "strategy": None}
    if "failed" not in verdicts:
        if "unclear" not in verdicts:
            return Recommendation(action="keep", basis="criteria-met", **found)
        needed = max((check.patients_needed for check in checks if check.patients_needed), default=None)
        return Recommendation(action="more-data", basis="imprecise", patients_needed=needed, **found)

    negligible = criteria.negligible_gain * scale
    if not scored:
        return Recommendation(action="more-data", basis="no-update-helps", **found)
    fits_now = any(check.criterion == "recent" and check.verdict == "met" for check in checks)
    if fits_now and all(_clearly_below(trial.gain, -negligible) for trial in scored):
        return Recommendation(action="keep", basis="recovered", **found)
    adequate = [trial for trial in scored if not clearly_above(trial.behind_best, negligible)]
    choice = min(adequate, key=lambda trial: trial.parameters)
    tied_for_best = choice.behind_best is not None and abs(choice.behind_best.value or 0) < 1e-12
    return Recommendation(
        action="update",
        strategy=choice.strategy,
        basis="best" if tied_for_best else "simplest-near-best",
        trial=next(position for position, trial in enumerate(trials) if trial is choice),
        checks=tuple(checks),
    )


def _check(
    criterion: Literal["level", "recent", "spread"],
    estimate: Estimate,
    limits: tuple[float, float],
    patients: int,
    scale: Callable[[float], float],
) -> Check:
    """Failed: outside the limits, and clearly not 1. Met: inside, with an interval no wider than the limits."""
    verdict: Verdict = "unclear"
    needed = None
    if estimate.value is not None and estimate.lower is not None and estimate.upper is not None:
        width = (scale(estimate.upper) - scale(estimate.lower)) / (scale(limits[1]) - scale(limits[0]))
        inside = limits[0] <= estimate.value <= limits[1]
        if not inside and not estimate.lower <= 1 <= estimate.upper:
            verdict = "failed"
        elif inside and width <= 1:
            verdict = "met"
        else:
            needed = _rounded_up(patients * max(width, 1.05) ** 2)
    return Check(
        criterion=criterion,
        estimate=estimate,
        lowest=limits[0],
        highest=limits[1],
        verdict=verdict,
        patients_needed=needed,
    )


def _gain_check(gain: Estimate, scale: float, criteria: Criteria) -> Check:
    """Catches wrong weights, which can leave the level and the spread looking right."""
    share = Estimate.wald((gain.value or 0) / scale, (gain.se or 0) / scale)
    verdict: Verdict = "met" if (share.upper or 0) <= criteria.material_gain else "unclear"
    verdict = "failed" if clearly_above(share, criteria.material_gain) else verdict
    return Check(criterion="weights", estimate=share, lowest=None, highest=criteria.material_gain, verdict=verdict)


def clearly_above(estimate: Estimate | None, size: float) -> bool:
    return estimate is not None and (estimate.lower or 0) > 0 and (estimate.value or 0) > max(size, 1e-12)


def _clearly_below(estimate: Estimate | None, size: float) -> bool:
    return estimate is not None and (estimate.upper or 0) < 0 and (estimate.value or 0) < min(size, -1e-12)


def _rounded_up(number: float) -> int:
    step = 10 ** max(math.floor(math.log10(number)) - 1, 0)
    return int(math.ceil(number / step) * step)
