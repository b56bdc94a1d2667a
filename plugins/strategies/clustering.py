"""Updates that allow for patients being grouped in units. No unit's own effect enters the model."""

import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cpmregistry.hooks import (
    Cohort,
    Covariance,
    Design,
    Factor,
    Fit,
    Model,
    NotEstimable,
    Options,
    Strategy,
    Table,
    Update,
    estimable_columns,
    fit_logistic,
    fit_random_intercept,
    listed,
    recalibrated,
    refit,
    rescaled,
    with_fitted_intercept,
)

from .aggregation import pool_separately

_FEW_UNITS = 30


_INTERCEPT = "That of the average unit (mean), or the one that makes expected equal observed (refit)."


class StratifiedOptions(Options):
    # The mean is too high where small units have no events and are left out.
    intercept: Literal["mean", "refit"] = Field("refit", description=_INTERCEPT)


class RandomOptions(Options):
    intercept: Literal["mean", "refit"] = Field("mean", description=_INTERCEPT)
    on: Literal["terms", "risk"] = Field("terms", description="Refit every term, or recalibrate the predicted risk.")


class GeeOptions(Options):
    correlation: Literal["exchangeable", "independence"] = Field("exchangeable", description="Within a unit.")
    small_sample: bool = Field(False, description="Multiply the variance by G / (G − 1) for G units.")


def _in_units(cohort: Cohort, wanted: NDArray[np.bool_] | None = None) -> tuple[Cohort, NDArray[np.intp], list[str]]:
    """The patients of the wanted units, their units numbered from 0, and those units' names."""
    assert cohort.units
    rows = cohort.units.lookup(np.ones(len(cohort.units.levels), bool) if wanted is None else wanted, False)
    present, codes = np.unique(cohort.units.codes[rows], return_inverse=True)
    if len(present) < 2:
        raise NotEstimable("At least two units, with both outcomes, are needed.")
    return cohort.take(rows), codes, [cohort.units.levels[code] for code in present]


def _finished(model: Model, cohort: Cohort, options: StratifiedOptions | RandomOptions) -> Model:
    return with_fitted_intercept(model, cohort)[0] if options.intercept == "refit" else model


def _estimates(fit: Fit, columns: Sequence[str]) -> Table:
    rows = zip(fit.columns, fit.coefficients, fit.standard_errors, strict=True)
    return Table(
        title="Estimates", header=("Term", "Coefficient", "SE"), rows=tuple(r for r in rows if r[0] in columns)
    )


def _used(cohort: Cohort, intercept: str = "mean") -> NDArray[np.bool_] | None:
    return cohort.units.codes >= 0 if cohort.units and intercept == "mean" else None


def _without_unit(cohort: Cohort) -> str:
    count = int((cohort.units.codes < 0).sum()) if cohort.units else 0
    return f", leaving out {count:,} patients without a unit" if count else ""


class Stratified(Strategy):
    name = "stratified-intercepts"
    label = "Stratified intercepts"
    description = "Estimates the weights within units, so that differences between units cannot distort them."
    options = StratifiedOptions
    needs = ("equation", "both outcomes", "units")

    def fit(self, models: Sequence[Model], cohort: Cohort, options: StratifiedOptions) -> Update:
        assert cohort.units
        start = recalibrated(models[0], cohort)[0]
        patients, events = cohort.units.counts(), cohort.units[cohort.outcome == 1].counts()
        informative = (events > 0) & (events < patients)
        kept, codes, names = _in_units(cohort, informative)
        design = kept.design(start).with_factor(Factor(codes, tuple(f"unit {name}" for name in names[1:])))
        free, shared = estimable_columns(design, kept.outcome, last_factor_first=True), len(start.columns)
        values = start.columns
        guess = np.array([values.get(column, 0.0) for column in design.columns])
        fit = fit_logistic(design, kept.outcome, start=guess, free=free)

        contrasts = np.eye(len(guess))[[0, *range(shared, len(guess))]]
        contrasts[:, 0] = 1
        intercepts, variances = contrasts @ fit.coefficients, np.diag(contrasts @ fit.covariance @ contrasts.T)
        mean = pool_separately(intercepts[:, None], variances[:, None], random=True)[0][0]
        model = start.with_columns({column: fit.by_column[column] for column in start.columns} | {"intercept": mean})
        dropped = [cohort.units.levels[code] for code in np.flatnonzero((patients > 0) & ~informative)]
        summary = f"The slopes were estimated within {len(names)} units{_without_unit(cohort)}"
        summary += f"; units with one outcome only say nothing about them ({listed(dropped, 8)})." if dropped else "."
        tables = [_estimates(fit, design.columns[1:shared])]
        return Update(
            _finished(model, cohort, options),
            summary,
            int(free[:shared].sum()),
            fit.held,
            tables,
            used=_used(cohort, options.intercept),
        )


class RandomIntercept(Strategy):
    name = "random-intercept"
    label = "Random intercept"
    description = "Estimates the weights while letting the level of risk vary between units."
    options = RandomOptions
    needs = ("equation", "both outcomes", "units")

    def fit(self, models: Sequence[Model], cohort: Cohort, options: RandomOptions) -> Update:
        kept, codes, names = _in_units(cohort)
        start, line = recalibrated(models[0], kept)
        if options.on == "terms":
            start, plain = refit(start, kept)
            fit = fit_random_intercept(kept.design(start), kept.outcome, codes, plain)
            model = start.with_columns(fit.by_column, None if fit.held else Covariance.of(fit.columns, fit.covariance))
        else:
            design = Design(kept.patients, {line.columns[1]: kept.linear_predictor(models[0])})
            fit = fit_random_intercept(design, kept.outcome, codes, line)
            model = rescaled(models[0], *fit.coefficients)
        summary = f"The {len(names)} units vary with SD {fit.sigma:.3f} in log odds{_without_unit(cohort)}."
        return Update(
            _finished(model, cohort, options),
            summary,
            fit.rank + 1,
            fit.held,
            [_estimates(fit, fit.columns)],
            used=_used(cohort, options.intercept),
        )


class Gee(Strategy):
    name = "gee"
    label = "GEE calibration"
    description = "Recalibrates the model while allowing for likeness between patients of one unit."
    options = GeeOptions
    needs = ("equation", "both outcomes", "units")

    def fit(self, models: Sequence[Model], cohort: Cohort, options: GeeOptions) -> Update:
        from statsmodels.genmod import cov_struct, families
        from statsmodels.genmod.generalized_estimating_equations import GEE

        kept, codes, names = _in_units(cohort)
        line = recalibrated(models[0], kept)[1]
        exchangeable = options.correlation == "exchangeable"
        structure = cov_struct.Exchangeable() if exchangeable else cov_struct.Independence()
        matrix = np.column_stack([np.ones(kept.patients), kept.linear_predictor(models[0])])
        equations = GEE(kept.outcome, matrix, codes, family=families.Binomial(), cov_struct=structure)
        with warnings.catch_warnings(action="ignore"):
            # No corrections for degrees of freedom, as in R's geepack.
            results = equations.fit(start_params=line.coefficients, ddof_scale=0, ctol=1e-8, maxiter=200)
        if results is None or not results.converged or not np.isfinite(results.params).all():
            raise NotEstimable("The estimating equations did not converge. Try correlation=independence.")
        covariance = results.cov_params() * (len(names) / (len(names) - 1) if options.small_sample else 1)
        fit = Fit(line.columns, results.params, covariance, line.free, np.nan)
        summary = f"The new log odds are {fit.coefficients[0]:.3f} + {fit.coefficients[1]:.3f} × the old"
        summary += f", with a correlation of {float(structure.dep_params):.4f} within units" if exchangeable else ""
        summary += _without_unit(cohort)
        summary += (
            f"; with only {len(names)} units, the standard errors are unreliable." if len(names) < _FEW_UNITS else "."
        )
        return Update(
            rescaled(models[0], *fit.coefficients),
            summary,
            2 + exchangeable,
            tables=[_estimates(fit, fit.columns)],
            used=_used(cohort),
        )


STRATEGIES = [Stratified(), RandomIntercept(), Gee()]
