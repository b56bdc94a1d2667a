"""Where a refit starts, which is also where a coefficient stays if the data cannot estimate it."""

from collections.abc import Sequence

import numpy as np

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.errors import NotEstimable
from cpmregistry.hooks.fitting import held_at, with_fitted_intercept
from cpmregistry.spec.expression import parse
from cpmregistry.spec.merging import QUALIFIER
from cpmregistry.spec.model import Model
from cpmregistry.spec.scoring import SCORE
from cpmregistry.spec.structure import completion, open_splines
from cpmregistry.spec.values import Labels, Values, floats, labels
from cpmregistry.words import listed

# Harrell's outer quantile for each number of knots. The others are evenly spaced between.
_OUTER_KNOT = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}


def starting_point(model: Model, cohort: Cohort, components: bool = False) -> Model:
    """The recalibrated model; or, for a score or a structure, an equation with every slope at 0."""
    start = held_at(model, cohort) if model.intercept is not None else _null_equation(model, cohort)
    return _with_components(start, cohort) if components else start


def with_predictors(model: Model, cohort: Cohort, names: Sequence[str]) -> Model:
    """The model with these new predictors in its equation, at 0."""
    if present := [name for name in names if name in model.coefficients]:
        raise NotEstimable(f"The model already has {listed(present)}, so it is not a new predictor.")
    inputs = model.inputs | {name: cohort.predictors[name] for name in names if name in cohort.predictors}
    wider = model.model_copy(update={"inputs": inputs, "covariance": None}) if names else model
    for name in names:
        if _identifies_units(cohort.variables(wider)[name], cohort):
            raise NotEstimable(f"{name} identifies the unit. In the model, it would make every unit look as expected.")
    zeros = {name: zero_coefficient(cohort.variables(wider)[name]) for name in names}
    return wider.model_copy(update={"coefficients": model.coefficients | zeros})


def _identifies_units(values: Values, cohort: Cohort) -> bool:
    if cohort.units is None:
        return False
    numbers, codes = values.codes if isinstance(values, Labels) else values, cohort.units.codes
    of_unit = np.full(len(cohort.units.levels) + 1, np.nan)
    of_unit[codes] = numbers
    present = of_unit[:-1][cohort.units.counts() > 0]
    return bool(((of_unit[codes] == numbers) | (codes < 0)).all()) and 1 < len(present) == len(set(present))


def zero_coefficient(values: Values) -> float | dict[str, float]:
    """A new term's coefficient. The commonest level is a category's reference."""
    if not isinstance(values, Labels):
        return 0.0
    reference = int(np.argmax(values.counts()))
    return {level: 0.0 for code, level in enumerate(values.levels) if code != reference}


def _null_equation(model: Model, cohort: Cohort) -> Model:
    variables, knots = cohort.variables(model), {}
    for expression, count in open_splines(model).items():
        values = floats(variables.value(parse(expression), "number", variables.everywhere))
        knots[expression] = np.quantile(values, np.linspace(_OUTER_KNOT[count], 1 - _OUTER_KNOT[count], count)).tolist()
        if len(set(knots[expression])) < count:
            raise NotEstimable(f"{expression} takes too few values to place {count} knots.")
    levels = {name: labels(variables[name]).levels for name, spec in model.inputs.items() if spec.levels_from_data}
    structure = model.changed(**completion(model, levels, knots))
    variables = cohort.variables(structure)
    coefficients = {term: zero_coefficient(variables[term]) for term in structure.to_estimate or [SCORE]}
    return with_fitted_intercept(structure.changed(to_estimate=(), intercept=0, coefficients=coefficients), cohort)[0]


def _with_components(model: Model, cohort: Cohort) -> Model:
    """The terms that depend on the score give way to its components, each at the score's average slope."""
    # Beside another model that has a score, this one's is a derived sum with a qualified name.
    total = SCORE if model.score else next((name for name in model.derived if name.startswith(SCORE + QUALIFIER)), None)
    if total is None:
        raise NotEstimable(f"{model.name} has no score, so it has no components.")
    kept = {term: value for term, value in model.coefficients.items() if total not in model.behind([term])}
    if len(kept) == len(model.coefficients):
        return model
    score = floats(cohort.variables(model)[total])
    replaced = cohort.linear_predictor(model) - cohort.linear_predictor(model.model_copy(update={"coefficients": kept}))
    spread = score - score.mean()
    slope = float(spread @ replaced / (spread @ spread)) if spread.any() else 0.0
    parts = {name: slope + own for name in model.sources(total) if isinstance(own := kept.pop(name, 0.0), float)}
    return with_fitted_intercept(model.model_copy(update={"coefficients": parts | kept}), cohort)[0]
