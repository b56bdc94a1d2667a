"""Types and distributions shared by the statistics."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from scipy import special

from cpmregistry.errors import NotEstimable

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

Z_95 = NormalDist().inv_cdf(0.975)
# The log odds of a risk of 1 - 1e-12, beyond which risks are treated as certain.
EXTREME_LOG_ODDS = 27.631


def expit(log_odds: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def log_losses(outcome: Floats, log_odds: Floats) -> Floats:
    """Minus the log of the probability given to what happened, for each patient."""
    losses = np.abs(log_odds, dtype=float)
    np.log1p(np.exp(np.negative(losses, out=losses), out=losses), out=losses)
    losses += ((log_odds > 0) - outcome) * log_odds
    return losses


def deviance(outcome: Floats, log_odds: Floats) -> float:
    return 2 * float(log_losses(outcome, log_odds).sum())


def chi_squared_p(statistic: float, df: int) -> float:
    return float(special.chdtrc(df, max(statistic, 0))) if df > 0 else 1.0


def normal_upper_tail(z: float) -> float:
    return float(special.ndtr(-z))


def mean_and_se(values: Floats) -> tuple[float, float | None]:
    deviations = values - (mean := float(values.mean()))
    return mean, float(np.sqrt(deviations @ deviations / (len(values) - 1) / len(values))) if len(values) > 1 else None


def require_both_outcomes(outcome: Floats) -> None:
    events = outcome.sum()
    if events in (0, len(outcome)):
        raise NotEstimable(f"{'No' if events == 0 else 'Every'} patient had the outcome, and both kinds are needed.")
