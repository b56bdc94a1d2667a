"""How a registry, and a model within it, are named. It needs no database, so every command can afford it."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

DEFAULT_REGISTRY = "cpm-registry.db"
NAME_PATTERN = r"[^\W_][\w.-]{0,99}"


def _registry_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError("use up to 100 letters, digits, hyphens, dots and underscores, such as icu-audit")
    return name


RegistryName = Annotated[str, AfterValidator(_registry_name)]


def locate(given: str | Path | None, folder: Path = Path()) -> str | Path:
    return given or os.environ.get("CPM_REGISTRY") or folder / DEFAULT_REGISTRY
