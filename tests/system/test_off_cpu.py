"""Waits: their time, their causes and their places."""

import gzip
import os
import re
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from stacks import CHAIN_FLAGS, by_each_unwinder, folded, unwind_by
from support import (
    ALICE,
    BENCH_WORKLOADS,
    SOURCE,
    line_of,
    need,
    needs_root,
    sysctl,
    wait_until,
)

pytestmark = needs_root
MS = 1e6
LONGEST_SWITCH = 0.05 * MS  # on average, in a virtual machine


def build(lab):
    return lab.build("waits", "waits.c", "-pthread", flags=CHAIN_FLAGS)


def timings(result):
    return {name: float(ms) * MS for name, ms in map(str.split, result.stdout.splitlines())}


def assert_is_life_of_main(nanoseconds, took):
    """What the program timed, and its start and end."""
    assert 0 <= nanoseconds - sum(took.values()) < 200 * MS


def waited(report, key="weight", **wanted):
    return sum(row[key] for row in report.where(event="off-cpu", **wanted))


@pytest.fixture(scope="module", params=["bpf", "cfi"])
def locked(shared_lab, request):
    options = ["--off-cpu", unwind_by(shared_lab, request.param)]
    shared_lab.took = timings(shared_lab.record(*options, build(shared_lab), "lock"))
    return shared_lab


def test_one_long_wait_among_a_thousand_short_ones_has_its_whole_time(locked):
    second = pytest.approx(locked.took["take_lock"], rel=0.05)
    assert locked.took["take_lock"] > 950 * MS
    stacks = folded(locked, "--off-cpu")
    through = {path: us for path, us in stacks.items() if "take_lock" in path}
    assert sum(through.values()) * 1000 == second
    assert re.search(
        "main;take_lock;.*pthread_mutex_lock;.*futex",
        ";".join(max(through, key=through.get)),
    )

    assert waited(locked.report("-l"), symbol="take_lock") == second
    assert waited(locked.annotation(), file="waits.c", line=line_of("waits.c", "lock")) == second
    listing = locked.run("opannotate", "-s", "--off-cpu").stdout
    assert int(re.search(r"^ *(\d+) +[\d.]+ :.*line:lock", listing, re.M)[1]) * MS == second


def test_short_waits_share_their_measured_time_among_the_stacks(locked):
    report = locked.report("--wall", "--children", "--thread=waits")
    for name in ("doze", "nap"):
        (row,) = report.where(event="wall-clock", symbol=name)
        assert row["inclusive_weight"] == pytest.approx(locked.took[name], rel=0.3)
    sleeps = locked.report("--off-cpu", "--cause=sleep", "--thread=waits")
    assert 800 <= sleeps.total <= 1000  # a sleep that is over before the switch is no wait


def test_idle_pool_is_removed_by_thread_or_by_cause(locked):
    def longest(*options):
        return locked.report("-l", "--off-cpu", *options).rows[0]["symbol"]

    assert longest() == "idle"
    assert longest("--cause=lock") == longest("--exclude-cause=condition,sleep") == "take_lock"
    assert longest("--exclude-thread=pool,holder") == "take_lock"


def test_threads_report_has_each_threads_states_and_longest_waits(locked):
    report = locked.report("--threads")
    main = report.rows[0]
    assert main["tid"] == main["pid"] and len(report.where(thread="pool")) == 4
    whole = main["running_ns"] + main["runnable_ns"] + main["blocked_ns"]
    assert_is_life_of_main(whole, locked.took)
    (lock,) = [
        wait
        for wait in main["waits"]
        if wait["frames"][0]["symbol"] == "take_lock" and wait["cause"] == "lock"
    ]
    assert lock["samples"] == 1 and lock["frames"][0]["line"] == line_of("waits.c", "lock")
    text = locked.run("opreport", "--threads").stdout
    assert re.search(r" m?s +lock +1 wait +take_lock at waits.c:\d+ < main at ", text)


def test_long_wait_is_spread_over_the_time_that_it_took(locked):
    rows = locked.report("--timeline", "--off-cpu", "-l").where(symbol="take_lock")
    assert all(row["weight"] <= row["until_ns"] - row["since_ns"] for row in rows)
    since = f"--since={rows[len(rows) // 2 - 2]['since_ns'] / 1e9}"
    until = f"--until={rows[len(rows) // 2 - 2]['since_ns'] / 1e9 + 0.3}"
    (row,) = locked.report("-l", "--off-cpu", since, until).where(symbol="take_lock")
    assert (row["samples"], row["weight"]) == (0, 300 * MS)


def test_wall_clock_is_the_sum_in_tables_and_in_the_flame_graph(locked):
    wall, running, waiting = locked.report("--wall", "--lines").events
    assert wall["weight"] == running["weight"] + waiting["weight"]
    locked.run("opreport", "--wall", "-o", "wall.svg")
    boxes = [
        box
        for box in ElementTree.parse(locked.folder / "wall.svg").iter()
        if box.get("data-weight")
    ]
    assert int(boxes[0].get("data-weight")) == wall["weight"]
    assert ["wait4" in box.get("class") for box in boxes if box[2].text == "take_lock"] == [True]


def test_exports_carry_the_time(locked):
    total = locked.report("--off-cpu").event["weight"]
    callgrind = locked.run("opreport", "--off-cpu", "--format=callgrind").stdout
    assert int(re.search(r"summary: (\d+)", callgrind)[1]) == pytest.approx(total / 1000, abs=1)
    pprof = gzip.decompress(locked.run("opreport", "--format=pprof", text=False).stdout)
    assert b"off-cpu" in pprof and b"condition" in pprof


def test_shorter_wait_shows_in_a_comparison(lab):
    program = build(lab)
    for milliseconds in (600, 100):
        lab.record("--off-cpu", program, "lock", milliseconds)
    (row,) = lab.report("--diff", "-l", "--off-cpu").where(symbol="take_lock")
    assert row["significant"] and row["change_percent"] < -60


@by_each_unwinder
def test_causes_come_from_the_kernel_stack(lab, unwinder):
    lab.record("--off-cpu", unwind_by(lab, unwinder), build(lab), "causes")
    report = lab.report("--off-cpu", "--group-by=cause,symbol")
    assert waited(report, cause="network", symbol="read_pipe") > 150 * MS
    assert waited(report, cause="child", symbol="main") > 150 * MS
    assert waited(report, cause="sleep", symbol="main") > 390 * MS
    writing = waited(report, symbol="write_through") - waited(
        report, symbol="write_through", cause="runnable"
    )
    if writing > 5 * MS:  # a file system in memory never blocks
        assert waited(report, cause="disk", symbol="write_through") > writing / 2


def stolen():
    return int(Path("/proc/stat").read_text().split()[8]) * 1e9 / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("user, unwinder", [(None, "bpf"), (None, "cfi"), (ALICE, "auto")])
def test_running_and_runnable_agree_with_the_scheduler(lab, user, unwinder):
    need("/proc/self/schedstat", "taskset")
    if user and sysctl("perf_event_paranoid") > 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2 or less")
    program = build(lab)
    lab.give_to(user or 0)
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    before = stolen()
    options = ["--off-cpu", unwind_by(lab, unwinder)]
    result = lab.record(*options, "taskset", "-c", cpus, program, "compete", 6, user=user)
    # The scheduler leaves out what a hypervisor takes, and a clock can't.
    slack = stolen() - before
    report = lab.report("--threads")
    lines = [list(map(int, line.split())) for line in result.stdout.splitlines()]
    assert len(lines) == 6
    for tid, running, runnable, _ in lines:
        (row,) = report.where(tid=tid)
        assert abs(row["running_ns"] - running) <= 0.05 * running + slack
        if user or "delay from a wake-up" in result.stderr:
            assert runnable / 2 < row["runnable_ns"] <= 1.05 * runnable
        else:
            assert row["runnable_ns"] == pytest.approx(runnable, rel=0.05)


@by_each_unwinder
@pytest.mark.parametrize("cpus", [1, 2])
def test_runnable_time_is_the_schedulers_for_threads_that_switch_often(lab, unwinder, cpus):
    need("/proc/self/schedstat", "taskset")
    chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cpus]))
    options = ["--off-cpu", unwind_by(lab, unwinder)]
    result = lab.record(*options, "taskset", "-c", chosen, build(lab), "turns")
    if "delay from a wake-up" in result.stderr:
        pytest.skip("needs the records of wake-ups")
    report = lab.report("--threads")
    lines = [list(map(int, line.split())) for line in result.stdout.splitlines()]
    assert len(lines) == 2
    for tid, _, runnable, turns in lines:
        (row,) = report.where(tid=tid)
        assert row["samples"] == pytest.approx(turns, abs=10)
        if unwinder == "bpf":
            assert row["runnable_ns"] == pytest.approx(runnable, rel=0.05, abs=5 * MS)
        else:
            assert 0.9 * runnable < row["runnable_ns"] < runnable + turns * LONGEST_SWITCH
            assert "schedstat leaves out" in result.stderr


def test_without_root_waits_are_timed_and_it_says_what_is_missing(lab):
    if sysctl("perf_event_paranoid") != 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2")
    program = build(lab)
    lab.give_to(ALICE)
    result = lab.record("--off-cpu", program, "lock", 300, user=ALICE)
    assert "no stacks or causes" in result.stderr and "paranoid=1" in result.stderr
    report = lab.report("--off-cpu", "--thread=waits")
    assert set(report.by("image")) == {"[stack not sampled]"}
    assert "have no causes" in lab.refusal("opreport", "--off-cpu", "--cause=lock")
    assert "--off-cpu sorts by the waits" in lab.run("opreport", "-l").stderr
    (main,) = [row for row in lab.report("--threads").rows if row["tid"] == row["pid"]]
    whole = main["running_ns"] + main["weight"]
    assert_is_life_of_main(whole, timings(result))


@by_each_unwinder
def test_totals_stay_exact_in_a_storm_of_switches(lab, unwinder):
    need("taskset")
    program = lab.build("ping_pong", BENCH_WORKLOADS / "ping_pong.c")
    cpu = min(os.sched_getaffinity(0))
    options = ["--off-cpu", unwind_by(lab, unwinder)]
    seconds = float(lab.record(*options, "taskset", "-c", cpu, program, 100_000).stdout)
    report = lab.report("--threads")
    if report.events[1]["lost"] > 0:
        assert "lost the records of" in report.stderr
        pytest.skip("the machine is too busy for the daemon to keep up")
    (child,) = [row for row in report.rows if row["pid"] == max(report.by("pid"))]
    assert child["samples"] >= 99_000
    assert child["running_ns"] + child["weight"] == pytest.approx(
        seconds * 1e9, rel=0.02, abs=100 * MS
    )
    assert waited(lab.report("-l"), symbol="main") > 0


@by_each_unwinder
def test_wait_that_began_earlier_and_is_still_open_counts_up_to_the_dump(lab, unwinder):
    process = lab.start(build(lab), "lock", 60_000, stdout=subprocess.PIPE)
    process.stdout.readline()
    wait_until(lambda: "futex" in Path(f"/proc/{process.pid}/wchan").read_text())
    lab.run(
        "opctl",
        "--start",
        "--off-cpu",
        unwind_by(lab, unwinder),
        f"--pid={process.pid}",
    )
    for _ in range(2):  # the second time, in a session that has been emptied
        time.sleep(0.3)
        lab.run("opctl", "--dump")
        ((recorded,),) = lab.query("SELECT sampled_ns FROM runs")
        report = lab.report("--group-by=cause,symbol")
        assert waited(report, cause="lock", symbol="take_lock") == pytest.approx(
            recorded, abs=100 * MS
        )
        lab.run("opctl", "--reset")


@by_each_unwinder
def test_system_wide_waits_pause_with_the_sampling(lab, unwinder):
    program = build(lab)
    lab.run("opctl", "--start", "--off-cpu", unwind_by(lab, unwinder))
    took = timings(lab.run(program, "lock", 300))
    lab.run("opctl", "--stop")
    total = lab.report("--off-cpu").event["weight"]
    time.sleep(0.3)
    lab.run("opctl", "--dump")
    assert lab.report("--off-cpu").event["weight"] == total
    report = lab.report("-l", program)
    assert waited(report, symbol="take_lock") == pytest.approx(took["take_lock"], rel=0.05)


def test_pool_that_was_idle_before_the_recording_waits_for_no_lock(lab):
    program = build(lab)
    process = lab.start(program, "lock", 60_000, stdout=subprocess.PIPE)
    process.stdout.readline()
    lab.run("opctl", "--start", "--off-cpu", f"--image={program}")
    lab.run("opctl", "--shutdown")
    causes = lab.report("--off-cpu", "--thread=pool", "--group-by=cause").by("cause")
    assert causes == {"condition": 4}
    snapshot = lab.run("optop", "--off-cpu", "-p", process.pid, "-n", 1, "-i", "200ms").stdout
    assert "take_lock" in snapshot


def test_guides_program_waits_at_its_lock(lab):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    source = SOURCE / "docs/example/words.cpp"
    program = lab.build("words", source, "-std=c++17", "-pthread", compiler="g++")
    lab.record("--off-cpu", program, "/usr/include/c++")
    top = lab.report("--lines", "--off-cpu", "--cause=lock").rows[0]
    assert top["source"] == "const std::lock_guard lock(mutex);"


def test_what_needs_waits_says_how_to_record_them(lab):
    lab.record(lab.build("work", "named.c"), 50)
    for option in ("--threads", "--wall", "--off-cpu", "--cause=lock"):
        assert "operf --off-cpu" in lab.refusal("opreport", option)
    assert "runnable, lock" in lab.refusal("opreport", "--cause=locks", status=2)
    assert "any CPU" in lab.refusal("operf", "--off-cpu", "--cpu=0", "true")
