"""Which units reported in which months."""

import numpy as np

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.records import Record


class Coverage(Record):
    months: tuple[str, ...]  # those with any patient, as 2024-03
    patients: dict[str, tuple[int, ...]]  # by unit, then month

    def stopped_early(self) -> list[str]:
        """Units with no patients in the last three months, although their earlier rate predicts ten or more."""
        return [
            unit
            for unit, counts in self.patients.items()
            if not any(counts[-3:]) and 3 * sum(counts) >= 10 * len(np.trim_zeros(counts))
        ]


def find_coverage(cohort: Cohort) -> Coverage | None:
    if cohort.units is None or cohort.dates is None or cohort.window is None:
        return None
    known = ~np.isnan(cohort.dates) & (cohort.units.codes >= 0)
    months, month_codes = np.unique(cohort.months[known], return_inverse=True)
    shape = (len(cohort.units.levels), len(months))
    cells = cohort.units.codes[known].astype(np.intp) * shape[1] + month_codes
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    return Coverage(
        months=tuple(map(str, months.astype("datetime64[M]"))),
        patients={unit: row.tolist() for unit, row in zip(cohort.units.levels, counts, strict=True) if row.any()},
    )
