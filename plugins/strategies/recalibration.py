"""Updates that leave the order of patients' risks as it was (Su et al., categories 1 and 2)."""

from collections.abc import Sequence

from cpmregistry.hooks import Cohort, Model, Options, Strategy, Update, recalibrated, with_fitted_intercept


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
