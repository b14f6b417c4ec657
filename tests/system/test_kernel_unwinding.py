"""The BPF unwinder: whole stacks, the same frames as the daemon's, and never a false caller."""

import json
import os
import re
import signal
import time
from collections import defaultdict
from pathlib import Path

import pytest
from stacks import (
    CHAIN_FLAGS,
    build_chains,
    by_each_unwinder,
    ending_in,
    endings,
    folded,
    need_bpf,
    unwind_by,
    whole_share,
)
from support import (
    ALICE,
    BENCH_WORKLOADS,
    PYTHON,
    SQLITE_QUERY,
    need,
    needs_root,
    read_each,
    sysctl,
    wait_until,
)

TEMPLATES = BENCH_WORKLOADS / "templates.cpp"
COMMANDS = {
    "clang": ["clang++-16", "-O2", "-g", "-c", TEMPLATES],
    "cc1plus": ["g++", "-O2", "-g", "-c", TEMPLATES],
    "go": ["./server"],
    "node": ["node", BENCH_WORKLOADS / "orders.js"],
    "java": ["java", "-XX:+PreserveFramePointer", "Orders"],
    "python": [PYTHON, BENCH_WORKLOADS / "interpreter.py", "2"],
    "sqlite3": ["sqlite3", ":memory:", SQLITE_QUERY],
}


@pytest.fixture
def lab(lab):
    need_bpf(lab)
    return lab


def prepare(lab, program):
    if program == "go":
        lab.build_go("server", BENCH_WORKLOADS / "server.go")
    else:
        need(COMMANDS[program][0])
    if program == "java":
        need("javac")
        lab.run("javac", "-d", ".", BENCH_WORKLOADS / "Orders.java")
    return COMMANDS[program]


@pytest.mark.parametrize("program", ["clang", "cc1plus", "go", "node", "java"])
def test_first_recording_at_default_settings_has_whole_stacks(lab, program):
    lab.record("-g", *prepare(lab, program))
    counts = endings(lab)
    # Two and a half times the cuts that 99% allows are beyond chance, with this many samples.
    # A fast machine compiles the file in two seconds.
    assert counts.total() > 1000 and counts["whole"] > 0.975 * counts.total(), counts


@pytest.mark.parametrize(
    "way, chain",
    [
        ("big", "big_frame"),
        ("sparse", "sparse_frame"),
        ("recurse 2000", "(recurse;){1999}recurse"),
    ],
    ids=["large frame", "untouched pages", "recursion"],
)
def test_stack_that_is_larger_than_a_copy_is_whole(lab, way, chain):
    lab.record("-g", build_chains(lab, "-fno-stack-clash-protection"), *way.split())
    leaves = ending_in(folded(lab), "leaf")
    pattern = f"_start;__libc_start_main;[^;]+;main;{chain};delay;leaf"
    right = sum(n for path, n in leaves.items() if re.fullmatch(pattern, ";".join(path)))
    assert right > 200 and right + endings(lab, "-i", "leaf")["overload"] == leaves.total()
    assert right > 0.975 * leaves.total()


@pytest.mark.parametrize("program", COMMANDS)
def test_both_unwinders_give_the_same_frames(lab, program):
    notices = lab.record("--unwind=both", *prepare(lab, program)).stderr
    compared, differing = re.search(
        r"(\d+) stacks were unwound both ways, and (\d+)", notices
    ).groups()
    assert int(compared) > 200 and int(differing) == 0


@by_each_unwinder
def test_no_caller_is_false_while_programs_and_libraries_take_each_others_addresses(lab, unwinder):
    for name, room in [("alpha", 20), ("beta", 50)]:
        flags = [*CHAIN_FLAGS, f"-DROOM={room}"]
        lab.build(f"{name}.so", "plugin.c", f"-DNAME={name}", "-shared", "-fPIC", flags=flags)
        lab.build(f"loads_{room}", "reloading.c", "-no-pie", flags=flags)
    storm = "./loads_20 10 ./loads_50 & ./loads_50 10 ./loads_20; wait"
    result = lab.record(unwind_by(lab, unwinder), "-F", 3000, "sh", "-c", storm)
    users = defaultdict(set)
    for name, page in re.findall(r"^(\w+) (\w+)$", result.stdout, re.M):
        users[page].add(name)
    assert {"alpha", "beta"} in users.values()

    stacks = folded(lab, "--no-inline")
    callers = defaultdict(set)
    for path in stacks:
        for caller, callee in zip(path, path[1:]):
            callers[callee].add(caller)
    for name in ("alpha", "beta"):
        assert callers[f"{name}_inner"] - {"[truncated]"} == {name}
        assert callers[name] - {"[truncated]"} == {f"call_{name}"}
        assert callers[f"call_{name}"] - {"[truncated]"} == {"main"}
    assert all(path[-1] in ("decoy", "note_caller") for path in stacks if "decoy" in path)
    if unwinder == "bpf":
        # Or else the kernel was never put to the test.
        assert endings(lab)["remapped"] > 0


@pytest.mark.parametrize("threads", [False, True], ids=["main thread", "other threads"])
def test_status_shows_that_the_kernel_soon_unwinds_most_stacks(lab, threads):
    program = lab.build("waits", "waits.c", "-pthread") if threads else build_chains(lab)
    lab.run("opctl", "--start", "--callgraph", "--event=cpu-clock", f"--image={program}")
    lab.run(program, *(["compete", 2] if threads else ["split"]))
    shares = json.loads(lab.run("opctl", "--status", "--format=json").stdout)["daemon"]["stacks"]
    assert shares["kernel"] > 2 * shares["daemon"] > 0
    assert re.search(r"\d+% .*kernel.*\d+% .*daemon", lab.run("opctl", "--status").stdout)


def test_without_privilege_the_daemon_unwinds_and_the_reason_is_given(lab):
    if sysctl("perf_event_paranoid") > 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2 or less")
    program = build_chains(lab)
    lab.give_to(ALICE)
    assert "CAP_BPF" in lab.run("opctl", "--check", user=ALICE).stdout
    assert "BPF" not in lab.record("-g", program, "qsort", user=ALICE).stderr
    assert whole_share(lab, "-i", "leaf") == 1
    assert "sudo" in lab.refusal("operf", "--unwind=bpf", "true", user=ALICE, status=None)
    assert whole_share(lab, "-i", "leaf") == 1  # the session is as it was


def test_kill_9_leaves_nothing_loaded(lab):
    need("bpftool")
    lab.run("opctl", "--start", "--off-cpu", "--unwind=bpf")
    pid = lab.daemon_pid()
    held = "".join(read_each(Path(f"/proc/{pid}/fdinfo").iterdir(), Path.read_text).values())
    objects = set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", held, re.M))
    assert {kind for kind, _ in objects} == {"prog", "map", "link"}

    def loaded():
        return {
            (kind, str(entry["id"]))
            for kind in ("prog", "map", "link")
            for entry in json.loads(lab.run("bpftool", "--json", kind, "show", status=None).stdout)
            if "id" in entry
        }

    assert objects <= loaded()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not objects & loaded())


@needs_root
@by_each_unwinder
def test_at_100_khz_stacks_are_shed_before_samples(lab, unwinder):
    # BPF sheds the stacks that fall due in its rest after a deep one. The rest must be long, since
    # a hypervisor can take 200 µs to deliver the next interrupt.
    depth = 4000 if unwinder == "bpf" else 500
    program = build_chains(lab)
    lab.run("operf", unwind_by(lab, unwinder), "--event=cpu-clock:10000", program, "recurse", depth)
    event = lab.report("--children").event
    # The kernel itself may not take that many.
    losses = dict(lab.query("SELECT cause, sum(samples) FROM lost GROUP BY cause"))
    # A ring holds a few milliseconds of copied stacks, so any delay of the daemon loses some.
    most_lost = event["samples"] / 100 if unwinder == "bpf" else event["stacks"]["overload"]
    assert event["samples"] > 1000 and losses.get("ring_full", 0) <= most_lost
    assert event["stacks"]["overload"] > 0 and event["stacks"]["whole"] > 0


@needs_root
@by_each_unwinder
def test_sampled_function_of_the_kernel_is_not_its_own_caller(lab, unwinder):
    copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=200000"]
    lab.record(unwind_by(lab, unwinder), *copy)
    reads = [path for path in folded(lab, "--no-inline").elements() if "vfs_read" in path]
    assert len(reads) > 50 and [path for path in reads if path[-1] == path[-2]] == []


def test_cpu_time_in_the_kernel_keeps_the_user_stack(lab):
    lab.start("dd", "if=/dev/zero", "of=/dev/null", "bs=64", "status=none")
    lab.run("opctl", "--start", "--unwind=bpf", "--event=cpu-clock")
    time.sleep(1)
    lab.run("opctl", "--shutdown")
    assert whole_share(lab, "dd") > 0.975
