"""Text and tables for the terminal. Users' text is never read as markup."""

import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable, Sequence

from rich.cells import cell_len

from cpmregistry.records import plain, readable_json
from cpmregistry.words import printable

_NARROWEST_COLUMN = 24


def width() -> int:
    return min(shutil.get_terminal_size().columns, 140) if sys.stdout.isatty() else 140


def print_json(content: object) -> None:
    sys.stdout.write(readable_json(plain(content)))


def say(text: str = "", indent: str = "") -> None:
    lines = textwrap.wrap(
        printable(text),
        min(width(), 100),
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    print("\n".join(lines))


def heading(text: str) -> None:
    print(f"\n\x1b[1m{printable(text)}\x1b[0m" if sys.stdout.isatty() else f"\n{printable(text)}")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> None:
    """Aligned columns. The widest text wraps to fit the terminal; a number is never cut."""
    cells = [[printable(cell) for cell in row] for row in ([header] if header else []) + list(rows)]
    widths = [
        max(cell_len(line) for cell in column for line in cell.split("\n")) for column in zip(*cells, strict=True)
    ]
    wrappable = [i for i in range(len(widths)) if i not in right]
    while wrappable and sum(widths) + 2 * len(widths) > width():
        if widths[widest := max(wrappable, key=widths.__getitem__)] <= _NARROWEST_COLUMN:
            break
        widths[widest] -= 1
    if header:
        cells.insert(1, ["─" * size for size in widths])
    lines = []
    for row in cells:
        wrapped = [_wrapped(cell, size) for cell, size in zip(row, widths, strict=True)]
        for depth in range(max(map(len, wrapped))):
            parts = (cell[depth] if depth < len(cell) else "" for cell in wrapped)
            lines.append("  ".join(_padded(part, widths[i], i in right) for i, part in enumerate(parts)).rstrip())
    print("\n".join(lines))


def _wrapped(cell: str, size: int) -> list[str]:
    if len(cell) <= size and "\n" not in cell:
        return [cell]
    return [part for line in cell.split("\n") for part in textwrap.wrap(line, size, break_on_hyphens=False)]


def _padded(text: str, size: int, right: bool) -> str:
    padding = " " * (size - cell_len(text))
    return padding + text if right else text + padding
