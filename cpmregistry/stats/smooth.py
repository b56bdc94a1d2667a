"""The smoothed calibration curve: lowess with a span of two thirds and no robustness iterations.

The usual algorithm costs patients × points. Tricube weights are a polynomial on each side of a point, so every
weighted sum follows from running sums of powers of the risk, and the cost is patients + points. A window of two
thirds always holds the median; measuring from the median therefore keeps the powers well conditioned.
"""

import numpy as np
from numpy.typing import NDArray

from cpmregistry.stats.basics import Floats
from cpmregistry.stats.ranking import Ranking

EXACT_UP_TO = 10_000  # distinct risks; with more, the curve is exact at this many and linear between them
_POWERS = 12  # the tricube has degree 9, and a weighted line needs two more
_TRICUBE = {0: 1.0, 3: -3.0, 6: 3.0, 9: -1.0}


def smooth_curve(ranking: Ranking) -> Floats:
    """The smoothed outcome at each of the distinct risks."""
    risks = ranking.risks
    if len(risks) <= EXACT_UP_TO:
        return _lowess(ranking, risks)
    shares = np.linspace(0, 1, EXACT_UP_TO // 2)
    by_rank = risks[np.rint(shares * (len(risks) - 1)).astype(int)]
    points = np.unique(np.concatenate([by_rank, risks[0] + shares * (risks[-1] - risks[0])]))
    return np.interp(risks, points, _lowess(ranking, points))


def _lowess(ranking: Ranking, points: Floats) -> Floats:
    rising, risks = ranking.sorted_risks, ranking.risks
    size = len(rising)
    span = min(size, max(2, 2 * size // 3))
    first = np.searchsorted(rising[: size - span] + rising[span:], 2 * points)
    reach = np.maximum(points - rising[first], rising[first + span - 1] - points)

    # Three stretches: the left flank, the flat top and the right flank.
    edges = np.stack(
        [np.searchsorted(risks, points - share * reach, side="left") for share in (0.999, 0.001)]
        + [np.searchsorted(risks, points + share * reach, side="right") for share in (0.001, 0.999)]
    )
    median = rising[size // 2]
    sums = np.diff(_running_sums(ranking, median, edges), axis=2)  # power, patients or events, stretch, point
    for start in range(1, _POWERS):  # powers of (risk - median) become powers of (risk - point)
        sums[start:] = sums[start:] + (median - points) * sums[start - 1 : -1]
    unit = np.where(reach > 1e-20, reach, 1.0)
    sums /= (unit ** np.arange(_POWERS)[:, None])[:, None, None, :]

    def weighted(power: int) -> Floats:
        flanks = (c * ((-1) ** k * sums[power + k, :, 0] + sums[power + k, :, 2]) for k, c in _TRICUBE.items())
        total: Floats = sums[power, :, 1] + sum(flanks)
        return total

    (weight, events), (distance, event_distance), (square, _) = weighted(0), weighted(1), weighted(2)
    weight = np.maximum(weight, 1e-300)
    mean, centre = events / weight, distance / weight
    variance = np.maximum(square / weight - centre**2, 0)
    has_spread = np.sqrt(variance) * unit > 0.001 * (risks[-1] - risks[0])
    slope = np.divide(event_distance / weight - centre * mean, variance, out=np.zeros_like(mean), where=has_spread)
    curve: Floats = mean - slope * centre
    return curve


def _running_sums(ranking: Ranking, median: float, edges: NDArray[np.intp]) -> Floats:
    """Sums of powers from the median out to each edge, so that far risks add no rounding to near ones."""
    middle = int(np.searchsorted(ranking.risks, median))
    terms = np.stack([ranking.patients, ranking.events])
    distances = ranking.risks - median
    running = np.zeros((2, len(distances) + 1))
    signs = np.where(edges < middle, -1.0, 1.0)
    sums = np.empty((_POWERS, 2, *edges.shape))
    for power in range(_POWERS):
        np.cumsum(terms[:, middle:], axis=1, out=running[:, middle + 1 :])
        np.cumsum(terms[:, :middle][:, ::-1], axis=1, out=running[:, :middle][:, ::-1])
        sums[power] = running[:, edges] * signs
        terms *= distances
    return sums
