"""Logistic regression with a normal random intercept, by adaptive Gauss–Hermite quadrature.

A unit's effect is σz with z standard normal. σ is then one more regression coefficient, and 0 is no boundary.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cpmregistry.errors import NotEstimable
from cpmregistry.stats.basics import Floats, expit, log_losses
from cpmregistry.stats.design import Design
from cpmregistry.stats.logistic import Fit

POINTS = 25
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(POINTS)
_LOG_WEIGHTS = np.log(_WEIGHTS) + _NODES**2 / 2 - np.log(2 * np.pi) / 2


@dataclass(frozen=True)
class MixedFit(Fit):
    sigma: float
    effects: Floats  # each unit's conditional mode


def fit_random_intercept(design: Design, outcome: Floats, units: NDArray[np.intp], start: Fit) -> MixedFit:
    """Maximum likelihood by Newton's method, from the fit without unit effects. `units` run from 0 with no gaps."""
    members = np.split(np.argsort(units, kind="stable"), np.cumsum(np.bincount(units))[:-1])
    matrix = design.sparse().tocsr()
    blocks = [matrix[rows].T for rows in members]
    free = np.append(start.free, True)
    parameters, modes = np.append(start.coefficients, 0.3), np.zeros(len(members))

    def evaluate(at: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood, its gradient and the observed information."""
        nonlocal modes
        fixed, sigma = design.times(at[:-1]), at[-1]
        modes, spreads = _modes(fixed, outcome, units, sigma, modes)
        total, gradient, information = 0.0, np.zeros(len(at)), np.zeros((len(at),) * 2)
        moments = np.empty((3, design.size))  # each row's expected variance times 1, z and z²
        for rows, block, mode, spread in zip(members, blocks, modes, spreads, strict=True):
            z = mode + spread * _NODES
            log_odds, y = fixed[rows, None] + sigma * z, outcome[rows, None]
            logs = _LOG_WEIGHTS + np.log(spread) - z**2 / 2 - log_losses(y, log_odds).sum(axis=0)
            total += (marginal := np.logaddexp.reduce(logs))
            posterior, risks = np.exp(logs - marginal), expit(log_odds)
            scores = np.vstack([block @ (y - risks), z * (y - risks).sum(axis=0)])
            gradient += (mean := scores @ posterior)
            information -= (scores * posterior) @ scores.T - np.outer(mean, mean)
            moments[:, rows] = (posterior * z ** np.arange(3)[:, None]) @ (risks * (1 - risks)).T
        cross = design.transposed_times(moments[1])
        information += np.block([[design.gram(moments[0]), cross[:, None]], [cross, moments[2].sum()]])
        return total, gradient[free], information[np.ix_(free, free)]

    likelihood, gradient, information = evaluate(parameters)
    for _ in range(100):
        # Away from the maximum the curvature can have the wrong sign; its size still gives an uphill step.
        scale = np.sqrt(np.abs(np.diag(information)))
        curvatures, directions = np.linalg.eigh(information / np.outer(scale, scale))
        directions = directions / scale[:, None]
        inverse = (directions / np.maximum(np.abs(curvatures), 1e-12)) @ directions.T
        step = np.zeros(len(parameters))
        step[free] = inverse @ gradient
        if gradient @ step[free] < 1e-10:
            covariance = np.zeros((len(free),) * 2)
            covariance[np.ix_(free, free)] = inverse
            *coefficients, sigma = parameters + step
            fit = (design.columns, np.array(coefficients), covariance[:-1, :-1], start.free, -2 * likelihood)
            return MixedFit(*fit, sigma=abs(sigma) if abs(sigma) > 1e-6 else 0.0, effects=sigma * modes)
        step /= max(1.0, abs(step[-1]))
        for _ in range(30):
            if (trial := evaluate(parameters + step))[0] >= likelihood - 1e-7:
                break
            step /= 2
        parameters, (likelihood, gradient, information) = parameters + step, trial
    raise NotEstimable("The random-intercept fit did not converge.")


def _modes(
    fixed: Floats, outcome: Floats, units: NDArray[np.intp], sigma: float, start: Floats
) -> tuple[Floats, Floats]:
    """The centre and width of each unit's posterior for z."""
    modes = start
    for iteration in range(200):
        risks = expit(fixed + sigma * modes[units])
        curvature = 1 + sigma**2 * np.bincount(units, risks * (1 - risks))
        step = (sigma * np.bincount(units, outcome - risks) - modes) / curvature
        if np.abs(step).max() < 1e-9:
            break
        longest = 1 / max(abs(sigma), 1e-9) / (1 + iteration / 10)
        modes = modes + np.clip(step, -longest, longest)
    return modes, 1 / np.sqrt(curvature)
