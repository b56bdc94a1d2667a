"""A design matrix that keeps categories as codes, so that a hundred diagnoses cost one pass over the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cpmregistry.stats.basics import Floats

_BLOCK_CELLS = 1 << 16  # rows are multiplied in blocks that fit the processor's cache


@dataclass(frozen=True)
class Factor:
    """Code i + 1 turns on column i. Code 0, the reference, turns on none."""

    codes: NDArray[np.intp]
    columns: tuple[str, ...]

    def totals(self, weights: Floats | None) -> Floats:
        """The sum of the weights at each level, the reference first."""
        return np.bincount(self.codes, weights, len(self.columns) + 1).astype(float)


class Design:
    """Columns in this order: the intercept, the numeric columns, then each factor's."""

    def __init__(self, size: int, numeric: Mapping[str, Floats] | None = None, factors: Sequence[Factor] = ()) -> None:
        numeric = numeric or {}
        self.size = size
        self.dense: Floats = np.stack([np.ones(size), *numeric.values()])
        self.factors = tuple(factors)
        self.columns = ("intercept", *numeric, *(name for factor in factors for name in factor.columns))
        starts = np.cumsum([len(self.dense), *(len(factor.columns) for factor in factors)])
        self.spans = [slice(starts[i], starts[i + 1]) for i in range(len(factors))]

    def take(self, rows: NDArray[np.intp]) -> "Design":
        numeric = dict(zip(self.columns[1:], self.dense[1:, rows], strict=False))
        return Design(len(rows), numeric, [Factor(factor.codes[rows], factor.columns) for factor in self.factors])

    def with_factor(self, factor: Factor) -> "Design":
        return Design(self.size, dict(zip(self.columns[1:], self.dense[1:], strict=False)), [*self.factors, factor])

    def times(self, coefficients: Floats) -> Floats:
        total: Floats = np.dot(coefficients[: len(self.dense)], self.dense)
        for factor, span in zip(self.factors, self.spans, strict=True):
            total += np.append(0, coefficients[span]).take(factor.codes)
        return total

    def transposed_times(self, per_row: Floats) -> Floats:
        return np.concatenate([self.dense @ per_row, *(f.totals(per_row)[1:] for f in self.factors)])

    def gram(self, weights: Floats) -> Floats:
        """X'WX."""
        width = len(self.dense)
        gram = np.zeros((len(self.columns),) * 2)
        step = max(1024, _BLOCK_CELLS // width)
        for start in range(0, self.size, step):
            block = self.dense[:, start : start + step]
            gram[:width, :width] += (block * weights[start : start + step]) @ block.T
        for i, (factor, span) in enumerate(zip(self.factors, self.spans, strict=True)):
            for j, column in enumerate(self.dense):
                gram[span, j] = factor.totals(weights * column)[1:]
            gram[span, span] = np.diag(gram[span, 0])
            for other, other_span in zip(self.factors[:i], self.spans, strict=False):
                shape = (len(factor.columns) + 1, len(other.columns) + 1)
                pairs = np.bincount(factor.codes * shape[1] + other.codes, weights, shape[0] * shape[1])
                gram[span, other_span] = pairs.reshape(shape)[1:, 1:]
        return np.tril(gram) + np.tril(gram, -1).T

    def sparse(self) -> Any:
        from scipy import sparse

        rows = np.arange(self.size)
        indicators = [
            sparse.csc_array((np.ones(self.size), (rows, f.codes)), (self.size, len(f.columns) + 1))[:, 1:]
            for f in self.factors
        ]
        return sparse.hstack([sparse.csc_array(self.dense.T), *indicators], format="csc")
