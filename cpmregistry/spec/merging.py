"""Several models side by side: one name for what is the same, and separate names for what differs."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from cpmregistry.spec.expression import renamed
from cpmregistry.spec.inputs import Input
from cpmregistry.spec.model import INTERCEPT, Corroboration, Model, Score
from cpmregistry.spec.scoring import SCORE
from cpmregistry.words import listed

QUALIFIER = "__"
_EXPRESSION_KEYS = ("when", "otherwise", "missing", "value", "of", "rows", "columns", "spline")
_WEAKEST_FIRST = ("structure only", "single source", "mixed", "good", "strong")


def qualified(name: str, model: Model) -> str:
    """`urgency` in euroscore-ii is `urgency__euroscore_ii`."""
    return name + QUALIFIER + re.sub(r"[\W_]+", "_", model.name).strip("_")


def harmonised(models: Sequence[Model], mapped: Collection[str] = ()) -> list[Model]:
    """The same models, with later ones' variables qualified where an earlier one defines the name otherwise.

    An input is also qualified if its qualified name is in `mapped`, which is how a user gives it its own column.
    """
    meanings: dict[str, Any] = {}
    result = []
    for position, model in enumerate(models):
        names: dict[str, str] = {}
        for name in [*model.inputs, *model.blank_scorer().order]:
            meaning, new = _meaning(model, name, names), name
            own_column = position > 0 and name in model.inputs and qualified(name, model) in mapped
            while own_column or not _same(meanings.setdefault(new, meaning), meaning):
                new, own_column = qualified(new, model), False
            names[name] = new
        result.append(model if all(old == new for old, new in names.items()) else _with_names(model, names))
    return result


def merged(models: Sequence[Model], weights: Iterable[float], intercept: float = 0.0) -> Model:
    """One model whose log odds are `intercept` plus the weighted sum of theirs. They must be harmonised."""
    fields: dict[str, Any] = {"inputs": {}, "derived": {}, "coefficients": {}}
    for model, weight in zip(models, weights, strict=True):
        for name, spec in model.inputs.items():
            fields["inputs"][name] = _narrowed(fields["inputs"].get(name, spec), spec)
        fields["derived"] |= {name: fields["derived"].get(name, variable) for name, variable in model.derived.items()}
        for term, value in model.coefficients.items():
            if isinstance(value, dict):
                total = fields["coefficients"].setdefault(term, {})
                total |= {level: total.get(level, 0.0) + weight * number for level, number in value.items()}
            else:
                fields["coefficients"][term] = fields["coefficients"].get(term, 0.0) + weight * value
        intercept += weight * model.columns[INTERCEPT]
    for key in ("exclude", "invalid", "notes", "never_called"):
        fields[key] = tuple(dict.fromkeys(item for model in models for item in getattr(model, key)))
    if len(models) > 1:
        checks = [(model.heading, model.corroboration) for model in models if model.corroboration]
        fields["name"] = "+".join(model.name for model in models)[:190]
        fields["title"] = f"Combination of {listed(model.heading for model in models)}"
        fields["citation"] = " ".join(dict.fromkeys(model.citation for model in models if model.citation)) or None
        fields["population"] = None
        fields["corroboration"] = (
            checks
            and Corroboration(
                level=min((check.level for _, check in checks), key=_WEAKEST_FIRST.index),
                note=" ".join(f"{heading}: {check.note}" for heading, check in checks),
            )
        ) or None
    score = next((model.score for model in models if model.score), None)
    stale = dict.fromkeys(("covariance", "multiplier", "development", "state"))
    return models[0].changed(**fields, **stale, score=score, intercept=intercept)


def _meaning(model: Model, name: str, names: Mapping[str, str]) -> Any:
    """What must agree for two variables to be one. Labels need not."""
    if name in model.inputs:
        return model.inputs[name]
    if name in model.derived:
        return {key: value for key, value in _renamed_fields(model.derived[name], names).items() if key != "label"}
    return sorted(names[component] for component in model.sources(SCORE))


def _same(first: Any, second: Any) -> bool:
    if not (isinstance(first, Input) and isinstance(second, Input)):
        return bool(first == second)
    rules = [(spec.type, set(spec.levels or ()), spec.missing, spec.optional) for spec in (first, second)]
    return rules[0] == rules[1] and len({first.unit, second.unit} - {None}) < 2


def _narrowed(first: Input, second: Input) -> Input:
    lowest = max((spec.min for spec in (first, second) if spec.min is not None), default=None)
    highest = min((spec.max for spec in (first, second) if spec.max is not None), default=None)
    return first.model_copy(update={"min": lowest, "max": highest})


def _renamed_fields(record: Any, names: Mapping[str, str]) -> dict[str, Any]:
    fields = dict(record)
    for key in _EXPRESSION_KEYS:
        if isinstance(value := fields.get(key), str):
            fields[key] = renamed(value, names)
        elif value:
            fields[key] = tuple(renamed(text, names) for text in value)
    return fields


def _with_names(model: Model, names: Mapping[str, str]) -> Model:
    derived: dict[str, Any] = {names[name]: _renamed_fields(v, names) for name, v in model.derived.items()}
    score = model.score and Score(label=model.score.label, components=tuple(names[c] for c in model.score.components))
    if score and names[SCORE] != SCORE:
        derived[names[SCORE]], score = {"label": score.label, "value": " + ".join(score.components)}, None
    covariance = model.covariance
    if covariance:
        parts = (column.partition("[") for column in covariance.columns)
        columns = tuple(names.get(term, term) + bracket + level for term, bracket, level in parts)
        covariance = covariance.model_copy(update={"columns": columns})
    return model.changed(
        inputs={names[name]: spec for name, spec in model.inputs.items()},
        derived=derived,
        score=score,
        exclude=[_renamed_fields(rule, names) for rule in model.exclude],
        invalid=[_renamed_fields(rule, names) for rule in model.invalid],
        coefficients={names[term]: value for term, value in model.coefficients.items()},
        to_estimate=[
            names[term]
            for term in model.to_estimate or ([SCORE] if model.score and not score and model.intercept is None else [])
        ],
        covariance=covariance,
        state=None,
    )
