"""Rows that repeat a patient key. The key is compared, and never stored or quoted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpmregistry.cohort.cells import as_labels
from cpmregistry.cohort.mapping import ColumnMapper
from cpmregistry.errors import CpmError
from cpmregistry.spec.values import Floats, Mask
from cpmregistry.words import counted, listed


def repeated_rows(mapper: ColumnMapper, among: Mask, dates: Floats | None) -> Mask:
    """All but one row of each key. Rows that differ are refused, unless the settings say which to keep."""
    settings, table = mapper.settings, mapper.table
    parts = [as_labels(mapper.column(name)).codes for name in settings.patient_key]
    keyed = among & np.all([codes >= 0 for codes in parts], axis=0)
    if unkeyed := int((among & ~keyed).sum()):
        mapper.notes.append(f"{counted(unkeyed, 'row')} without a whole patient key could not be checked for repeats.")
    rows = np.flatnonzero(keyed)
    if settings.duplicates == "last":
        rows = rows[::-1]
    if dates is not None:  # a row without a date comes last either way
        rows = rows[np.argsort(dates[rows] * (-1 if settings.duplicates == "last" else 1), kind="stable")]
    kept = rows[_first_alike([codes[rows] for codes in parts])]
    copies, originals = rows[kept != rows], kept[kept != rows]
    if settings.duplicates is None and len(copies):
        differing, names = np.zeros(table.size, dtype=bool), []
        for position, column in table.columns.items():
            unlike = np.not_equal(*as_labels(column.take(np.append(copies, originals))).codes.reshape(2, -1))
            differing[copies[unlike]] = True
            names += [f"'{table.header[position]}'"] * bool(unlike.any())
        if names:
            raise CpmError(
                f"The patient key is repeated in {counted(int(differing.sum()), 'row')} with a different "
                f"{listed(names, 5, 'or')}, {table.places(differing)}. Add a column to the key if they are separate "
                "admissions, or set duplicates (--duplicates) to `first` or `last`."
            )
    return np.bincount(copies, minlength=table.size) > 0


def _first_alike(columns: list[NDArray[Any]]) -> NDArray[np.intp]:
    """For each row, the first row with the same codes in every column."""
    alike = np.zeros(len(columns[0]), dtype=np.intp)
    for codes in columns:
        _, first, group = np.unique(alike << 32 | codes, return_index=True, return_inverse=True)
        alike = first[group]
    return alike
