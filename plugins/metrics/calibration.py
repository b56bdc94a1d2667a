"""Calibration by groups of risk, and along the smoothed curve."""

from functools import partial

import numpy as np

from cpmregistry.hooks import Estimate, Floats, Groups, Metric, Predictions

GROUPS = 20


def hosmer_lemeshow(groups: Groups, fitted_here: bool) -> Estimate:
    risk = np.clip(groups.expected / groups.patients, 1e-12, 1 - 1e-12)
    statistic = float(np.sum((groups.observed - groups.expected) ** 2 / (groups.patients * risk * (1 - risk))))
    df = len(risk) - 2 * fitted_here
    if df < 1:
        return Estimate(value=statistic, note="There are too few groups for a test.")
    small = int((groups.expected < 5).sum())
    note = f"P is approximate: {small} of {len(risk)} groups expect fewer than 5 events." if small else None
    return Estimate.chi_squared(statistic, df, note)


def hosmer_lemeshow_c(predictions: Predictions) -> Estimate:
    return hosmer_lemeshow(predictions.ranking.equal_sized_groups(GROUPS), predictions.fitted_here)


def hosmer_lemeshow_h(predictions: Predictions) -> Estimate:
    return hosmer_lemeshow(predictions.ranking.equally_spaced_groups(GROUPS), predictions.fitted_here)


def calibration_errors(predictions: Predictions) -> Floats:
    """Each patient's distance from the smoothed curve."""
    ranking = predictions.ranking
    return np.repeat(np.abs(predictions.smoothed - ranking.risks), ranking.patients.astype(int))


def error_quantile(share: float, predictions: Predictions) -> float:
    return float(np.quantile(predictions.shared(calibration_errors), share))


_grouped = partial(Metric, group="Hosmer–Lemeshow goodness of fit", ideal=0, better="lower", decimals=1, skewed=True)
_smoothed = partial(
    Metric, group="Distance from the smoothed curve", ideal=0, better="lower", decimals=4, resampled=False
)

GROUPED = [
    _grouped(
        "hosmer_lemeshow_c",
        "20 equal-sized groups (C)",
        hosmer_lemeshow_c,
        "χ² between observed and expected events, in groups cut at quantiles of risk. Ties stay together.",
    ),
    _grouped(
        "hosmer_lemeshow_h",
        "20 equally spaced cut-points (H)",
        hosmer_lemeshow_h,
        "The same χ², in groups cut at every 5% of risk. Empty groups are dropped.",
    ),
]
SMOOTHED = [
    _smoothed(
        "ici",
        "Mean distance (ICI)",
        lambda predictions: float(predictions.shared(calibration_errors).mean()),
        "The integrated calibration index: the mean gap between predicted risk and the lowess curve.",
    ),
    _smoothed("e50", "Median distance (E50)", partial(error_quantile, 0.5)),
    _smoothed("e90", "90th percentile (E90)", partial(error_quantile, 0.9)),
    _smoothed("emax", "Largest distance (Emax)", partial(error_quantile, 1.0)),
]
