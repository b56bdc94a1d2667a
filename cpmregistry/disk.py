"""Reading and writing files, with failures put in words."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cpmregistry.errors import CpmError


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise CpmError(f"Cannot {action} {path}: {reason}.") from error


def decoded(content: bytes, path: Path) -> str:
    """By the byte-order mark, else as UTF-8, else as Windows-1252."""
    from bs4 import UnicodeDammit

    # A fixed order, because statistical detectors take some valid UTF-8 for Windows-1252.
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text[:4096]:
        raise CpmError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return text


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which becomes `path` only once it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with explained("write", path):
        if path.exists() and not path.is_file():
            yield path  # /dev/stdout and pipes cannot be replaced
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def refuse_to_overwrite(out: Path | None, *sources: str | Path | None) -> None:
    for source in filter(None, sources):
        if out and out.is_file() and os.path.isfile(source) and out.samefile(source):  # noqa: PTH113
            raise CpmError(f"Writing to {out} would overwrite a file that is being read. Choose another name.")
