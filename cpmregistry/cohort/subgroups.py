"""Groups of patients in which a plan asks for the model to be checked."""

from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field, field_validator, model_validator

from cpmregistry.cohort.mapping import ColumnMapper
from cpmregistry.cohort.settings import Source
from cpmregistry.records import Record
from cpmregistry.spec.expression import Name
from cpmregistry.spec.values import Labels, blanked, distinct_labels, labels
from cpmregistry.words import natural_order


class Subgroup(Record):
    of: Source = Field(description="A column, an input or an expression.")
    cuts: tuple[float, ...] = Field((), max_length=20, description="For a number: where each band starts.")
    top: int = Field(12, ge=1, le=50, description="For labels: how many of the commonest to show.")

    @classmethod
    def short_form(cls) -> dict[str, Any]:
        return {"type": "string"}

    @model_validator(mode="before")
    @classmethod
    def _from_bare_column(cls, content: Any) -> Any:
        return {"of": content} if isinstance(content, str) else content

    @field_validator("cuts")
    @classmethod
    def _in_order(cls, cuts: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(cuts)))

    def read(self, mapper: ColumnMapper) -> Labels:
        source = mapper.source(self.of) or self.of
        node = mapper.node(source)
        kind = mapper.kind(node) or (mapper.apparent_kind(node.name) if isinstance(node, Name) else "number")
        if kind == "boolean":
            return Labels(np.nan_to_num(mapper.numbers(source, kind), nan=-1).astype(np.int32), ("No", "Yes"))
        if not self.cuts:
            found = labels(mapper.mapped(source, "category"))
            # A number with many values is a measurement, unless `top` says that it is a code.
            if kind != "number" or len(found.levels) <= self.top or "top" in self.model_fields_set:
                return found.recoded(distinct_labels(sorted(found.levels, key=natural_order)))
        values = mapper.numbers(source, "number")
        cuts = self.cuts or sorted({float(f"{cut:.2g}") for cut in np.nanquantile(values, [0.25, 0.5, 0.75])})
        bands = (f"Under {cuts[0]:g}", *(f"{a:g} to under {b:g}" for a, b in pairwise(cuts)), f"{cuts[-1]:g} and over")
        return labels(blanked(Labels(np.digitize(values, cuts).astype(np.int32), bands), np.isnan(values)))
