"""Cox's calibration regression: jointly, as Harrison et al. fit it, and in two steps, as Su et al. do."""

from functools import partial

import numpy as np

from cpmregistry.hooks import Design, Estimate, Fit, Metric, Predictions, fit_logistic


def _coefficient(fit: Fit, position: int) -> Estimate:
    return Estimate.wald(fit.coefficients[position], fit.standard_errors[position])


def _deviance_as_given(predictions: Predictions) -> float:
    return 2 * float(predictions.log_losses.sum())


def slope_at_fixed_intercept(predictions: Predictions) -> Estimate:
    fit = fit_logistic(
        Design(len(predictions.outcome), {"the predicted risk": predictions.log_odds}),
        predictions.outcome,
        start=np.append(predictions.intercept_fit.coefficients, 1.0),
        free=np.array([False, True]),
    )
    return _coefficient(fit, 1)


_joint = partial(Metric, group="Cox’s calibration regression", ideal=0)
_test = partial(_joint, better="lower", decimals=1, skewed=True)
_two_step = partial(Metric, group="Cox’s regression in two steps")

METRICS = [
    _joint(
        "cox_alpha",
        "Intercept α",
        lambda p: _coefficient(p.line_fit, 0),
        "From true log odds = α + β × predicted log odds, with both fitted together. It is the error at a "
        "predicted risk of 50%, so it differs from calibration-in-the-large unless β is 1.",
    ),
    _joint(
        "cox_beta",
        "Slope β",
        lambda p: _coefficient(p.line_fit, 1),
        "Below 1, the predicted risks are too extreme; above 1, they vary too little.",
        ideal=1,
    ),
    _test(
        "cox_test_both",
        "Test of α = 0 and β = 1",
        lambda p: Estimate.chi_squared(_deviance_as_given(p) - p.line_fit.deviance, 2),
        "Likelihood-ratio χ². It is the sum of the two tests that follow.",
    ),
    _test(
        "cox_test_alpha",
        "Test of α = 0, given β = 1",
        lambda p: Estimate.chi_squared(_deviance_as_given(p) - p.intercept_fit.deviance, 1),
    ),
    _test(
        "cox_test_beta",
        "Test of β = 1, given α",
        lambda p: Estimate.chi_squared(p.intercept_fit.deviance - p.line_fit.deviance, 1),
    ),
    _two_step(
        "calibration_in_the_large",
        "Calibration-in-the-large",
        lambda p: _coefficient(p.intercept_fit, 0),
        "The intercept with the slope fixed at 1: the shift in log odds that makes expected equal observed.",
        ideal=0,
    ),
    _two_step(
        "slope_at_fixed_intercept",
        "Slope at that fixed intercept",
        slope_at_fixed_intercept,
        "Su’s second step. It is pulled towards 1 and its interval is too narrow, so no decision rests on it.",
        resampled=False,
        ideal=1,
    ),
]
