"""Updates that change the weights of predictors against one another (Su et al., categories 3 to 6)."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from cpmregistry.hooks import (
    Cohort,
    Fit,
    Model,
    Names,
    Need,
    NotEstimable,
    Options,
    Strategy,
    Table,
    Update,
    chi_squared_p,
    deviance,
    estimable_columns,
    fit_logistic,
    listed,
    recalibrated,
    refit,
    starting_point,
    with_fitted_intercept,
    with_predictors,
)

from .selection import LEVEL, Selection
from .shrinkage import Shrink, shrunk

_OLD = "the predicted risk"


class ShrinkOptions(Options):
    shrink: Shrink = Field("none", description="What to pull the new slopes back towards.")


class PredictorOptions(Options):
    predictors: Names = Field((), description="Columns that may be added to the model.")
    force: bool = Field(False, description="Add every one of them, without selection.")


class ReviseOptions(ShrinkOptions):
    terms: Names | None = Field(None, description="The terms to revise. By default, forward selection finds them.")


class RefitOptions(ShrinkOptions):
    components: bool = Field(False, description="Weigh each component of the score, in place of the score.")


class ExtendOptions(ReviseOptions, PredictorOptions):
    pass


class RefitExtendOptions(RefitOptions, PredictorOptions):
    pass


class Revise(Strategy):
    name = "revise"
    label = "Revision"
    description = "Recalibrates the model, then changes the weight of each predictor that clearly needs it."
    options: ClassVar[type[Options]] = ReviseOptions

    def fit(self, models: Sequence[Model], cohort: Cohort, options: ReviseOptions) -> Update:
        start = recalibrated(models[0], cohort)[0]
        predictors = getattr(options, "predictors", ())
        widest, log_odds = with_predictors(start, cohort, predictors), cohort.linear_predictor(start)

        def fit_terms(terms: Sequence[str], earlier: Fit | None) -> Fit:
            design = cohort.design(widest, terms, first={_OLD: log_odds})
            free, known = estimable_columns(design, cohort.outcome), earlier.by_column if earlier else {_OLD: 1.0}
            guess = np.array([known.get(column, 0.0) for column in design.columns])
            return fit_logistic(
                design, cohort.outcome, start=np.where(free, guess, np.array(design.columns) == _OLD), free=free
            )

        selection = Selection(fit_terms, [])
        if options.terms is None:
            selection.choose_among(list(start.coefficients))
        elif unknown := [term for term in options.terms if term not in start.coefficients]:
            raise NotEstimable(f"The model has no term {listed(unknown)}. Its terms are {listed(start.coefficients)}.")
        else:
            selection.force(list(dict.fromkeys(options.terms)))
        revised = list(selection.terms)
        added = _extend(selection, options)
        found, model = selection.fit.by_column, with_predictors(start, cohort, added)
        model = model.with_columns({c: found[_OLD] * value + found.get(c, 0.0) for c, value in model.columns.items()})
        summary = f"After recalibration, {listed(revised, 8) or 'no term'} got a weight of its own"
        summary = summary.replace("a weight of its", "weights of their") if len(revised) > 1 else summary
        summary += f", and {listed(added) or 'no new predictor'} joined the model." if predictors else "."
        held = [column for column in selection.fit.held if column != _OLD]
        update = Update(model, summary, selection.fit.rank, held, selection.tables())
        return shrunk(update, selection.fit, options.shrink, models[0], start, cohort)


class Extend(Revise):
    name = "extend"
    label = "Revision and extension"
    description = "Revises the model, then adds each new predictor that clearly improves it."
    options = ExtendOptions
    needs = ("equation", "both outcomes", "new predictors")


class Refit(Strategy):
    name = "refit"
    label = "Refit"
    description = "Keeps the model’s predictors and estimates the weight of each afresh."
    options: ClassVar[type[Options]] = RefitOptions
    needs: ClassVar[tuple[Need, ...]] = ("both outcomes",)

    def fit(self, models: Sequence[Model], cohort: Cohort, options: RefitOptions) -> Update:
        # A plain refit needs the recalibrated model only if some coefficient cannot be estimated.
        plain = models[0].intercept is not None and not options.model_dump(exclude_defaults=True)
        start = models[0] if plain else starting_point(models[0], cohort, options.components)
        added, tables, ending = [], [], "."
        if predictors := getattr(options, "predictors", ()):
            widest = with_predictors(start, cohort, predictors)
            selection = Selection(lambda terms, _: refit(widest, cohort, terms)[1], list(start.coefficients))
            added, tables = _extend(selection, options), selection.tables()
            ending = f", and {listed(added) or 'no new predictor'} joined the model."
        model, fit = refit(with_predictors(start, cohort, added), cohort, recalibrate=plain)
        summary = f"{fit.rank} of the {len(fit.columns)} coefficients were estimated afresh{ending}"
        return shrunk(Update(model, summary, fit.rank, fit.held, tables), fit, options.shrink, models[0], start, cohort)


class RefitExtend(Refit):
    name = "refit-extend"
    label = "Refit and extension"
    description = "Estimates every weight afresh, then adds each new predictor that clearly improves the model."
    options = RefitExtendOptions
    needs = ("both outcomes", "new predictors")


def _extend(selection: Selection, options: Options) -> list[str]:
    if not isinstance(options, PredictorOptions):
        return []
    (selection.force if options.force else selection.choose_among)(list(dict.fromkeys(options.predictors)))
    return [term for term in selection.terms if term in options.predictors]


class ClosedTest(Strategy):
    name = "closed-test"
    label = "Closed test"
    description = "Takes the least change that a refit does not significantly improve on (Vergouwe et al.)."

    def fit(self, models: Sequence[Model], cohort: Cohort, options: Options) -> Update:
        shifted, calibrated = with_fitted_intercept(models[0], cohort)[0], recalibrated(models[0], cohort)[0]
        refitted, fit = refit(calibrated, cohort)
        simpler = {"the original model": models[0], "the intercept update": shifted, "logistic calibration": calibrated}
        tests = []
        for parameters, (label, model) in enumerate(simpler.items()):
            statistic, df = deviance(cohort.outcome, cohort.log_odds(model)) - fit.deviance, fit.rank - parameters
            tests.append((label, max(statistic, 0), max(df, 0), chi_squared_p(statistic, df)))
        table = Table(
            title="The refit against each simpler model", header=("Against", "χ²", "df", "P"), rows=tuple(tests)
        )
        for parameters, (label, *_, p) in enumerate(tests):
            if p >= LEVEL:
                return Update(simpler[label], f"The closed test chose {label}.", parameters, tables=[table])
        return Update(refitted, "The closed test chose the refit.", fit.rank, fit.held, [table])


STRATEGIES = [Revise(), Extend(), Refit(), RefitExtend(), ClosedTest()]
