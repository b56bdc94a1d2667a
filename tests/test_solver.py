import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

from cpmregistry.errors import NotEstimable
from cpmregistry.stats.basics import deviance
from cpmregistry.stats.design import Design, Factor
from cpmregistry.stats.logistic import Prior, fit_intercept, fit_logistic


def problem(seed, size=600):
    random = np.random.default_rng(seed)
    numeric = {"x": random.normal(size=size), "year": random.integers(2015, 2025, size).astype(float)}
    factors = [Factor(random.integers(0, 3, size), ("a", "b")), Factor(random.integers(0, 4, size), ("c", "d", "e"))]
    design = Design(size, numeric, factors)
    return design, (random.random(size) < expit(numeric["x"] - 0.5)).astype(float), random


@given(st.integers(0, 10**6))
def test_fit_matches_statsmodels_with_offset_and_weights(seed):
    design, outcome, random = problem(seed)
    offset, weights = random.normal(size=design.size), random.integers(1, 4, design.size).astype(float)
    ours = fit_logistic(design, outcome, offset=offset, weights=weights)
    family = sm.families.Binomial()
    theirs = sm.GLM(outcome, design.sparse().toarray(), family, offset=offset, freq_weights=weights).fit(tol=1e-13)
    np.testing.assert_allclose(ours.coefficients, theirs.params, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(ours.standard_errors, theirs.bse, rtol=1e-6)
    assert ours.deviance == pytest.approx(theirs.deviance, rel=1e-10)


def test_prior_gives_the_posterior_mode_even_without_events():
    design = Design(50, {"x": np.linspace(-1, 1, 50)})
    outcome, prior = np.zeros(50), Prior(np.array([-1.0, 0.5]), np.array([[4.0, 1.0], [1.0, 2.0]]))

    def objective(at):
        return deviance(outcome, design.times(at)) + (at - prior.mean) @ prior.precision @ (at - prior.mean)

    theirs = minimize(objective, prior.mean, method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-13}).x
    np.testing.assert_allclose(fit_logistic(design, outcome, prior=prior).coefficients, theirs, atol=1e-6)


@pytest.mark.parametrize("ties", [0, 10])
def test_separation_is_refused_naming_the_column(ties):
    random = np.random.default_rng(0)
    x = np.append(random.normal(size=200), np.zeros(ties))
    outcome = np.append(x[:200] > 0, np.arange(ties) % 2).astype(float)
    with pytest.raises(NotEstimable, match="separated by lactate,"):
        fit_logistic(Design(len(x), {"noise": random.normal(size=len(x)), "lactate": x}), outcome)


@pytest.mark.parametrize("error", [-27, -9, 9, 27, 300])
def test_wild_predictions_still_converge(error):
    _, outcome, random = problem(1)
    log_odds = random.normal(size=len(outcome)) + error
    shift = fit_intercept(outcome, log_odds).coefficients[0]
    assert expit(log_odds + shift).sum() == pytest.approx(outcome.sum())
