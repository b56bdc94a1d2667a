"""The report's font, cut down to the characters that a page uses and embedded in it."""

import io
import logging
from base64 import b64encode
from functools import lru_cache
from pathlib import Path

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont

FAMILY = "ReportSans, sans-serif"
_FILES = {"normal": "DejaVuSans.ttf", "bold": "DejaVuSans-Bold.ttf"}
_ALWAYS = "".join(map(chr, range(32, 127))) + "·–−•▲▼△▽×÷’“”αβφτχλ²√…→≥≤\u00a0"


def font_faces(text: str) -> str:
    """CSS that embeds the font."""
    return _font_faces(frozenset(text + _ALWAYS))


@lru_cache(maxsize=8)
def _font_faces(characters: frozenset[str]) -> str:
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    rules = []
    for weight, name in _FILES.items():
        font = TTFont(Path(matplotlib.get_data_path(), "fonts", "ttf", name), recalcTimestamp=False)
        subsetter = subset.Subsetter(subset.Options(hinting=False, name_IDs=["*"]))
        subsetter.populate(unicodes=map(ord, characters))
        subsetter.subset(font)
        font.flavor = "woff"
        font.save(stream := io.BytesIO())
        source = f"url(data:font/woff;base64,{b64encode(stream.getvalue()).decode()})"
        rules.append(f"@font-face {{ font-family: ReportSans; font-weight: {weight}; src: {source}; }}")
    return "\n".join(rules)
