"""Overall measures, and Brier's score with its derivatives (Harrison et al. 2006, Box 1)."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from cpmregistry.hooks import (
    Z_95,
    Estimate,
    Metric,
    NotEstimable,
    Predictions,
    exact_poisson,
    mean_and_se,
    normal_upper_tail,
)


def oe_ratio(predictions: Predictions) -> Estimate:
    observed, expected = float(predictions.outcome.sum()), float(predictions.risks.sum())
    if predictions.certain == len(predictions.risks) and expected < 0.5:
        raise NotEstimable("No events are expected, so there is no ratio.")
    lower, upper = exact_poisson(np.array(observed))
    details = {"observed": observed, "expected": expected}
    if observed:
        spread = math.exp(Z_95 * math.sqrt((1 - observed / len(predictions.outcome)) / observed))
        details |= {"log_lower": observed / expected / spread, "log_upper": observed / expected * spread}
    return Estimate(
        value=observed / expected, lower=float(lower) / expected, upper=float(upper) / expected, details=details
    )


def c_index(predictions: Predictions) -> Estimate:
    return Estimate.wald(*predictions.ranking.c_index(), within=(0, 1))


def shapiro_r(predictions: Predictions) -> Estimate:
    loss = Estimate.wald(*mean_and_se(predictions.log_losses), within=(0, np.inf))
    value, lower, upper = (None if x is None else math.exp(-x) for x in (loss.value, loss.upper, loss.lower))
    return Estimate(value=value, lower=lower, upper=upper)


def brier(predictions: Predictions) -> Estimate:
    return Estimate.wald(*mean_and_se((predictions.outcome - predictions.risks) ** 2), within=(0, 1))


def spiegelhalter_z(predictions: Predictions) -> Estimate:
    risks = predictions.risks
    lean = 1 - 2 * risks
    variance = float((lean * lean) @ (risks * (1 - risks)))
    if variance <= 0:
        raise NotEstimable("Z has no variance when every risk is 0, a half or 1.")
    z = float((predictions.outcome - risks) @ lean) / math.sqrt(variance)
    return Estimate(value=z, p=2 * normal_upper_tail(abs(z)), details={"p_upper": normal_upper_tail(z)})


@dataclass(frozen=True)
class Moments:
    bias: float
    outcome_variance: float
    risk_variance: float
    covariance: float


def moments(predictions: Predictions) -> Moments:
    rate, mean_risk = float(predictions.outcome.mean()), float(predictions.risks.mean())
    deviations, size = predictions.risks - mean_risk, len(predictions.risks)
    covariance = float((predictions.outcome - rate) @ deviations) / size
    return Moments(rate - mean_risk, rate * (1 - rate), float(deviations @ deviations) / size, covariance)


def yates_excess_variance(predictions: Predictions) -> Estimate:
    parts = predictions.shared(moments)
    if parts.outcome_variance == 0 or abs(parts.covariance) < 1e-15:
        raise NotEstimable("The ratio needs both outcomes, and a mean risk that differs between them.")
    minimum = parts.covariance**2 / parts.outcome_variance
    excess = parts.risk_variance - minimum
    return Estimate(value=excess / minimum, details={"minimum": minimum, "excess": excess})


def yates_covariance(predictions: Predictions) -> Estimate:
    parts = predictions.shared(moments)
    return Estimate(value=parts.covariance, details={"ideal": parts.outcome_variance})


def mean_risk(predictions: Predictions) -> Estimate:
    return Estimate(value=predictions.risks.mean(), details={"ideal": predictions.outcome.mean()})


_overall = partial(Metric, group="Overall")
_brier = partial(Metric, group="Brier’s score and derivatives", ideal=0)

METRICS = [
    _overall("mean_risk", "Average predicted risk", mean_risk, "Ideally the observed rate."),
    _overall(
        "oe_ratio",
        "Observed ÷ expected (O/E)",
        oe_ratio,
        "Events observed over the sum of the predicted risks, with an exact Poisson interval.",
        ideal=1,
    ),
    _overall(
        "c_index",
        "c index",
        c_index,
        "The chance that a patient with the outcome was given a higher risk than one without: the area under "
        "the ROC curve. DeLong’s interval.",
        ideal=1,
        better="higher",
    ),
    _overall(
        "shapiro_r",
        "Shapiro’s R",
        shapiro_r,
        "The geometric mean of the probability given to what happened.",
        ideal=1,
        better="higher",
    ),
    _brier(
        "brier",
        "Brier’s score",
        brier,
        "The mean squared difference between outcome and risk.",
        better="lower",
        decimals=4,
    ),
    _brier(
        "spiegelhalter_z",
        "Spiegelhalter’s Z",
        spiegelhalter_z,
        "Brier’s score against its value under perfect calibration. P is two-sided, because over-predicting "
        "a rare outcome makes Z negative.",
        decimals=2,
        skewed=True,
    ),
    _brier(
        "yates_bias",
        "Accuracy of the average prediction",
        lambda predictions: predictions.shared(moments).bias ** 2,
        "The squared difference between the observed rate and the average risk (Yates).",
        better="lower",
        decimals=5,
    ),
    _brier(
        "yates_excess_variance",
        "Excess variance of predictions",
        yates_excess_variance,
        "Needless variance of the risks, over the least that would separate the outcomes as well (Yates).",
        better="lower",
        decimals=2,
    ),
    _brier(
        "yates_covariance",
        "Covariance of outcome and prediction",
        yates_covariance,
        "Ideally the variance of the outcome (Yates).",
        ideal=None,
        better="higher",
        decimals=4,
    ),
]
