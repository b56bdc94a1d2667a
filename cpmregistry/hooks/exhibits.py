"""Tables and series that a strategy hands to the report. They must hold aggregates only."""

from typing import Self

from pydantic import model_validator

from cpmregistry.records import Record


class Table(Record):
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str | int | float | None, ...], ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(len(row) != len(self.header) for row in self.rows):
            raise ValueError("every row needs one cell for each heading")
        return self

    @property
    def numeric_columns(self) -> list[int]:
        return [i for i in range(len(self.header)) if any(isinstance(row[i], int | float) for row in self.rows)]


class Series(Record):
    """Lines over the same steps, such as months."""

    title: str
    steps: tuple[str, ...]
    lines: dict[str, tuple[float, ...]]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.steps or not self.lines or any(len(line) != len(self.steps) for line in self.lines.values()):
            raise ValueError("give at least one line, with one value for each step")
        return self
