"""Completing a structure: a model whose levels, knots and coefficients are its user's to give."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from cpmregistry.spec.derived import Spline
from cpmregistry.spec.model import Model


def open_splines(model: Model) -> dict[str, int]:
    """How many knots each expression awaits."""
    splines = (variable for variable in model.derived.values() if isinstance(variable, Spline))
    return {spline.spline: spline.knots for spline in splines if isinstance(spline.knots, int)}


def completion(
    model: Model, levels: Mapping[str, Sequence[str]], knots: Mapping[str, Sequence[float]]
) -> dict[str, Any]:
    """The changes that fix these inputs' levels and these splines' knots, whatever their number."""
    inputs = {
        name: spec.model_copy(update={"levels": tuple(levels[name]), "levels_from_data": False})
        if spec.levels_from_data and name in levels
        else spec
        for name, spec in model.inputs.items()
    }
    derived: dict[str, Any] = {}
    parts_of: dict[str, list[str]] = {}
    for name, variable in model.derived.items():
        if not (isinstance(variable, Spline) and isinstance(variable.knots, int) and variable.spline in knots):
            derived[name] = variable
            continue
        places, stem = list(knots[variable.spline]), re.sub(r"_\d+$", "", name)
        parts_of[name] = [f"{stem}_{part}" for part in range(1, max(len(places) - 1, 2))]
        derived |= {new: dict(variable) | {"knots": places, "part": i} for i, new in enumerate(parts_of[name], 1)}
    terms = dict.fromkeys(new for term in model.to_estimate for new in parts_of.get(term, [term]))
    return {"inputs": inputs, "derived": derived, "to_estimate": tuple(terms)}
