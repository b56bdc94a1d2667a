"""Forward selection by likelihood-ratio tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cpmregistry.hooks import Fit, NotEstimable, Table, chi_squared_p

LEVEL = 0.05
_TIE = 1e-6  # relative, in P


@dataclass
class Selection:
    """`fit_terms` fits a list of terms, starting from an earlier fit if there is one."""

    fit_terms: Callable[[Sequence[str], Fit | None], Fit]
    terms: list[str]
    steps: list[tuple[str, float | None, int | None, float | None, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.fit = self.fit_terms(self.terms, None)

    def force(self, terms: Sequence[str]) -> None:
        self.terms = [*self.terms, *terms]
        self.fit = self.fit_terms(self.terms, self.fit)

    def choose_among(self, candidates: Sequence[str]) -> None:
        remaining = list(candidates)
        while tests := [test for term in list(remaining) if (test := self._test(term, remaining))]:
            # The statistic decides only where P has underflowed to 0.
            smallest = min(test[0] for test in tests)
            tied = [test for test in tests if test[0] <= smallest * (1 + _TIE)]
            p, statistic, df, term, fit = tied[0] if smallest else max(tied, key=lambda test: test[1])
            self.steps.append((term, statistic, df, p, "entered" if p < LEVEL else "not entered"))
            if p >= LEVEL:
                return
            self.terms, self.fit = [*self.terms, term], fit
            remaining.remove(term)

    def tables(self) -> list[Table]:
        header = ("Best candidate", "χ²", "df", "P", "Decision")
        return [Table(title="Forward selection", header=header, rows=tuple(self.steps))] if self.steps else []

    def _test(self, term: str, remaining: list[str]) -> tuple[float, float, int, str, Fit] | None:
        try:
            fit = self.fit_terms([*self.terms, term], self.fit)
        except NotEstimable:
            fit = None
        if fit is None or fit.rank <= self.fit.rank:
            self.steps.append((term, None, None, None, "skipped: " + ("nothing to estimate" if fit else "separation")))
            remaining.remove(term)
            return None
        statistic, df = self.fit.deviance - fit.deviance, fit.rank - self.fit.rank
        return chi_squared_p(statistic, df), statistic, df, term, fit
