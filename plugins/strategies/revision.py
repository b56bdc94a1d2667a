"""Updates that change the weights of predictors against one another."""

from collections.abc import Sequence

from pydantic import Field

from cpmregistry.hooks import Cohort, Model, Options, Strategy, Update, refit, starting_point


class RefitOptions(Options):
    components: bool = Field(False, description="Weigh each component of the score, in place of the score.")


class Refit(Strategy):
    name = "refit"
    label = "Refit"
    description = "Keeps the model’s predictors and estimates the weight of each afresh."
    options = RefitOptions
    needs_equation = False

    def fit(self, models: Sequence[Model], cohort: Cohort, options: RefitOptions) -> Update:
        model, fit = refit(starting_point(models[0], cohort, options.components), cohort)
        summary = f"{fit.rank} of the {len(fit.columns)} coefficients were estimated afresh."
        return Update(model, summary, fit.rank, fit.held)
