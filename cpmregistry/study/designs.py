"""Ways to keep the patients who fit an update apart from those who judge it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.spec.values import Mask

DesignName = Literal["time", "units", "rows"]
FEWEST_UNITS = 6
_SMALLEST_SHARE = 0.1  # of patients on either side of a usable split


@dataclass(frozen=True)
class Split:
    design: DesignName
    fitting: Mask
    held_back: Mask

    @property
    def usable(self) -> bool:
        return bool(min(self.fitting.mean(), self.held_back.mean()) >= _SMALLEST_SHARE)


def hold_back(cohort: Cohort, seed: int) -> Split:
    """The latest third; failing that a third of the units; failing that a third of the rows."""
    random = np.random.default_rng(seed)
    for split in (by_time(cohort), by_units(cohort, random)):
        if split and split.usable:
            return split
    return by_rows(cohort, random)


def by_time(cohort: Cohort) -> Split | None:
    """Cut between two dates, as near two thirds as can be. Patients without a date are on neither side."""
    if cohort.dates is None:
        return None
    days, patients = np.unique(cohort.dates[~np.isnan(cohort.dates)], return_counts=True)
    if len(days) < 2:
        return None
    last = days[np.argmin(np.abs(np.cumsum(patients)[:-1] - patients.sum() * 2 / 3))]
    return Split("time", cohort.dates <= last, cohort.dates > last)


def by_units(cohort: Cohort, random: np.random.Generator) -> Split | None:
    """Patients without a unit are on the fitting side."""
    if cohort.units is None:
        return None
    present = np.flatnonzero(cohort.units.counts())
    if len(present) < FEWEST_UNITS:
        return None
    held_back = np.isin(cohort.units.codes, random.permutation(present)[: round(len(present) / 3)])
    return Split("units", ~held_back, held_back)


def by_rows(cohort: Cohort, random: np.random.Generator) -> Split:
    held_back = random.permutation(cohort.patients) < cohort.patients / 3
    return Split("rows", ~held_back, held_back)
