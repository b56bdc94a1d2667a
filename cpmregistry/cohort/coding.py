"""What one column's codes mean, by the settings' missing codes and recoding and by the file's value labels."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpmregistry.cohort.cells import Reading, recoded, typed_number
from cpmregistry.cohort.settings import EVERY_COLUMN, DataSettings
from cpmregistry.cohort.table import header_key
from cpmregistry.spec.values import TRUTH_WORDS, Floats, Kind, Mask, label_key


class Coding:
    def __init__(self, name: str, value_labels: Mapping[str, str], settings: DataSettings, is_unit: bool) -> None:
        def applies(column: str) -> bool:
            return not is_unit if column == EVERY_COLUMN else header_key(column) == header_key(name)

        given: dict[str, str | None] = {}
        for column, codes in settings.missing_codes.items():
            given |= dict.fromkeys(map(label_key, codes)) if applies(column) else {}
        for column, meanings in settings.recode.items():
            given |= {label_key(old): new for old, new in meanings.items()} if applies(column) else {}
        code_of = {label_key(label): code for code, label in value_labels.items()}
        given = {code_of[word]: given[word] for word in code_of.keys() & given.keys()} | given
        self.is_unit = is_unit
        self.given = {old: new and code_of.get(label_key(new), new) for old, new in given.items()} if is_unit else given
        self.value_labels = value_labels
        self.labelled = {code: label for code, label in value_labels.items() if code not in given}

    def cells(self, column: Any, kind: Kind, named: Collection[str] = ()) -> Any:
        """Value labels stand in for codes where they suit the use, and the labels that it has `named`."""
        words = set(map(label_key, self.labelled.values()))
        if kind == "category":
            suit = not words.isdisjoint(named) or (not self.is_unit and self.labelled.keys().isdisjoint(named))
        else:
            suit = kind == "boolean" and len({TRUTH_WORDS.get(word) for word in words} - {None}) == 2
        if suit:
            return recoded(
                column,
                self.labelled | {old: new and self.value_labels.get(new, new) for old, new in self.given.items()},
            )
        later = self._renumberings() if kind == "number" else {}
        return recoded(
            column, {old: new for old, new in self.given.items() if not new or typed_number(old) not in later}
        )

    def renumbered(self, reading: Reading) -> Reading:
        """Numbers are matched by value once they have been read, so that 99.9 is also 99,90."""
        values = reading.values
        for old, new in self._renumberings().items():
            values = np.where(reading.values == old, new, values)
        return replace(reading, values=values)

    def labelled_among_measurements(self, values: Floats) -> Mask:
        """A label on a few of a column's values, such as 99 for unknown, shows that they may not be measurements."""
        if not self.labelled:
            return np.zeros(len(values), dtype=bool)
        rows = np.isin(values, [number for code in self.labelled if (number := typed_number(code)) is not None])
        return rows & (~rows & ~np.isnan(values)).any()

    def _renumberings(self) -> dict[float, float]:
        pairs = ((typed_number(old), np.nan if new is None else typed_number(new)) for old, new in self.given.items())
        return {old: new for old, new in pairs if old is not None and new is not None}
