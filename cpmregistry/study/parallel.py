"""Running numbered tasks on every core. A task depends only on its number, never on the workers."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from cpmregistry.progress import tracked

T = TypeVar("T")


def in_parallel(task: Callable[..., T], shared: Sequence[Any], count: int, label: str) -> list[T]:
    from joblib import Parallel, delayed

    calls = (delayed(task)(number, *shared) for number in range(count))
    return list(tracked(Parallel(n_jobs=-1, prefer="threads", return_as="generator")(calls), count, label))
