"""The steps from which most strategies are built."""

from collections.abc import Iterable

import numpy as np

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.errors import NotEstimable
from cpmregistry.hooks.head_start import Problem, head_start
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


def held_at(model: Model, cohort: Cohort) -> Model:
    """Where a refit leaves what it cannot estimate: the recalibrated model, or 0 if the model predicts nothing here."""
    alpha, beta = fit_line(cohort.outcome, cohort.linear_predictor(model)).coefficients
    if beta > 0:
        return rescaled(model, alpha, beta)
    return with_fitted_intercept(model.with_columns(dict.fromkeys(model.columns, 0.0)), cohort)[0]


def refit(
    start: Model, cohort: Cohort, terms: Iterable[str] | None = None, recalibrate: bool = False
) -> tuple[Model, Fit]:
    """Estimate the intercept and these terms (by default all). What cannot be estimated stays as in `start`.

    With `recalibrate`, it stays as in `start` after logistic calibration.
    """
    given = head_start(start, cohort) if terms is None else None
    if given is None:
        design = cohort.design(start, terms)
        given = Problem(design, design.centre(), cohort.outcome)
    design, is_whole = given.design, len(given.design.columns) == len(start.columns)
    free = estimable_columns(design, given.outcome, gram=given.information)
    if recalibrate and not (is_whole and free.all()):
        start = held_at(start, cohort)
    coefficients = np.array(list(map(start.columns.__getitem__, design.columns)))
    coefficients[0] += given.shifts @ coefficients
    fit = fit_logistic(
        design,
        given.outcome,
        offset=None if is_whole else cohort.linear_predictor(start) - design.times(coefficients),
        weights=given.weights,
        start=coefficients if given.guess is None else np.where(free, given.guess, coefficients),
        free=free,
        information=given.information,
    ).uncentred(given.shifts)
    # A coefficient that was held has no variance from these data, so there is no whole covariance to give.
    wanted = is_whole and not fit.held and cohort.drawn_from is None
    covariance = Covariance.of(fit.columns, fit.covariance) if wanted else None
    model = start.with_columns(fit.by_column, covariance)
    if is_whole:
        model = model.model_copy(update={"development": Development(patients=cohort.patients, events=cohort.events)})
    return model, fit
