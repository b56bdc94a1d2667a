"""What an updating strategy is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from cpmregistry.cohort.cohort import Cohort
from cpmregistry.records import Record
from cpmregistry.spec.model import Model


class Options(Record):
    """A strategy's settings. Subclass it; values arrive as text and pydantic converts them."""


@dataclass(frozen=True)
class Update:
    model: Model
    summary: str  # one sentence saying what was done
    parameters: int  # how many numbers were estimated; fewer is simpler
    held: Sequence[str] = ()  # columns that the data could not estimate


class Strategy(ABC):
    """Takes models and returns a model. Raise `NotEstimable` to say why it cannot."""

    name: ClassVar[str]
    label: ClassVar[str]
    description: ClassVar[str]
    options: ClassVar[type[Options]] = Options
    needs_equation: ClassVar[bool] = True  # False if it can start from a score or a structure

    @abstractmethod
    def fit(self, models: Sequence[Model], cohort: Cohort, options: Any) -> Update:
        """Fit to the cohort, leaving the arguments unchanged. The model in use comes first."""
