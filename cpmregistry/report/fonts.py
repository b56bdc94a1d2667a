"""The report's font, cut down to the characters that a page uses and embedded in it."""

import io
import logging
from base64 import b64encode
from pathlib import Path

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont

FAMILY = "ReportSans, sans-serif"
_FILES = {"normal": "DejaVuSans.ttf", "bold": "DejaVuSans-Bold.ttf"}
_ALWAYS = "".join(map(chr, range(32, 127))) + "·–−•▲▼△▽"


def font_faces(text: str) -> str:
    """CSS that embeds the font."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    rules = []
    for weight, name in _FILES.items():
        font = TTFont(Path(matplotlib.get_data_path(), "fonts", "ttf", name), recalcTimestamp=False)
        subsetter = subset.Subsetter(subset.Options(hinting=False, name_IDs=["*"]))
        subsetter.populate(unicodes=map(ord, set(text + _ALWAYS)))
        subsetter.subset(font)
        font.flavor = "woff"
        font.save(stream := io.BytesIO())
        source = f"url(data:font/woff;base64,{b64encode(stream.getvalue()).decode()})"
        rules.append(f"@font-face {{ font-family: ReportSans; font-weight: {weight}; src: {source}; }}")
    return "\n".join(rules)
