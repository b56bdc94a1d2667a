"""Logistic models fitted by statsmodels or scikit-learn. Neither package is imported."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpmregistry.errors import CpmError
from cpmregistry.exchange.terms import INTERCEPT_WORDS, Term, level_of
from cpmregistry.spec.model import Development
from cpmregistry.spec.values import Floats, label_key
from cpmregistry.words import folded


@dataclass(frozen=True)
class Fitted:
    terms: list[Term]
    covariance: tuple[list[str], Floats] | None = None
    development: Development | None = None
    # For a formula: its rows and their fitted risks, to prove that the formula was understood.
    proof: tuple[Any, Floats] | None = None


def read_fitted(fitted: Any, names: Sequence[str] | None) -> Fitted:
    if hasattr(fitted, "cov_params") and hasattr(fitted, "model"):
        return _from_statsmodels(fitted, names)
    if any(kind.__name__ == "LogisticRegression" for kind in type(fitted).__mro__):
        return _from_scikit_learn(fitted, names)
    raise CpmError(
        f"A {type(fitted).__name__} cannot be imported. Give a table, a fitted statsmodels Logit or binomial GLM, "
        "or a fitted scikit-learn LogisticRegression on unscaled columns."
    )


def _from_statsmodels(results: Any, names: Sequence[str] | None) -> Fitted:
    model = results.model
    family = getattr(model, "family", None)
    link = (type(family).__name__, type(family.link).__name__) if family else None
    if type(model).__name__ != "Logit" and link != ("Binomial", "Logit"):
        raise CpmError("Only a logistic model can be imported: a Logit, or a binomial GLM with the logit link.")
    if np.any(getattr(model, "offset", None)):
        raise CpmError("The model has an offset, which is not among its coefficients. Fit it without one.")
    names = _checked_names(names or model.exog_names, len(results.params))
    terms = [Term(name, float(value)) for name, value in zip(names, results.params, strict=True)]
    frame, proof = getattr(model.data, "frame", None), None
    if frame is not None:
        frame = frame.loc[model.data.row_labels] if frame.index.is_unique else frame
        terms = [*_reference_levels(names, frame), *terms]
        proof = (frame, np.asarray(results.predict(frame)))
    matrix = np.asarray(results.cov_params())
    covariance = (names, matrix) if np.isfinite(matrix).all() else None
    if not any(folded(name) in INTERCEPT_WORDS for name in names):
        terms, covariance = [Term("intercept", 0.0), *terms], None
    plain_rows = np.isin(model.endog, (0, 1)).all() and np.all(getattr(model, "freq_weights", 1) == 1)
    development = Development(patients=len(model.endog), events=int(model.endog.sum())) if plain_rows else None
    return Fitted(terms, covariance, development, proof)


def _reference_levels(names: Sequence[str], frame: Any) -> list[Term]:
    listed: dict[str, set[str]] = {}
    for column, level in filter(None, map(level_of, names)):
        listed.setdefault(column, set()).add(label_key(level))
    return [
        Term(f"{column}[{level}]", None)
        for column, levels in listed.items()
        if column in frame and levels != {"true"}
        for level in sorted(map(str, frame[column].dropna().unique()))
        if label_key(level) not in levels
    ]


def _from_scikit_learn(estimator: Any, names: Sequence[str] | None) -> Fitted:
    if not hasattr(estimator, "coef_"):
        raise CpmError("The LogisticRegression has not been fitted.")
    if list(estimator.classes_) != [0, 1]:
        raise CpmError("Fit the model to an outcome of 0 and 1, so that it is certain which class is the event.")
    names = _checked_names(names or list(getattr(estimator, "feature_names_in_", ())), estimator.coef_.shape[1])
    slopes = (Term(name, float(value)) for name, value in zip(names, estimator.coef_[0], strict=True))
    return Fitted([Term("intercept", float(np.ravel(estimator.intercept_)[0])), *slopes])


def _checked_names(names: Sequence[str], count: int) -> list[str]:
    if len(names) != count:
        raise CpmError(f"Give the name of each of the model's {count} coefficients with names=[...].")
    return list(map(str, names))
