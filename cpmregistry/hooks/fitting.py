"""The steps from which most strategies are built."""

from collections.abc import Iterable

import numpy as np

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.errors import NotEstimable
from cpmregistry.spec.model import INTERCEPT, Covariance, Development, Model
from cpmregistry.stats.estimable import estimable_columns
from cpmregistry.stats.logistic import Fit, fit_intercept, fit_line, fit_logistic


def with_fitted_intercept(model: Model, cohort: Cohort) -> tuple[Model, Fit]:
    """The model with its intercept re-estimated, and the fit of the shift."""
    fit = fit_intercept(cohort.outcome, cohort.linear_predictor(model))
    return model.with_columns({INTERCEPT: model.columns[INTERCEPT] + fit.coefficients[0]}), fit


def recalibrated(model: Model, cohort: Cohort) -> tuple[Model, Fit]:
    """The model after logistic calibration, and the fit of α and β."""
    fit = fit_line(cohort.outcome, cohort.linear_predictor(model))
    return rescaled(model, *fit.coefficients), fit


def rescaled(model: Model, alpha: float, beta: float) -> Model:
    """The model whose log odds are α + β × this one's."""
    if beta <= 0:
        raise NotEstimable(
            f"The calibration slope is {beta:.2f}, which would reverse the model. "
            "Check that the outcome is 1 for the event, and how the inputs are mapped."
        )
    scaled = {column: beta * value for column, value in model.columns.items()}
    return model.with_columns(scaled | {INTERCEPT: alpha + scaled[INTERCEPT]})


def refit(start: Model, cohort: Cohort, terms: Iterable[str] | None = None) -> tuple[Model, Fit]:
    """Estimate the intercept and these terms (by default all). What cannot be estimated stays as in `start`."""
    design, columns = cohort.design(start, terms), start.columns
    coefficients = np.array([columns[column] for column in design.columns])
    is_whole = len(design.columns) == len(columns)
    fit = fit_logistic(
        design,
        cohort.outcome,
        offset=None if is_whole else cohort.linear_predictor(start) - design.times(coefficients),
        start=coefficients,
        free=estimable_columns(design, cohort.outcome),
    )
    # A coefficient that was held has no variance from these data, so there is no whole covariance to give.
    covariance = Covariance.of(fit.columns, fit.covariance) if is_whole and not fit.held else None
    model = start.with_columns(fit.by_column, covariance)
    if is_whole:
        model = model.model_copy(update={"development": Development(patients=cohort.patients, events=cohort.events)})
    return model, fit
