"""Recordings that perf makes on other CPUs and kernels, and with rarer options."""

import re
import struct
from collections import Counter

import pytest
from perf_data import CONTEXT_DEFERRED, CONTEXT_USER, PID, RAW, PerfData, words
from stacks import build_chains, ending_in, folded
from support import assert_share, need

SECOND = 10**9
WITH_FRAME_POINTERS = ["-O0", "-fno-omit-frame-pointer"]
HYBRID = {
    "by extended type": [("cpu_core/cycles/", 0, 4 << 32), ("cpu_atom/cycles/", 0, 10 << 32)],
    "by own codes": [("cpu_core/cpu-cycles/P", 4, 0x3C), ("cpu_atom/cpu-cycles/P", 10, 0x3C)],
    "on Arm": [("armv8_cortex_a53/cpu_cycles/", 8, 17), ("armv8_cortex_a72/cpu_cycles/", 9, 17)],
}


@pytest.fixture
def program(lab):
    return build_chains(lab, *WITH_FRAME_POINTERS)


@pytest.mark.parametrize("events", HYBRID.values(), ids=HYBRID)
def test_event_of_a_hybrid_cpu_is_one_event(lab, program, events):
    data = PerfData(lab, program, events)
    for turn in range(30):
        caller = f"function_{1 + (turn < 10)}"
        data.sample(turn < 10, SECOND + turn, [CONTEXT_USER, *data.chain("delay", caller)])
    data.import_it()
    assert [(event["name"], event["samples"]) for event in lab.report().events] == [("cycles", 30)]
    assert {path[-2]: n for path, n in folded(lab).items()} == {"function_1": 20, "function_2": 10}


def test_same_event_given_twice_on_one_pmu_stays_two(lab, program):
    data = PerfData(lab, program, [("cycles", 0, 0), ("cycles", 0, 0)])
    for event in (0, 1):
        data.sample(event, SECOND, [CONTEXT_USER, *data.chain("delay")])
    data.import_it()
    assert [event["samples"] for event in lab.report().events] == [1, 1]


def test_members_of_a_group_that_its_leader_samples_have_perfs_weights(lab):
    need("perf")
    record = "perf record -q -N --no-bpf-event -o perf.data -e {cpu-clock,page-faults}:uS"
    script = "x = [bytes(100 + n % 7) for n in range(2000000)]"
    lab.run(*record.split(), "/usr/bin/python3", "-c", script)
    expected = Counter()
    for line in lab.run(*"perf script -i perf.data -F event,period".split()).stdout.splitlines():
        period, event = re.match(r" *(\d+) +([\w-]+)", line).groups()
        expected[event] += int(period)
    lab.run("opctl", "--import=perf.data")
    assert {event["name"]: event["weight"] for event in lab.report().events} == expected
    assert expected["page-faults"] > 100


@pytest.mark.parametrize("is_wrapped", [False, True], ids=["perf 6.1", "perf 6.16"])
def test_waits_of_off_cpu_have_their_length_and_their_names(lab, program, is_wrapped):
    waits = ("offcpu-time", 1, 10, *[RAW] * is_wrapped)
    data = PerfData(lab, program, [("cpu-clock", 1, 0), waits])
    data.sample(0, SECOND, [CONTEXT_USER, *data.chain("delay", "function_1")])
    data.exit(4 * SECOND)
    # Long after the exit, by when the process would have been forgotten.
    data.add_timed(3, struct.pack("<II", PID + 1, PID + 1) + b"other\0\0\0", 9 * SECOND)
    chain = [CONTEXT_USER, *data.chain("delay", "function_2")]
    no_time = 2**64 - 2**32
    if is_wrapped:
        wait = struct.pack("<II", PID, PID) + words(2 * SECOND, len(chain), *chain, 0)
        data.sample(1, no_time, [], period=1, raw=wait, address=1)
    else:
        data.sample(1, no_time, chain, period=2 * SECOND)
    data.import_it()

    assert lab.query("SELECT round((ended_ns - started_ns) / 1e9) FROM runs") == [(9,)]
    report = lab.report("-l", "--event=offcpu-time")
    assert report.event["unit"] == "ns"
    assert [(row["symbol"], row["weight"]) for row in report.rows] == [("delay", 2 * SECOND)]
    assert [path[-2:] for path in folded(lab, "--event=offcpu-time")] == [("function_2", "delay")]


@pytest.mark.parametrize("ids", [(PID, PID + 7), (PID + 7, PID)], ids=["pid first", "tid first"])
def test_wrapped_wait_of_a_second_thread_finds_its_process(lab, program, ids):
    data = PerfData(lab, program, [("cpu-clock", 1, 0), ("offcpu-time", 1, 10, RAW)])
    chain = [CONTEXT_USER, *data.chain("delay", "function_2")]
    wait = struct.pack("<II", *ids) + words(SECOND, len(chain), *chain, 0)
    data.sample(1, SECOND, [], period=1, raw=wait, address=1)
    data.import_it()
    (row,) = lab.report("--group-by=thread,symbol", "--event=offcpu-time").rows
    assert (row["pid"], row["tid"], row["symbol"]) == (PID, PID + 7, "delay")


def test_deferred_stack_finds_its_samples_wherever_it_stands_in_the_file(lab, program):
    data = PerfData(lab, program, [("cpu-clock", 1, 0)])

    def deferred(cookie, caller):
        data.add_timed(22, words(cookie, 2, *data.chain("delay", caller)), 2 * SECOND)

    deferred(7, "function_1")
    for cookie in (7, 8, 8, 9):
        data.sample(0, SECOND, [CONTEXT_DEFERRED, cookie], address=data.addresses["delay"])
    deferred(8, "function_2")
    data.import_it()
    callers = {path[-2]: n for path, n in folded(lab).items()}
    assert callers == {"function_1": 1, "function_2": 2, "[truncated]": 1}


def test_stacks_that_the_running_kernel_deferred_are_imported(lab, program):
    recorder = lab.build("defer", "deferred_stacks.c")
    if lab.run(recorder, program, "split", status=None).returncode != 0:
        pytest.skip("needs a kernel that defers call chains: Linux 6.19 or later, on x86-64")
    lab.run("opctl", "--import=perf.data")
    leaves = ending_in(folded(lab), "leaf")
    quarter = sum(n for path, n in leaves.items() if path[-3:-1] == ("function_1", "delay"))
    assert_share(quarter, leaves.total(), 0.25)


@pytest.mark.parametrize("magic", [b"PERFFILE", b"ELIFFREP"])
def test_oldest_format_is_refused_by_its_name(lab, magic):
    (lab.folder / "perf.data").write_bytes(magic + bytes(200))
    assert "PERFFILE format" in lab.refusal("opctl", "--import=perf.data")
