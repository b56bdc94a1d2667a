"""Updates that leave the order of patients' risks as it was (Su et al., categories 1 and 2, and the O/E factor)."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from cpmregistry.hooks import (
    Cohort,
    Model,
    NotEstimable,
    Options,
    Strategy,
    Table,
    Update,
    recalibrated,
    with_fitted_intercept,
)


class InterceptUpdate(Strategy):
    name = "intercept"
    label = "Intercept update"
    description = "Moves every patient’s risk up or down together, so that the expected total matches the observed."

    def fit(self, models: Sequence[Model], cohort: Cohort, options: Options) -> Update:
        model, fit = with_fitted_intercept(models[0], cohort)
        shift, se = fit.coefficients[0], fit.standard_errors[0]
        return Update(model, f"The intercept moved by {shift:+.3f} (SE {se:.3f}).", parameters=1)


class LogisticCalibration(Strategy):
    name = "logistic"
    label = "Logistic calibration"
    description = "Corrects both the overall level of risk and the spread between low-risk and high-risk patients."

    def fit(self, models: Sequence[Model], cohort: Cohort, options: Options) -> Update:
        model, fit = recalibrated(models[0], cohort)
        alpha, beta = fit.coefficients
        return Update(model, f"The new log odds are {alpha:.3f} + {beta:.3f} × the old.", parameters=2)


class FactorOptions(Options):
    months: int | None = Field(None, ge=1, description="Use only this many latest calendar months, such as 3.")


class OeFactor(Strategy):
    name = "oe-factor"
    label = "O/E factor"
    description = "Multiplies every risk by the ratio of observed to expected events, up to a risk of 1."
    options = FactorOptions
    needs = ("equation",)

    def fit(self, models: Sequence[Model], cohort: Cohort, options: FactorOptions) -> Update:
        base = models[0].with_columns({})  # without any earlier factor
        risks, used, tables = cohort.risks(base), np.ones(cohort.patients, dtype=bool), []
        if cohort.dates is not None and cohort.window:
            dated, months = ~np.isnan(cohort.dates), cohort.months
            used = dated & (months > months[dated].max() - options.months) if options.months else used
            quarters, codes = np.unique(months[dated] // 3, return_inverse=True)
            totals = zip(quarters, *(np.bincount(codes, x[dated]) for x in (cohort.outcome, risks)), strict=True)
            rows = tuple((f"{1970 + q // 4}Q{q % 4 + 1}", o, e, o / e) for q, o, e in totals)
            tables = [
                Table(title="The factor by quarter", header=("Quarter", "Observed", "Expected", "O/E"), rows=rows)
            ]
        elif options.months:
            raise NotEstimable("The option months needs each patient's date.")
        if not cohort.outcome[used].any():
            raise NotEstimable("No patient had the outcome, so the factor would make every risk 0.")
        factor = float(cohort.outcome[used].sum() / risks[used].sum())
        summary = f"Risks are multiplied by {factor:.3f}, up to 1."
        return Update(base.model_copy(update={"multiplier": factor}), summary, 1, tables=tables, used=used)


STRATEGIES = [InterceptUpdate(), LogisticCalibration(), OeFactor()]
