"""Selecting by time and by thread, and the timeline."""

import datetime
import re

import pytest
from stacks import folded
from support import line_of, need

PHASES = {"phase_a", "phase_b"}


@pytest.fixture(scope="module")
def phases(shared_lab):
    shared_lab.record("-g", shared_lab.build("phases", "phases.c", "-pthread"), "3000")
    return shared_lab


def seen(lab, *options, **more):
    return set(lab.report("-l", *options, **more).by("symbol")) & PHASES


def test_a_second_inside_each_phase_shows_only_that_phase(phases):
    assert seen(phases) == PHASES
    assert seen(phases, "--since=1s", "--until=2s") == {"phase_a"}
    assert seen(phases, "--since", "4", "--until", "5000ms") == {"phase_b"}
    assert seen(phases, "--since", "-2s", "--until=-1s") == {"phase_b"}
    assert seen(phases, "until:2s") == {"phase_a"}


def test_clock_times_select_the_same_as_offsets(phases):
    (start,) = phases.query("SELECT started_ns FROM runs")[0]
    zone = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    expected = phases.report("--since=4s", "--until=5s").total
    for form, where in [
        ("%H:%M:%S.%f", zone),
        ("%Y-%m-%d %H:%M:%S.%f", zone),
        ("%Y-%m-%dT%H:%M:%S.%fZ", datetime.timezone.utc),
    ]:
        since, until = (
            datetime.datetime.fromtimestamp(start / 1e9 + offset, where).strftime(form)
            for offset in (4, 5)
        )
        report = phases.report("--since", since, "--until", until, env={"TZ": "IST-5:30"})
        assert report.total == expected > 0


def test_ranges_add_up_and_say_what_was_read(phases):
    whole = phases.report()
    parts = [phases.report(*options) for options in (["--until=2.03"], ["--since=2.03"])]
    assert sum(part.total for part in parts) == whole.total
    assert parts[0].event["filtered"] == parts[1].total
    assert "Time: 2s to 3s of 6" in phases.run("opreport", "--since=2.03", "--until=2.98").stdout
    assert "Time: 1s to 1.1s " in phases.run("opreport", "--since=1.01", "--until=1.02").stdout


def test_every_tool_and_format_takes_the_selection(phases):
    late = ["--since=4s", "--until=5s"]
    total = phases.report(*late).total
    assert folded(phases, *late).total() == phases.report("--tree", "-t0", *late).total == total
    lines = phases.annotation(*late)
    assert lines.total == total and lines.top("line") == line_of("phases.c", "phase_b")
    assert "phase_a" not in phases.run("opreport", "--format=callgrind", *late).stdout


def test_threads_and_processes_by_name(phases):
    assert seen(phases, "--thread=second*") == seen(phases, "thread:second phase") == {"phase_b"}
    assert seen(phases, "--exclude-thread=second phase") == {"phase_a"}
    assert seen(phases, "--process=pha*") == PHASES
    assert "no samples match" in phases.refusal("opreport", "--process=other")


def test_kernel_and_user_part_the_samples(phases):
    user = phases.report("--user")
    assert "vmlinux" not in user.by("image")
    assert user.event["filtered"] == phases.report().samples(image="vmlinux")
    if user.event["filtered"] > 0:
        assert set(phases.report("--kernel").by("image")) == {"vmlinux"}


def test_several_sessions_are_selected_each_from_its_own_start(phases):
    need("sqlite3")
    for name in ("one", "two"):
        phases.query(f"VACUUM INTO '{phases.session}/{name}.db'")
    phases.run(
        "sqlite3",
        phases.session / "two.db",
        *(
            f"UPDATE {table} SET started_ns = started_ns + 9e9, ended_ns = ended_ns + 9e9"
            for table in ("runs", "slices")
        ),
    )
    alone = phases.report("-l", "--since=4s")
    both = phases.report("-l", "--since=4s", "session:one,two")
    assert both.total == 2 * alone.total and len(both.rows) == len(alone.rows)


def test_timeline_shows_when_each_thread_ran(phases):
    chart = phases.run("opreport", "--timeline").stdout
    step = re.search(r"A column is (\d+) ms", chart)
    middle = 3000 // int(step[1])
    first, second = (
        re.findall(rf"^{name} \(.*│(.*)│", chart, re.M) for name in ("phases", "second phase")
    )
    busiest = max(first, key=lambda track: len(track.strip()))
    assert " " not in busiest[1 : middle - 1] and not busiest[middle + 2 : -2].strip()
    assert " " not in second[0][middle + 2 : -2] and not second[0][: middle - 1].strip()

    rows = phases.report("--timeline", "-l")
    assert rows.total == phases.report().total
    assert max(row["until_ns"] for row in rows.where(symbol="phase_a")) < 4e9
    assert min(row["since_ns"] for row in rows.where(symbol="phase_b")) > 2.8e9


def test_timeline_names_the_range_of_a_spike(lab):
    lab.record("sh", "-c", f"sleep 1; {lab.build('work', 'named.c')} 300; sleep 2")
    hint = lab.run("opreport", "--timeline").stderr
    options = re.search(r"put -l (--since=\S+) (--until=\S+)", hint).groups()
    assert lab.report("-l", *options).top("symbol") == "work"


def test_timeline_joins_a_storm_of_short_processes(lab):
    work = lab.build("work", "named.c")
    brief = lab.build("brief", "named.c")
    lab.record("sh", "-c", f"{work} 1000; for i in $(seq 40); do {brief} 5; done")
    chart = lab.run("opreport", "--timeline").stdout
    assert re.search(r"^work \(\d+\) ", chart, re.M)
    # One that a stalled machine stretched to 1% keeps a track of its own.
    joined = int(re.search(r"^(\d+) × brief ", chart, re.M)[1])
    apart = len(re.findall(r"^brief \(", chart, re.M))
    assert joined + apart == len(lab.report("--group-by=pid").by("pid", process="brief"))


@pytest.mark.parametrize(
    "options, status, words",
    [
        (["--since=soon"], 2, "takes a time from the start"),
        (["--since=25:00"], 2, "takes a time from the start"),
        (["--since=9999-01-01"], 2, "takes a time from the start"),
        (["--since=3s", "--until=2s"], 2, "range is empty"),
        (["--since=1h"], 1, "lies outside"),
        (["--timeline", "--tree"], 2, "different reports"),
    ],
)
def test_bad_times_are_refused(phases, options, status, words):
    assert words in phases.refusal("opreport", *options, status=status)
