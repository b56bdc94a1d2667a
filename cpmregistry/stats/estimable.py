"""Which coefficients a set of patients can estimate."""

from contextlib import suppress
from typing import Any

import numpy as np

from cpmregistry.stats.basics import Floats, Mask
from cpmregistry.stats.design import Design
from cpmregistry.stats.grouped import GroupedDesign

_ALIASED_BELOW = 1e-10  # the share of a column's square that earlier columns leave unexplained


def estimable_columns(
    design: Design, outcome: Floats, last_factor_first: bool = False, gram: Floats | None = None
) -> Mask:
    """Leave out absent levels, aliased columns, and levels or indicators with one outcome class.

    Of aliased columns the later is left out, unless it belongs to the last factor and that is put first.
    `gram` is X'WX with any positive weights, if that is at hand.
    """
    if isinstance(design, GroupedDesign):
        free = np.empty(len(design.columns), dtype=bool)
        free[design.measured] = _with_both_outcomes(design, outcome, None)[: len(design.measured)]
        free[design.grouped] = _with_both_outcomes(design.groups, design.totals(outcome), design.lengths)
    else:
        free = _with_both_outcomes(design, outcome, None)
    free[0] = True
    order = np.arange(len(free))
    if last_factor_first:
        order[1:] = np.roll(order[1:], len(design.factors[-1].columns))
    gram = design.gram(np.ones(design.size)) if gram is None else gram
    free[order] = independent_columns(gram[np.ix_(order, order)], free[order])
    return free


def _with_both_outcomes(design: Design, events: Floats, patients: Any) -> Mask:
    """`patients` is how many each row stands for, if not one."""
    free, had_event, survived = (
        np.ones(len(design.columns), dtype=bool),
        events > 0,
        events < (1 if patients is None else patients),
    )
    for i in design.indicators():
        high = design.dense[i] == design.dense[i].max()
        free[i] = all((group & kind).any() for group in (high, ~high) for kind in (had_event, survived))
    for factor, span in zip(design.factors, design.spans, strict=True):
        sizes, totals = factor.totals(patients), factor.totals(events)
        usable = (totals > 0) & (totals < sizes)
        if not usable[0]:
            # Nothing can be measured against this reference, so the largest usable level stands in for it.
            usable[np.argmax(sizes * usable)] = False
        free[span] = usable[1:]
    return free


def independent_columns(gram: Floats, candidates: Mask) -> Mask:
    """The candidates that are not combinations of earlier ones."""
    with suppress(np.linalg.LinAlgError):  # as a rule they all are, which one factorisation shows
        block = gram[np.ix_(candidates, candidates)]
        if (np.diag(np.linalg.cholesky(block)) ** 2 > _ALIASED_BELOW * np.diag(block)).all():
            return candidates.copy()
    remainder, kept = gram.copy(), np.zeros_like(candidates)
    for i in np.flatnonzero(candidates):
        if remainder[i, i] > _ALIASED_BELOW * gram[i, i]:
            kept[i] = True
            remainder[i:, i:] -= np.outer(remainder[i:, i], remainder[i, i:] / remainder[i, i])
    return kept


def separating_columns(design: Design, outcome: Floats, free: Mask, weights: Floats | None) -> list[str]:
    """The columns of a direction that never lowers any patient's likelihood and raises some; else none."""
    from scipy import optimize, sparse

    if not np.isin(outcome, (0, 1)).all():
        return []
    signs = (2 * outcome - 1) * (1 if weights is None else weights > 0)
    matrix = design.sparse()[:, np.flatnonzero(free)]
    scale = np.maximum(abs(matrix).max(axis=0).toarray().ravel(), 1e-300)
    margins = sparse.diags_array(signs) @ matrix @ sparse.diags_array(1 / scale)
    # The smallest such direction, as its positive and negative parts, names the fewest columns.
    both = sparse.hstack([margins, -margins])
    constraints = sparse.vstack([both, sparse.csr_array(both.sum(axis=0).reshape(1, -1))])
    limits = np.append(np.zeros(design.size), -1.0)
    answer = optimize.linprog(np.ones(both.shape[1]), A_ub=-constraints, b_ub=limits)
    if not answer.success:
        return []
    size = np.abs(np.subtract(*answer.x.reshape(2, -1)))
    names = [design.columns[i] for i in np.flatnonzero(free)[size > 1e-8 * size.max()]]
    return [name for name in names if name != "intercept"] or names
