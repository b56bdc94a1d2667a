"""Chained equations with predictive mean matching. A gap takes the recorded value of a patient who looks alike."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cpmregistry.stats.basics import Floats
from cpmregistry.stats.design import Design, Factor

CYCLES = 10
DONORS = 5
_SCALING_STEPS = 5


def chained_equations(columns: Sequence[Floats], levels: Sequence[int], random: np.random.Generator) -> list[Floats]:
    """The columns with every NaN filled. One with `levels` above 0 holds the codes of a category."""
    gaps, filled = [np.isnan(column) for column in columns], [column.copy() for column in columns]
    incomplete = sorted((i for i, rows in enumerate(gaps) if rows.any()), key=lambda i: gaps[i].sum())
    for i in incomplete:
        filled[i][gaps[i]] = random.choice(columns[i][~gaps[i]], gaps[i].sum())
    scales = [random.normal(size=count) for count in levels]
    for i in incomplete * (CYCLES if len(incomplete) > 1 else 1):
        others = [j for j in range(len(columns)) if j != i]
        numeric = {str(j): filled[j] - filled[j].mean() for j in others if not levels[j]}
        factors = [Factor(filled[j].astype(np.intp), ("",) * (levels[j] - 1)) for j in others if levels[j]]
        design, recorded = Design(len(gaps[i]), numeric, factors), ~gaps[i]
        gram = design.gram(recorded.astype(float))
        spread = np.sqrt(np.maximum(np.diag(gram), 1e-300))
        inverse = np.linalg.pinv(gram / np.outer(spread, spread), 1e-10, hermitian=True) / spread / spread[:, None]
        for _ in range(_SCALING_STEPS if levels[i] else 1):
            target = scales[i][filled[i].astype(np.intp)] if levels[i] else filled[i]
            fitted = design.times(inverse @ design.transposed_times(target * recorded))
            if levels[i]:
                scales[i] = _level_means(filled[i][recorded].astype(np.intp), fitted[recorded], levels[i])
        filled[i][gaps[i]] = columns[i][recorded][_matched(fitted[recorded], fitted[gaps[i]], random)]
    return filled


def _level_means(codes: NDArray[np.intp], fitted: Floats, count: int) -> Floats:
    """Repeated, this scores a category's levels along the line that the other columns predict best."""
    standard = (fitted - fitted.mean()) / (fitted.std() or 1)
    return np.bincount(codes, standard, count) / np.maximum(np.bincount(codes, minlength=count), 1)


def _matched(donors: Floats, wanted: Floats, random: np.random.Generator) -> NDArray[np.intp]:
    """One of the five donors around each wanted value, or any of those that tie with it."""
    order = np.argsort(donors)
    rising, width = donors[order], min(DONORS, len(donors))
    near = np.clip(
        np.searchsorted(rising, wanted) - random.integers(width // 2, width // 2 + 2, len(wanted)),
        0,
        len(donors) - width,
    )
    chosen = near + random.integers(0, width, len(wanted))
    first, last = (np.searchsorted(rising, wanted, side) for side in ("left", "right"))
    centre = np.where(last - first >= width, wanted, rising[chosen])
    return order[random.integers(np.searchsorted(rising, centre, "left"), np.searchsorted(rising, centre, "right"))]
