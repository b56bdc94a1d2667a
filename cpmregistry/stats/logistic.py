"""The one logistic solver."""

from dataclasses import dataclass

import numpy as np

from cpmregistry.errors import NotEstimable
from cpmregistry.stats.basics import Floats, Mask, require_both_outcomes
from cpmregistry.stats.design import Design
from cpmregistry.stats.estimable import separating_columns
from cpmregistry.words import listed

# Judged on the step in log odds: under separation the deviance settles while the coefficients run away.
# Newton's error squares at each step, so the step after this one would be below 1e-15.
_CONVERGED_STEP = 1e-8
_SUSPECT_AFTER = 25
_MAX_ITERATIONS = 200


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior on all the coefficients."""

    mean: Floats
    precision: Floats


@dataclass(frozen=True)
class Fit:
    columns: tuple[str, ...]
    coefficients: Floats
    covariance: Floats  # zero for a coefficient that was held
    free: Mask
    deviance: float

    @property
    def by_column(self) -> dict[str, float]:
        return dict(zip(self.columns, self.coefficients.tolist(), strict=True))

    @property
    def standard_errors(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def rank(self) -> int:
        return int(self.free.sum())

    @property
    def held(self) -> list[str]:
        return [column for column, free in zip(self.columns, self.free, strict=True) if not free]


def fit_logistic(
    design: Design,
    outcome: Floats,
    *,
    offset: Floats | None = None,
    weights: Floats | None = None,
    prior: Prior | None = None,
    start: Floats | None = None,
    free: Mask | None = None,
) -> Fit:
    """Maximise the likelihood, or the posterior, by Newton's method.

    Coefficients that are not `free` stay at `start`. The outcome may be a fraction.
    """
    if prior is None:
        require_both_outcomes(outcome)
    width = len(design.columns)
    free = np.ones(width, dtype=bool) if free is None else free
    block = np.ix_(free, free)
    belief = prior or Prior(np.zeros(width), np.zeros((width, width)))

    def penalty(at: Floats) -> float:
        return float((at - belief.mean) @ belief.precision @ (at - belief.mean))

    def refuse_if_separated() -> None:
        if prior is None and (columns := separating_columns(design, outcome, free, weights)):
            raise NotEstimable(
                f"The outcome is perfectly separated by {listed(columns, 8)}, so no finite fit exists. "
                "Use more patients or a simpler strategy."
            )

    coefficients = np.zeros(width) if start is None else start.astype(float)
    log_odds = design.times(coefficients) + (0 if offset is None else offset)
    deviance, residuals, variances = _likelihood(outcome, log_odds, weights)
    for iteration in range(_MAX_ITERATIONS):
        if iteration == _SUSPECT_AFTER:
            refuse_if_separated()
        gradient = design.transposed_times(residuals) - belief.precision @ (coefficients - belief.mean)
        inverse = _inverse((design.gram(variances) + belief.precision)[block])
        if inverse is None:
            break
        step = np.zeros(width)
        step[free] = inverse @ gradient[free]
        movement = design.times(step)
        if np.abs(movement).max(initial=0) < _CONVERGED_STEP:
            covariance = np.zeros((width, width))
            covariance[block] = inverse
            return Fit(design.columns, coefficients + step, covariance, free, deviance)
        ceiling = (deviance + penalty(coefficients)) * (1 + 1e-12)
        for _ in range(100):
            deviance, residuals, variances = _likelihood(outcome, log_odds + movement, weights)
            if deviance + penalty(coefficients + step) <= ceiling:
                break
            step, movement = step / 2, movement / 2
        coefficients, log_odds = coefficients + step, log_odds + movement
    refuse_if_separated()
    raise NotEstimable("The logistic fit did not converge: some predictors are constant or nearly the same.")


def fit_intercept(outcome: Floats, log_odds: Floats) -> Fit:
    """The shift in log odds that makes expected events equal observed ones."""
    return fit_logistic(Design(len(outcome)), outcome, offset=log_odds, start=_centring(outcome, log_odds))


def fit_line(outcome: Floats, log_odds: Floats) -> Fit:
    """Cox's regression of the outcome on the predicted log odds: α, then β."""
    require_both_outcomes(outcome)
    if np.ptp(log_odds) < 1e-10:
        raise NotEstimable("Every patient has the same predicted risk, so there is no slope to estimate.")
    design = Design(len(outcome), {"the predicted risk": log_odds})
    return fit_logistic(design, outcome, start=np.append(_centring(outcome, log_odds), 1.0))


def _centring(outcome: Floats, log_odds: Floats) -> Floats:
    """No shift, unless the predictions are so far out that Newton's method would find no curvature."""
    middle = log_odds.mean() if len(outcome) else 0.0
    return np.array([-middle if abs(middle) > 10 else 0.0])


def _likelihood(outcome: Floats, log_odds: Floats, weights: Floats | None) -> tuple[float, Floats, Floats]:
    """Deviance, residuals and variances from one exponential, accurate in both tails."""
    size = np.abs(log_odds)
    odds = np.exp(-size)  # of the less likely outcome
    likelier = 1 / (1 + odds)
    rarer = odds * likelier
    surprise = outcome - (log_odds >= 0)
    residuals = surprise + np.copysign(rarer, log_odds + 0.0)
    losses = np.log1p(odds) - surprise * log_odds
    variances = rarer * likelier
    if weights is not None:
        losses, residuals, variances = losses * weights, residuals * weights, variances * weights
    return 2 * float(losses.sum()), residuals, variances


def _inverse(information: Floats) -> Floats | None:
    scale = np.sqrt(np.diag(information))
    if not (scale > 1e-150).all():
        return None
    try:
        root = np.linalg.inv(np.linalg.cholesky(information / np.outer(scale, scale))) / scale
    except np.linalg.LinAlgError:
        return None
    inverse: Floats = root.T @ root
    return inverse
