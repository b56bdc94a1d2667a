"""Timing whole processes and calls, and printing what was found."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

REPEATS = 3
_LONG = 15  # seconds, past which a thing is timed once
# A small parent, because a process's peak memory starts from that of the one it was forked from.
_MEASURER = """
import os, sys
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
print(usage.ru_maxrss, file=open(sys.argv[1], "w"), flush=True)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float = 0.0
    output: str = ""


def process(*words: object) -> Timed:
    def once() -> Timed:
        with tempfile.NamedTemporaryFile("r") as peak:
            began = time.perf_counter()
            command = [sys.executable, "-S", "-c", _MEASURER, peak.name, *map(str, words)]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
            return Timed(time.perf_counter() - began, int(peak.read()) / 2**20, done.stdout)

    return _median(once)


def cpm(*words: object) -> Timed:
    return process(Path(sys.executable).with_name("cpm"), *words)


def peer(*words: object) -> Timed:
    return process(sys.executable, Path(__file__).with_name("peer.py"), *words)


def call(function: Callable[[], object]) -> Timed:
    def once() -> Timed:
        began = time.perf_counter()
        function()
        return Timed(time.perf_counter() - began)

    return _median(once)


def _median(once: Callable[[], Timed]) -> Timed:
    found = [once()]
    found += [once() for _ in range(REPEATS - 1 if found[0].seconds < _LONG else 0)]
    return sorted(found, key=lambda each: each.seconds)[len(found) // 2]


def report(
    case: str, ours: Timed, theirs: Timed | None = None, *, under: float | None = None, times: float = 1
) -> None:
    """The target is to take `under` so many seconds, or to be so many `times` as fast as the peer."""
    line = f"{case:<62}{ours.seconds:7.3f} s" + (f"{ours.gigabytes:6.2f} GiB" if ours.gigabytes else " " * 10)
    if theirs:
        ratio = theirs.seconds / ours.seconds
        line += f"   peer {theirs.seconds:.3f} s, {ratio:.1f} times; target {times:g}{', MISSED' * (ratio < times)}"
    if under:
        line += f"   target {under:g} s{', MISSED' * (ours.seconds > under)}"
    print(line.rstrip(), flush=True)
