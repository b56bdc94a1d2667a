"""The fit to a whole cohort, from which the fit to each of its samples needs only a few cheap steps.

It gives the starting point and nothing else. Each sample's fit converges on that sample's rows alone.
"""

from dataclasses import dataclass
from threading import Lock

import numpy as np

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.errors import NotEstimable
from cpmregistry.spec.model import Model
from cpmregistry.stats.basics import Floats, expit
from cpmregistry.stats.design import Design
from cpmregistry.stats.estimable import estimable_columns
from cpmregistry.stats.grouped import GroupedDesign
from cpmregistry.stats.logistic import fit_logistic

_MOST_KEPT = 8
_LOCK = Lock()


@dataclass(frozen=True)
class Problem:
    """Patients as a fit sees them, with what is known of the answer."""

    design: Design
    shifts: Floats  # of the design's centred columns
    outcome: Floats
    weights: Floats | None = None
    guess: Floats | None = None
    information: Floats | None = None


@dataclass(frozen=True)
class _Whole:
    design: GroupedDesign
    shifts: Floats
    outcome: Floats
    coefficients: Floats
    variances: Floats


def head_start(model: Model, cohort: Cohort) -> Problem | None:
    """None unless the cohort is a sample, and the model's variables are those of the whole."""
    if cohort.drawn_from is None:
        return None
    everyone, rows = cohort.drawn_from
    scorer = next((i for i, scorer in enumerate(everyone.scorers) if scorer.serves(model)), None)
    if scorer is None:
        return None
    kept, key = everyone.kept_for_draws, (scorer, *model.columns)
    with _LOCK:
        if key not in kept:
            if len(kept) == _MOST_KEPT:
                del kept[next(iter(kept))]
            kept[key] = _fit_whole(model, everyone)
        whole: _Whole | None = kept[key]
    if whole is None:
        return None
    draws = np.bincount(rows, minlength=everyone.patients).take(whole.design.order)
    chosen = np.flatnonzero(draws > 0)
    design, variances = whole.design.take(chosen), whole.variances.take(chosen)
    weights = draws.take(chosen).astype(float) if len(chosen) < len(rows) else None
    information = design.gram(variances if weights is None else variances * weights)
    return Problem(design, whole.shifts, whole.outcome.take(chosen), weights, whole.coefficients, information)


def _fit_whole(model: Model, everyone: Cohort) -> _Whole | None:
    """From zero, so that it does not matter which sample asked first."""
    plain = everyone.design(model)
    shifts, design = plain.centre(), GroupedDesign(plain)
    outcome = everyone.outcome[design.order]
    try:
        coefficients = fit_logistic(design, outcome, free=estimable_columns(design, outcome)).coefficients
    except NotEstimable:
        return None
    risks = expit(design.times(coefficients))
    return _Whole(design, shifts, outcome, coefficients, np.maximum(risks * (1 - risks), 1e-4))
