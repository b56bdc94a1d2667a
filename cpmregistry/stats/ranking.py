"""Patients in order of risk, with ties pooled: the basis of the c index, risk groups and the smoothed curve."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cpmregistry.errors import NotEstimable
from cpmregistry.stats.basics import Floats

# A risk of 0.05 that has been through log odds and back must stay on its side of a cut at 0.05.
_CUT_TOLERANCE = 1e-13


@dataclass(frozen=True)
class Groups:
    patients: Floats
    observed: Floats
    expected: Floats


@dataclass(frozen=True)
class Ranking:
    sorted_risks: Floats  # one for each patient
    risks: Floats  # distinct and rising
    patients: Floats
    events: Floats

    @classmethod
    def of(cls, outcome: Floats, risks: Floats) -> Self:
        # Non-negative floats sort as their bits do, so the outcome can ride in a spare bit of a plain sort.
        packed = np.sort((risks + 0.0).view(np.int64) << 1 | outcome.astype(np.int64))
        rising = (packed >> 1).view(np.float64)
        starts = np.flatnonzero(np.append(True, rising[1:] != rising[:-1]))
        if len(starts) == len(rising):  # no ties
            return cls(rising, rising, np.ones(len(rising)), (packed & 1).astype(float))
        patients = np.diff(starts, append=len(rising)).astype(float)
        return cls(rising, rising[starts], patients, np.add.reduceat(packed & 1, starts).astype(float))

    def quantiles(self, shares: Floats) -> Floats:
        positions = shares * (len(self.sorted_risks) - 1)
        below = np.floor(positions + 1e-9).astype(int)
        low, high = (self.sorted_risks[below], self.sorted_risks[np.minimum(below + 1, len(self.sorted_risks) - 1)])
        return low + np.maximum(positions - below, 0) * (high - low)

    def equal_sized_groups(self, count: int) -> Groups:
        cuts = np.unique(self.quantiles(np.arange(count + 1) / count))
        return self._grouped(cuts[1:-1])

    def equally_spaced_groups(self, count: int) -> Groups:
        return self._grouped(np.arange(1, count) / count + _CUT_TOLERANCE)

    def _grouped(self, inner_cuts: Floats) -> Groups:
        """Right-closed groups, without the empty ones."""
        starts = np.unique(np.append(0, np.searchsorted(self.risks, inner_cuts, side="right")))
        starts = starts[starts < len(self.risks)]
        totals = (self.patients, self.events, self.patients * self.risks)
        return Groups(*(np.add.reduceat(total, starts) for total in totals))

    def placements(self) -> tuple[Floats, Floats]:
        """At each risk, the share of survivors that an event there outranks, and of events that outrank a survivor."""
        survivors = self.patients - self.events
        below = [(np.cumsum(counts) - counts / 2) / counts.sum() for counts in (survivors, self.events)]
        return below[0], 1 - below[1]

    def c_index(self) -> tuple[float, float | None]:
        """The c index and DeLong's standard error."""
        classes = (self.events, self.patients - self.events)
        sizes = [float(members.sum()) for members in classes]
        if 0 in sizes:
            raise NotEstimable("The c index needs patients with the outcome and patients without it.")
        event_scores, survivor_scores = self.placements()
        c = float(self.events @ event_scores / sizes[0])
        if 1 in sizes:
            return c, None
        parts = zip(classes, (event_scores, survivor_scores), sizes, strict=True)
        return c, float(np.sqrt(sum(members @ (scores - c) ** 2 / (n - 1) / n for members, scores, n in parts)))
