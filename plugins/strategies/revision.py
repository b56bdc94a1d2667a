"""Updates that change the weights of predictors against one another."""

from collections.abc import Sequence

from cpmregistry.hooks import Cohort, Model, Options, Strategy, Update, recalibrated, refit


class Refit(Strategy):
    name = "refit"
    label = "Refit"
    description = "Keeps the model’s predictors and estimates the weight of each afresh."

    def fit(self, models: Sequence[Model], cohort: Cohort, options: Options) -> Update:
        model, fit = refit(recalibrated(models[0], cohort)[0], cohort)
        summary = f"{fit.rank} of the {len(fit.columns)} coefficients were estimated afresh."
        return Update(model, summary, fit.rank, fit.held)
