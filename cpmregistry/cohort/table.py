"""A table as it was read, before any value has been given a meaning."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from cpmregistry.errors import CpmError
from cpmregistry.spec.values import Mask
from cpmregistry.words import folded, listed

PLACES_SHOWN = 5


def header_key(name: str) -> str:
    return folded(name.replace("_", " "))


def matching_positions(header: Sequence[str], wanted: Iterable[str] | None) -> list[int]:
    """Where the wanted columns are. None asks for all."""
    keys = set(map(header_key, wanted or ()))
    return [i for i, name in enumerate(header) if wanted is None or header_key(name) in keys]


@dataclass(frozen=True)
class Table:
    name: str
    header: tuple[str, ...]
    columns: dict[int, pa.ChunkedArray]  # by position in the header; only those that were asked for
    size: int
    place_word: str = "row"
    place_of: Callable[[int], object] = lambda row: row + 1
    # Where commas do not separate fields, 1.234 may be a thousand; other cells may settle it.
    points_may_group: bool = False
    sample_cells: Sequence[str] = field(default=())

    def position(self, name: str) -> int | None:
        found = [i for i in self.columns if header_key(self.header[i]) == header_key(name)]
        exact = [i for i in found if self.header[i] == name]
        if len(exact or found) > 1:
            raise CpmError(f"{self.name} has more than one column called '{name}'. Rename or remove one.")
        return next(iter(exact or found), None)

    def places(self, rows: Mask) -> str:
        numbers = np.flatnonzero(rows)
        shown = [self.place_of(int(row)) for row in numbers[:PLACES_SHOWN]]
        if len(numbers) > PLACES_SHOWN:
            return f"first at {self.place_word}s {listed(shown)}"
        return f"at {self.place_word}{'s' if len(shown) > 1 else ''} {listed(shown)}"
