"""Combining the predictions of models that need not share their terms (Debray et al. 2014)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from cpmregistry.hooks import (
    Cohort,
    Design,
    Fit,
    Floats,
    Model,
    NotEstimable,
    Options,
    Strategy,
    Table,
    Update,
    expit,
    fit_logistic,
    independent_columns,
    listed,
    merged,
    recalibrated,
    with_fitted_intercept,
)

Scale = Literal["linear", "fractional"]


def normalised(logs: Floats) -> Floats:
    """Log probabilities that sum to 1."""
    return logs - np.logaddexp.reduce(logs)


def nearest_to_average(
    start: Model, cohort: Cohort, log_odds: Floats, log_weights: Floats, scale: Scale
) -> tuple[Model, list[str]]:
    """The equation closest to a weighted average of risks, and the columns that had to stay as in `start`."""
    # In logs throughout, so that an average within 1e-16 of 0 or 1 keeps its log odds.
    sides = (np.logaddexp.reduce(log_weights[:, None] - np.logaddexp(0, sign * log_odds)) for sign in (-1, 1))
    target, design = np.subtract(*sides), cohort.design(start)
    gram = design.gram(np.ones(design.size))
    free = independent_columns(gram, np.ones(len(gram), dtype=bool))
    values = start.columns
    coefficients = np.array([values[column] for column in design.columns])
    if scale == "fractional":
        coefficients = fit_logistic(design, expit(target), start=coefficients, free=free).coefficients
    else:
        moments = design.transposed_times(target - design.times(coefficients))
        coefficients[free] += np.linalg.solve(gram[np.ix_(free, free)], moments[free])
    held = [column for column, is_free in zip(design.columns, free, strict=True) if not is_free]
    return start.with_columns(dict(zip(design.columns, coefficients, strict=True))), held


def weights_in_words(names: Sequence[str], weights: Floats) -> str:
    return listed(f"{weight:.3f} for {name}" for name, weight in zip(names, weights, strict=True))


class AverageOptions(Options):
    weights: Literal["bic", "equal"] = Field("bic", description="BIC weights tend to pick a single model.")
    update: Literal["intercept", "logistic"] = Field("intercept", description="How each model is updated first.")
    scale: Scale = Field("linear", description="Fit the average by least squares on its log odds, or as a fraction.")


class Average(Strategy):
    name = "average"
    label = "Model averaging"
    description = "Updates each model, averages their risks, and finds one equation that gives that average."
    options = AverageOptions
    needs = ("equation", "both outcomes", "several models")
    combines = True

    def fit(self, models: Sequence[Model], cohort: Cohort, options: AverageOptions) -> Update:
        first_step = with_fitted_intercept if options.update == "intercept" else recalibrated
        updated, fits = zip(*(first_step(model, cohort) for model in models), strict=True)
        bic = np.array([fit.deviance + fit.rank * np.log(cohort.patients) for fit in fits])
        log_weights = normalised(-bic / 2 if options.weights == "bic" else np.zeros(len(models)))
        weights, names = np.exp(log_weights), [model.heading for model in models]
        log_odds = np.array([cohort.linear_predictor(model) for model in updated])
        model, held = nearest_to_average(merged(updated, weights), cohort, log_odds, log_weights, options.scale)
        table = Table(
            title="Weights", header=("Model", "BIC", "Weight"), rows=tuple(zip(names, bic, weights, strict=True))
        )
        parameters = sum(fit.rank for fit in fits) + len(models) - 1
        return Update(model, f"The weights are {weights_in_words(names, weights)}.", parameters, held, [table])


class StackOptions(Options):
    non_negative: bool = Field(True, description="Similar models otherwise get unstable weights of opposite sign.")


class Stack(Strategy):
    name = "stack"
    label = "Stacked regression"
    description = "Combines the models, giving each the weight that best predicts these patients."
    options = StackOptions
    needs = ("equation", "both outcomes", "several models")
    combines = True

    def fit(self, models: Sequence[Model], cohort: Cohort, options: StackOptions) -> Update:
        columns = {f"{i}. {model.name}": cohort.linear_predictor(model) for i, model in enumerate(models, start=1)}
        design = Design(cohort.patients, columns)
        usable = independent_columns(design.gram(np.ones(design.size)), np.ones(len(design.columns), dtype=bool))
        if options.non_negative:
            fit = _non_negative_fit(design, cohort.outcome, usable)
        else:
            fit = fit_logistic(design, cohort.outcome, free=usable)
        intercept, weights, names = fit.coefficients[0], fit.coefficients[1:], [model.heading for model in models]
        if not (weights > 0).any():
            raise NotEstimable("No model has a positive weight: higher risks do not go with more events.")
        # A model with no weight is dropped, so that its inputs need not be collected.
        model = merged(
            [model for model, weight in zip(models, weights, strict=True) if weight], weights[weights != 0], intercept
        )
        rows = (("intercept", intercept), *zip(names, weights, strict=True))
        table = Table(title="Weights", header=("Model", "Weight"), rows=rows)
        return Update(model, f"The weights are {weights_in_words(names, weights)}.", fit.rank, tables=[table])


def _non_negative_fit(design: Design, outcome: Floats, usable: np.ndarray) -> Fit:
    """Lawson and Hanson's active set: free the most promising weight, and fix at 0 any that then crosses it."""
    free = np.arange(len(usable)) == 0
    fit = fit_logistic(design, outcome, free=free)
    for _ in range(10 * len(free)):
        gradient = design.transposed_times(outcome - expit(design.times(fit.coefficients))) * (usable & ~fit.free)
        if gradient.max() < 1e-7:
            return fit
        free, feasible = fit.free | (gradient == gradient.max()), fit.coefficients
        while True:
            fit = fit_logistic(design, outcome, start=feasible * free, free=free)
            crossed = 1 + np.flatnonzero(fit.coefficients[1:] < 0)
            if not len(crossed):
                break
            shares = feasible[crossed] / (feasible[crossed] - fit.coefficients[crossed])
            feasible = feasible + shares.min() * (fit.coefficients - feasible)
            free = free & (np.arange(len(free)) != crossed[shares.argmin()])
    raise NotEstimable("The stacking weights did not settle.")


STRATEGIES = [Average(), Stack()]
