"""Following processes, threads and mappings, and saying what could not be followed."""

import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import ALICE, assert_share, need, needs_root, sysctl, wait_until

BOTH_WAYS = pytest.mark.parametrize("way", [[], ["--per-task"]], ids=["best", "per-task"])


@pytest.fixture
def lifecycle(lab):
    return lab.build("lifecycle", "lifecycle.c", "-pthread")


@BOTH_WAYS
def test_forked_child_keeps_its_mappings_through_a_rename(lab, lifecycle, way):
    lab.record(*way, lifecycle, "fork")
    report = lab.report("--group-by=process,symbol")
    child = report.samples(process="renamed", symbol="in_child")
    assert_share(child, child + report.samples(process="lifecycle", symbol="in_parent"), 0.5)


@BOTH_WAYS
def test_process_outlives_its_main_thread(lab, lifecycle, way):
    lab.record(*way, lifecycle, "threads", "1", env={"THREAD_MS": "2500" if way else "300"})
    assert lab.report("--group-by=thread,symbol").share(thread="first", symbol="in_thread") > 0.9


@pytest.mark.parametrize("target", ["pid", "tid", pytest.param("system", marks=needs_root)])
def test_running_process_without_a_main_thread_is_found(lab, lifecycle, target):
    program = lab.start(lifecycle, "threads", "2", env={"THREAD_MS": "100000"})
    wait_until(lambda: Path(f"/proc/{program.pid}/maps").read_text() == "")
    time.sleep(0.1)
    names = {
        (task / "comm").read_text(): task.name
        for task in Path(f"/proc/{program.pid}/task").iterdir()
    }
    option = {"pid": f"--pid={program.pid}", "tid": "--tid=" + names["second\n"], "system": "-s"}[
        target
    ]
    lab.record(option, "--duration=0.5")
    threads = lab.report("--group-by=thread,symbol", "lifecycle").by("thread", symbol="in_thread")
    assert set(threads) == ({"second"} if target == "tid" else {"first", "second"})


def test_group_of_events_is_opened_for_each_chosen_thread(lab, lifecycle):
    program = lab.start(lifecycle, "threads", "4", env={"THREAD_MS": "100000"})
    tasks = Path(f"/proc/{program.pid}/task")
    wait_until(lambda: len(os.listdir(tasks)) == 5)
    chosen = sorted(set(map(int, os.listdir(tasks))) - {program.pid})[1:]
    events = "{cpu-clock,task-clock}"
    lab.run("operf", "-e", events, "--tid=" + ",".join(map(str, chosen)), "--duration=1")
    sampled = {}
    for row in lab.report("--group-by=thread").rows:
        sampled.setdefault(row["event"].removesuffix(":u"), set()).add(row["tid"])
    assert sampled == {"cpu-clock": set(chosen), "task-clock": set(chosen)}


def test_attaching_to_many_threads_raises_the_descriptor_limit(lab, lifecycle):
    program = lab.start("nice", lifecycle, "threads", "40", env={"THREAD_MS": "100000"})
    wait_until(lambda: len(os.listdir(f"/proc/{program.pid}/task")) == 41)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]

    def limit(soft, hard):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}

    lab.record("--pid", program.pid, "--duration=0.5", **limit(32, hard))
    assert lab.report("-l").share(symbol="in_thread") > 0.8
    assert "ulimit -Hn" in lab.refusal(
        "operf", "--pid", program.pid, "--duration=0.1", **limit(32, 32)
    )


@BOTH_WAYS
def test_library_loaded_at_anothers_address_gets_its_own_samples(lab, lifecycle, way):
    one, two = (
        lab.build(f"{name}.so", "named.c", f"-DNAME={name}", "-shared", "-fPIC")
        for name in ("one", "two")
    )
    addresses = lab.record(*way, lifecycle, "dlopen", one, "one", two, "two").stdout.split()
    assert addresses[0] == addresses[1]
    report = lab.report("-l")
    first = report.samples(image=one, symbol="one")
    assert_share(first, first + report.samples(image=two, symbol="two"), 0.5)


def test_program_in_a_memfd_is_one_image_with_its_own_name(lab, lifecycle):
    lab.record(lifecycle, "memfd", lab.build("work", "named.c"))
    assert lab.report("-l").share(image="/memfd:in memory", symbol="work") > 0.9


@pytest.mark.parametrize("before_the_start", [False, pytest.param(True, marks=needs_root)])
def test_text_moved_to_anonymous_pages_keeps_its_image(lab, lifecycle, before_the_start):
    if before_the_start:
        program = lab.start(lifecycle, "move", "100000", stdout=subprocess.PIPE)
        program.stdout.readline()
        lab.record("--pid", program.pid, "--duration=0.4")
    else:
        lab.record(lifecycle, "move", "300")
    assert lab.report("-l").share(image=lifecycle, symbol="on_moved_pages") > 0.9


@needs_root
def test_lost_mapping_records_cost_names_until_the_maps_are_read_again(lab, lifecycle):
    old, new = (lab.build(name, "named.c", f"-DNAME={name}", "-no-pie") for name in ("old", "new"))
    lab.run("opctl", "--start", "--event=cpu-clock")
    shell = lab.start(
        "taskset",
        "-c",
        "0",
        "sh",
        "-c",
        f"{old} 50; echo; read go; exec {new} 100000",
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    shell.stdout.readline()
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    lab.run("taskset", "-c", "0", lifecycle, "storm")
    print(file=shell.stdin, flush=True)
    time.sleep(0.3)
    os.kill(daemon, signal.SIGCONT)
    time.sleep(0.5)
    lab.run("opctl", "--shutdown")

    report = lab.report("-l", f"tgid:{shell.pid}")
    assert report.samples(image=new, symbol="new") > 50
    unknown = report.where(image="[unknown]")
    assert sum(row["samples"] for row in unknown) > 50 and "were lost" in unknown[0]["reason"]
    assert "tracking" in [loss["cause"] for loss in report.event["losses"]]


LOOP = "i=0; while [ $i -lt 3000 ]; do ./brief; i=$((i + 1)); done; times"


@needs_root
def test_root_sees_processes_shorter_than_a_period(lab):
    program = lab.build("brief", "brief.c", "-static")
    lab.start(lab.build("stranger", "named.c"), "300")
    children = lab.record("sh", "-c", LOOP).stdout.splitlines()[1]
    used = sum(
        60 * int(minutes) + float(seconds)
        for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", children)
    )
    report = lab.report("-l")
    shell = lab.report("--group-by=process").by("pid").most_common(1)[0]
    # Between its fork and its exec a child is still a copy of the shell.
    assert (report.total - shell[1]) / 997 > 0.9 * used
    assert report.samples(application=program) / 997 > 0.75 * used
    assert report.samples(image=program, symbol=None) == 0
    assert report.top("symbol") == "brief_work"
    assert report.samples(application="stranger") == 0


@needs_root
def test_without_root_the_unseen_share_is_stated(lab):
    if sysctl("perf_event_paranoid") != 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2")
    lab.give_to(ALICE)
    lab.build("brief", "brief.c")
    # At this rate no child lives for a period, however slow the machine.
    script = LOOP.replace("3000", "1000") + "; ./brief"
    result = lab.record("-F", "20", "sh", "-c", script, user=ALICE)
    unseen = re.search(
        r"(\d+)% of the command's CPU time .* could not be sampled.*sudo operf", result.stderr
    )
    assert int(unseen[1]) > 25


@needs_root
def test_rings_shrink_to_the_locked_memory_that_is_allowed(lab):
    if sysctl("perf_event_paranoid") not in (0, 1, 2):
        pytest.skip("needs kernel.perf_event_paranoid from 0 to 2")
    lab.give_to(ALICE)
    result = lab.record(
        "--ring-size=64M",
        lab.build("work", "named.c"),
        user=ALICE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)),
    )
    assert "perf_event_mlock_kb" in result.stderr
    assert lab.report("-l").share(symbol="work") > 0.9


@needs_root
def test_small_rings_lose_nothing_while_the_daemon_is_busy(lab):
    """The lock limit leaves each CPU what it has on a machine with 16: room for 15 samples."""
    if sysctl("perf_event_paranoid") not in (0, 1, 2) or sysctl("perf_event_mlock_kb") != 516:
        pytest.skip("needs kernel.perf_event_paranoid from 0 to 2, and the usual lock limit")
    lab.give_to(ALICE)
    hold = lab.build("hold", "hold_thread.c")
    limit = os.cpu_count() * (512 << 10)
    operf = lab.start(
        *["operf", "-g", "-e", "cpu-clock", lab.build("work", "named.c"), 1500],
        user=ALICE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit)),
    )
    said = ""
    while "Profiler started" not in said:
        said += operf.stderr.readline() or pytest.fail(said)
    # Holds up the daemon's main thread alone, for the time of 100 samples.
    lab.run(hold, lab.daemon_pid(), 100)
    assert "may be lost" not in said + operf.communicate()[1]
    report = lab.report("-l")
    assert report.total > 1000 and report.event["lost"] < 50


def test_rate_above_the_kernels_limit_is_lowered_with_a_notice(lab):
    limit = sysctl("perf_event_max_sample_rate")
    result = lab.record("-F", "1000000", lab.build("work", "named.c"), "20")
    assert "perf_event_max_sample_rate=1000000" in result.stderr
    assert lab.report().event["frequency"] <= limit


def test_fixed_period_samples_one_in_so_many_and_weighs_each_by_it(lab):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    lab.run(
        *pinned,
        "operf",
        "--per-task",
        "-e",
        "page-faults:100",
        lab.build("faults", "faults.c"),
        "20000",
        input="\n",
    )
    event = lab.report().event
    assert 200 <= event["samples"] <= 203 and event["weight"] == 100 * event["samples"]


def test_frequency_mode_weighs_samples_by_their_periods(lab):
    lab.run(
        "operf",
        "--per-task",
        "-e",
        "page-faults",
        lab.build("faults", "faults.c"),
        "200000",
        input="\n",
    )
    event = lab.report().event
    assert event["samples"] < 50000 and event["weight"] > 3 * event["samples"]


@needs_root
def test_daemon_in_a_pid_namespace_does_not_call_outsiders_idle(lab):
    need("unshare")
    lab.start(lab.build("work", "named.c"), "100000")
    lab.run(
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        "operf",
        "-e",
        "cpu-clock",
        "-s",
        "--duration=0.6",
    )
    assert lab.report("--group-by=process").samples(process="outside this pid namespace") > 100


@needs_root
def test_library_that_sudo_hid_is_explained(lab):
    lab.build("libspin.so", "endless_library.c", "-shared", "-fPIC")
    program = lab.build("main", "endless_main.c", "-L.", "-lspin")
    result = lab.run(
        "operf", program, status=127, env={"SUDO_UID": str(ALICE), "SUDO_GID": str(ALICE)}
    )
    assert "sudo drops LD_LIBRARY_PATH" in result.stderr and "--as-user" in result.stderr
