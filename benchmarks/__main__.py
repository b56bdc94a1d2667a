import argparse
import contextlib
import os
import tempfile

from benchmarks import commands, parts, resampling, reviews

GROUPS = {
    "resampling": resampling.run,
    "reviews": reviews.run,
    "scale": reviews.scale,
    "commands": commands.run,
    "reading": parts.reading,
    "scoring": parts.scoring,
    "strategies": parts.strategies,
    "registry": parts.registry,
}

parser = argparse.ArgumentParser("python -m benchmarks", description="Time cpmregistry on simulated data.")
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; by default, all")
chosen = parser.parse_args().groups or list(GROUPS)
if set(chosen) - set(GROUPS):
    parser.error(f"the groups are {', '.join(GROUPS)}")
os.environ.pop("CPM_REGISTRY", None)  # so that no run reaches a real registry
for name in chosen:
    print(f"\n{name.capitalize()}")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        GROUPS[name]()
