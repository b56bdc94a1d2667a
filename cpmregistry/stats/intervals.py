"""Confidence intervals for counts of events."""

import numpy as np
from scipy import special

from cpmregistry.stats.basics import Z_95, Floats


def exact_poisson(observed: Floats, tail: float = 0.025) -> tuple[Floats, Floats]:
    lower = np.where(observed > 0, special.gammaincinv(np.maximum(observed, 1), tail), 0.0)
    return lower, special.gammaincinv(observed + 1, 1 - tail)


def byar(observed: Floats) -> tuple[Floats, Floats]:
    def limit(count: Floats, z: float) -> Floats:
        return count * (1 - 1 / (9 * count) + z / (3 * np.sqrt(count))) ** 3

    return np.where(observed > 0, limit(np.maximum(observed, 1), -Z_95), 0.0), limit(observed + 1, Z_95)


def normal(observed: Floats, variance: Floats) -> tuple[Floats, Floats]:
    margin = Z_95 * np.sqrt(variance)
    return np.maximum(observed - margin, 0), observed + margin


def exact_binomial(events: Floats, patients: Floats) -> tuple[Floats, Floats]:
    """Clopper and Pearson's 95% interval for a proportion."""
    others = patients - events
    lower = np.where(events > 0, special.betaincinv(np.maximum(events, 1), others + 1, 0.025), 0.0)
    return lower, np.where(others > 0, special.betaincinv(events + 1, np.maximum(others, 1), 0.975), 1.0)
