"""How a table's columns become a model's inputs, the outcome, the unit and the date."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field

from cpmregistry.records import Record
from cpmregistry.spec.expression import ExpressionError, Text, names_in
from cpmregistry.spec.merging import QUALIFIER

# A column's name, however odd, or else an expression. Which of the two is known once the table is open.
Source = Text


EVERY_COLUMN = "*"
Codes = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given], Text | list[Text]),
]


def _for_every_column(given: object) -> object:
    return given if isinstance(given, dict) else {EVERY_COLUMN: given}


class DataSettings(Record):
    outcome: Source | None = Field(None, description="True or 1 where the patient had the outcome.")
    unit: Source | None = None
    date: Source | None = None
    where: Source | None = Field(None, description="Only rows for which this is true are analysed.")
    inputs: dict[str, Source] = Field({}, description="By default an input is the column of its name.")
    missing_codes: Annotated[
        dict[str, Codes],
        BeforeValidator(_for_every_column, Text | list[Text] | dict[str, Codes]),
        Field(description="Values that mean not recorded: a list for every column but the unit, or lists by column."),
    ] = {}
    invalid: Literal["stop", "missing"] = "stop"
    decimal: Literal["point", "comma"] | None = None
    date_format: str | None = Field(None, description="day-first, month-first, or a pattern like %d.%m.%y")
    unit_case: Literal["ignore", "keep"] | None = Field(None, description="Whether `icu1` is `ICU1`.")

    def for_inputs(self, inputs: Collection[str]) -> Self:
        """Without the mappings of other models' inputs."""
        stems = {name.partition(QUALIFIER)[0] for name in inputs}
        kept = {name: source for name, source in self.inputs.items() if name.partition(QUALIFIER)[0] in stems}
        return self.model_copy(update={"inputs": kept})

    def columns_named(self, inputs: Sequence[str], further: Sequence[str] = ()) -> list[str]:
        """Every name that could be a column to read."""
        roles = filter(None, (self.outcome, self.unit, self.date, self.where))
        names, unmapped = [], [*inputs, *(name.partition(QUALIFIER)[0] for name in inputs)]
        for text in (*roles, *further, *self.inputs.values(), *(name for name in unmapped if name not in self.inputs)):
            names.append(text)
            with suppress(ExpressionError):
                names += names_in(text)
        return list(dict.fromkeys(names))
