import json
import resource
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest
from helpers import cpm, cpm_json, simulated, write_plan

import cpmregistry
from cpmregistry.registry import registry as registry_module
from cpmregistry.schedule import due_after

RUN = [sys.executable, "-m", "cpmregistry", "run", "plan.yaml", "--no-pdf"]


@pytest.fixture
def days_pass(monkeypatch):
    start = registry_module.now()
    return lambda days: monkeypatch.setattr(registry_module, "now", lambda: start + timedelta(days=days))


def later(frame, years=3):
    return frame.assign(date=(pd.to_datetime(frame["date"]) + pd.Timedelta(days=365 * years)).dt.strftime("%Y-%m-%d"))


def reports():
    return len(list(Path().rglob("report.html")))


@pytest.mark.parametrize(
    ("every", "last", "due"),
    [
        ("2 years", "2024-02-29", "2026-02-28"),
        ("1 month", "2025-01-31", "2025-02-28"),
        ("2 weeks", "2025-12-25", "2026-01-08"),
    ],
)
def test_intervals(every, last, due):
    assert str(due_after(every, date.fromisoformat(last))) == due


def test_a_daily_job_runs_only_when_due_and_never_on_stale_data(registry, tmp_path, days_pass):
    first = simulated(9000, shift=0.6)
    command = ("run", write_plan(tmp_path, first, every="6 months"), "--if-due", "--no-pdf")
    assert cpm_json(*command)["recommendation"]["action"] == "update"
    (standing,) = cpm_json("status")["models"]
    assert (standing["in_force"], standing["since"], standing["candidates"], standing["due"]) == (1, None, [2], False)
    Path("data.csv").unlink()  # not even read
    days_pass(170)
    assert cpm_json(*command) == {
        "status": "not-due",
        "due": standing["next_review"],
        "reason": f"The next review is due on {standing['next_review']}.",
    }

    days_pass(190)
    first.to_csv("data.csv", index=False)
    assert cpm_json(*command)["status"] == "stale" and "(due)" in cpm("status").stdout
    cpm(*command, "--fail-on=stale", status=3)
    cpm("approve", "audit@2", "--by=Chair", "--reason=Agreed")
    assert cpm_json(*command)["status"] == "stale" and reports() == 1

    pd.concat([first, later(simulated(9000, 1, shift=0.6))]).to_csv("data.csv", index=False)
    result = cpm_json(*command)
    assert (result["registered_model"]["version"], result["patients"], result["recommendation"]["action"]) == (
        2,
        9000,
        "keep",
    )
    assert cpm_json(*command)["status"] == "not-due" and reports() == 2


def test_a_repeated_run_is_marked_stale_and_does_not_restart_the_clock(tmp_path, days_pass):
    frame = simulated(shift=0.8)
    cpmregistry.run(write_plan(tmp_path, frame, every="1 year"), pdf=False)
    before = cpmregistry.status().models
    days_pass(100)
    done = cpmregistry.run(write_plan(tmp_path, frame.sample(frac=1, random_state=0), every="1 year"), pdf=False)
    assert cpmregistry.status().models == before and done.result.registered_candidate.version == 2
    assert "The data are stale" in (done.folder / "report.html").read_text()


@pytest.mark.parametrize(("shift", "expected"), [(0, 1), (0.7, 2)])
def test_drift_can_bring_a_review_forward(tmp_path, shift, expected):
    first = simulated(9000)
    for frame in (first, pd.concat([first, later(simulated(3000, 1, shift=shift))])):
        cpm("run", write_plan(tmp_path, frame, every="2 years", review_on_drift=True), "--if-due", "--no-pdf")
    assert reports() == expected


@pytest.mark.parametrize(("finding", "status"), [("alarm", 0), ("alarms,miscalibration", 3), ("doom", 2)])
def test_fail_on(tmp_path, finding, status):
    cpm("run", write_plan(tmp_path, simulated(shift=0.8)), "--no-pdf", "--fail-on", finding, status=status)
    assert reports() == (status != 2)


def test_overlapping_runs_do_not_collide(registry, tmp_path):
    write_plan(tmp_path, simulated(shift=0.8), every="1 year")
    runs = [
        subprocess.Popen([*RUN, "--if-due"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(3)
    ]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert (reports(), cpmregistry.verify().events) == (1, 3)


@pytest.mark.parametrize(("limit", "message"), [(20_000, "Is the disk full?"), (100_000, "Error: Cannot write")])
def test_a_full_disk_gives_a_clear_error_and_leaves_nothing(tmp_path, limit, message):
    write_plan(tmp_path, simulated(shift=0.8))
    cpmregistry.register("saps-3", "other")
    done = subprocess.run(
        RUN,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr
    assert reports() == 0 and cpmregistry.verify().events == 1 and not list(tmp_path.glob(".cpm*"))


KILLER = """
import glob, os, random, signal, time
import cpmregistry, cpmregistry.api.run, cpmregistry.report.files, alembic.command, scipy.linalg

DRAFTS = "reports/.cpm-draft-*/0.partial"

def start(number):
    if not (child := os.fork()):
        cpmregistry.run(f"plan-{number}.yaml", pdf=False)
        os._exit(0)
    return child

began = time.monotonic()
os.waitpid(start(100), 0)
whole, chance = time.monotonic() - began, random.Random(0)
for number in range(100):
    seen, until, child = set(glob.glob(DRAFTS)), time.monotonic() + 20, start(number)
    # Half are killed at any moment, and half within milliseconds of starting to write.
    time.sleep(chance.uniform(0, whole) * (number % 2))
    while not number % 2 and time.monotonic() < until:
        if set(glob.glob(DRAFTS)) - seen or glob.glob(f"reports/audit{number}-*"):
            time.sleep(chance.uniform(0, 0.004))
            break
        time.sleep(0.0005)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
"""


@pytest.mark.external
def test_a_hundred_killed_runs_leave_a_sound_registry_and_no_partial_report(tmp_path):
    for number in range(101):
        write_plan(
            tmp_path, simulated(600, shift=1.5, units=4), name=f"audit{number}", strategies=["intercept"]
        ).rename(f"plan-{number}.yaml")
    subprocess.run([sys.executable, "-c", KILLER], check=True)
    assert cpmregistry.verify().events % 3 == 0  # a baseline, a candidate and the run, or none of them
    folders = list(Path("reports").glob("audit*"))
    assert 1 <= len(folders) < 101
    for folder in folders:
        assert len(list(folder.iterdir())) == 5 and (folder / "report.html").read_text().rstrip().endswith("</html>")
        cpmregistry.verify(head=json.loads((folder / "result.json").read_text())["chain_head"])
    assert all(path.read_text().rstrip().endswith("</html>") for path in Path().rglob("report.html"))


def test_late_news_of_deaths_is_not_stale(tmp_path):
    frame = simulated()
    cpmregistry.run(write_plan(tmp_path, frame), pdf=False)
    frame.loc[:39, "died"] = 1
    assert cpmregistry.run(write_plan(tmp_path, frame), pdf=False).result.stale_since is None
