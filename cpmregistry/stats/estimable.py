"""Which coefficients a set of patients can estimate."""

import numpy as np

from cpmregistry.stats.basics import Floats, Mask
from cpmregistry.stats.design import Design

_ALIASED_BELOW = 1e-10  # the share of a column's square that earlier columns leave unexplained


def estimable_columns(design: Design, outcome: Floats, last_factor_first: bool = False) -> Mask:
    """Leave out absent levels, aliased columns, and levels or indicators with one outcome class.

    Of aliased columns the later is left out, unless it belongs to the last factor and that is put first.
    """
    free = np.ones(len(design.columns), dtype=bool)
    for i, column in enumerate(design.dense[1:], start=1):
        high, low = column == column.max(), column == column.min()
        if (high | low).all():
            free[i] = all(0 < outcome[group].sum() < group.sum() for group in (high, low))
    for factor, span in zip(design.factors, design.spans, strict=True):
        patients, events = factor.totals(None), factor.totals(outcome)
        usable = (events > 0) & (events < patients)
        if not usable[0]:
            # Nothing can be measured against this reference, so the largest usable level stands in for it.
            usable[np.argmax(patients * usable)] = False
        free[span] = usable[1:]
    order = np.arange(len(free))
    if last_factor_first:
        order[1:] = np.roll(order[1:], len(design.factors[-1].columns))
    free[order] = independent_columns(design.gram(np.ones(design.size))[np.ix_(order, order)], free[order])
    return free


def independent_columns(gram: Floats, candidates: Mask) -> Mask:
    """The candidates that are not combinations of earlier ones."""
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
