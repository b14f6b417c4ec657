"""Every report and selection works with every kind of event, or refuses with a reason."""

import pytest
from support import PYTHON, Report, needs_root

pytestmark = needs_root

EVENTS = ["cpu-clock", "page-faults", "off-cpu", "syscalls", "disk-requests"]
EVENTS += ["heap-allocated", "heap-allocations", "heap-live", "heap-peak"]
TABLES = ["", "-l", "-d", "--inline", "--lines", "-l --own-code", "-l --frames=script"]
TABLES += [f"--group-by={key}" for key in ("process", "thread", "cpu", "cgroup", "host", "command")]
SELECTIONS = ["-l --since=100ms", "-l --until=-50ms", "-l --process=python*", "-l --thread=py*"]
SELECTIONS += ["-l --user", "-l --focus=.", "-l --host=*", "-l --cpu=0,1", "-l --fold=recursion"]
OTHERS = ["--tree", "--tree=callers", "-c", "-l --children", "--timeline", "--threads", "--leaks"]
OTHERS += [f"-o out.{ending}" for ending in ("html", "svg", "folded", "pb.gz", "callgrind", "csv")]
OTHERS += ["--diff current current -l", "--sql=SELECT(sum(weight))FROM(profile)"]
SCRIPT = """
import os, time
kept = []
for turn in range(30):
    kept.append(bytes(range(200)) * 9999 + str(sum(range(400_000))).encode())
    os.stat('/'), time.sleep(0.005)
os._exit(0)
"""


@pytest.fixture(scope="module")
def recorded(shared_lab):
    everything = ["-e", "page-faults:10", "-g", "--off-cpu", "--heap", "--syscalls"]
    (shared_lab.folder / "app.py").write_text(SCRIPT)
    shared_lab.record(*everything, PYTHON, "app.py")
    return shared_lab


def refusals(lab, event, reports):
    refused = {}
    for report in reports:
        result = lab.run("opreport", f"--event={event}", *report.split(), status=None)
        if result.returncode != 0:
            assert result.returncode in (1, 2) and result.stdout == "", (report, result.stderr)
            (refused[report],) = [line for line in result.stderr.splitlines() if "error: " in line]
            assert "; " in refused[report], f"{report}: no cure in {refused[report]}"
    return refused


@pytest.mark.parametrize("event", EVENTS)
def test_each_report_answers_or_says_why_not(recorded, event):
    reports = TABLES + SELECTIONS + OTHERS
    expected = {"--threads"} if event != "off-cpu" else set()
    expected |= {"--leaks"} if event != "heap-live" else set()
    expected |= {"-l --cpu=0,1"} if event.startswith(("heap", "syscalls")) else set()
    if event == "disk-requests":
        expected = set(reports)
    refused = refusals(recorded, event, reports)
    assert refused.keys() == expected, {key: refused[key] for key in refused.keys() - expected}


@pytest.mark.parametrize("event", [event for event in EVENTS if event != "disk-requests"])
def test_every_table_has_the_same_total(recorded, event):
    def weight(table):
        command = ["opreport", "--format=json", f"--event={event}", *table.split()]
        return Report(recorded.run(*command)).event["weight"]

    assert {table: weight(table) for table in TABLES} == dict.fromkeys(TABLES, weight("-l"))


@pytest.mark.parametrize("event", EVENTS)
def test_listings_and_archives_answer_or_say_why_not(recorded, event):
    for command in (
        "opannotate -s --frames=script",
        "opannotate -s --own-code --format=json",
        "opannotate -a --threshold=5",
        f"oparchive --no-source -o {event}",
    ):
        result = recorded.run(*command.split(), f"--event={event}", status=None)
        errors = [line for line in result.stderr.splitlines() if "error: " in line]
        assert result.returncode in (0, 1, 2) and len(errors) == min(result.returncode, 1), command
        assert all("; " in error for error in errors), errors
        # Allocations have no Python frames, and so no script's lines.
        if "-s" not in command.split() or not event.startswith("heap"):
            assert bool(errors) == (event == "disk-requests"), (command, errors)
