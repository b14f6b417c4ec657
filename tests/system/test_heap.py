"""operf --heap: the right bytes at the right line, and no harm to the program."""

import os
import re
import shutil
import signal
import time
from collections import Counter

import pytest
from heaps import (
    BYTES,
    CALLS,
    KEEPS_FRAMES,
    LIVE,
    PEAK,
    Steps,
    assert_estimate,
    at_line,
    daemons_heap,
    kept_bytes,
    library,
    service_variables,
    weights,
)
from support import (
    ALICE,
    BENCH_WORKLOADS,
    PYTHON,
    SQLITE_QUERY,
    WORKLOADS,
    need,
    needs_root,
    needs_x86,
    wait_until,
)

# The bytes of a round, the calls in it, and the bytes of a block that is kept.
WAYS = {
    "by_malloc": (100, 1, 100),
    "by_empty_malloc": (0, 1, 0),
    "by_calloc": (200, 1, 200),
    "by_realloc": (300, 2, 250),
    "by_reallocarray": (77, 1, 77),
    "by_memalign": (300, 1, 300),
    "by_aligned_alloc": (448, 1, 448),
    "by_posix_memalign": (500, 1, 500),
    "by_valloc": (600, 1, 600),
    "by_new": (72, 1, 72),
    "by_new_array": (700, 1, 700),
    "by_nothrow_new": (72, 1, 72),
    "by_aligned_new": (256, 1, 256),
    "by_aligned_new_array": (768, 1, 768),
}


def assert_exact(lab, times, ways=WAYS):
    report = lab.report("-l")
    found = [weights(report, event=f"heap-{name}") for name in ("allocated", "allocations", "live")]
    assert {way: tuple(each[way] for each in found) for way in ways} == {
        way: (size * times, calls * times, kept * times // 10)
        for way, (size, calls, kept) in ways.items()
    }
    assert not [name for name in found[1] if re.match("operator new|malloc|realloc", name or "")]
    assert all(event["lost"] == 0 for event in report.events)


@pytest.mark.parametrize("allocator", [None, "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
@pytest.mark.parametrize("is_preloaded", [False, True])
def test_every_way_to_allocate_is_counted_exactly(lab, allocator, is_preloaded):
    extra = [library(allocator)] if allocator else ["-static-libstdc++"] * is_preloaded
    linked = [] if is_preloaded and allocator else extra
    program = lab.build("calls", "heap_calls.cpp", *linked, compiler="g++", flags=KEEPS_FRAMES)
    preload = extra[0] if is_preloaded and allocator else None
    lab.record("--heap=1", program, 2000, env={"LD_PRELOAD": preload})
    assert_exact(lab, 2000)


def test_programs_own_operator_new_is_kept_and_never_charged(lab):
    sources = ["heap_calls.cpp", "heap_own_new.cpp"]
    lab.record("--heap=1", lab.build("calls", *sources, compiler="g++", flags=KEEPS_FRAMES), 100)
    with_headers = {way: (size + 16, 1, size + 16) for way, (size, _, _) in WAYS.items()}
    assert_exact(lab, 100, {way: with_headers[way] for way in ("by_new", "by_new_array")})


def test_estimates_are_unbiased_for_every_size_over_many_processes(lab):
    children, distance = 200, 64 << 10
    lab.record("--heap=64K", lab.build("sizes", "heap_sizes.c", flags=KEEPS_FRAMES), children)
    allocated, calls = (weights(lab.report("-l", event)) for event in (BYTES, CALLS))
    sizes = {"tiny": (8, 4000), "small": (300, 100), "middling": (60000, 1), "large": (10**6, 1)}
    for name, (size, times) in sizes.items():
        assert_estimate(allocated[name], size * times * 50 * children, distance)
        assert_estimate(calls[name], times * 50 * children, max(distance / size, 1))
    # The stated error holds 19 times in 20. With few samples each, a little less often.
    each = lab.report("--group-by=process,symbol", BYTES).where(symbol="small")
    misses = [abs(row["weight"] - 1_500_000) > 2 * distance * row["samples"] ** 0.5 for row in each]
    assert len(each) == children and sum(misses) < 35
    assert len({row["samples"] for row in each}) > 5, "children must not share their random numbers"


def test_children_that_allocate_less_than_the_distance_are_sampled_fairly(lab):
    (lab.folder / "forks.c").write_text(
        """#include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void* volatile sink;
        int main(void) {
          sink = malloc(1);
          for (int child = 0; child < 400; child++) {
            if (fork() != 0) { wait(0); continue; }
            for (int i = 0; i < 200; i++) sink = malloc(1000);
            _exit(0);
          }
        }"""
    )
    lab.record("--heap", lab.build("forks", "forks.c"))
    assert_estimate(lab.report(BYTES).event["weight"], 400 * 200_000, 512 << 10)


@pytest.mark.parametrize("is_behind_malloc", [0, 1])
def test_allocators_own_calls_reach_it_and_leave_no_leak(lab, is_behind_malloc):
    jemalloc = library("libjemalloc.so.2")
    plugin = lab.build("plugin.so", "heap_private.c", "-shared", "-fPIC", jemalloc)
    (lab.folder / "main.c").write_text(
        f"void use_private_calls(int); int main(void) {{ use_private_calls({is_behind_malloc}); }}"
    )
    linked = ["-Wl,--no-as-needed", jemalloc] * is_behind_malloc
    lab.record("--heap=1", "sh", "-c", lab.build("main", "main.c", plugin, *linked))
    assert weights(lab.report("-l", CALLS))["use_private_calls"] == 100 * is_behind_malloc
    assert weights(lab.report("-l", LIVE))["use_private_calls"] == 0


HAZARDS = (
    "threads forks signals small_stack errno_and_flags out_of_memory closed_descriptors "
    "small_file_limit cancelled libraries"
).split()


@pytest.fixture(scope="module")
def hazards(shared_lab):
    return shared_lab.build("hazards", "heap_hazards.cpp", "-pthread", compiler="g++")


@pytest.mark.parametrize("case", HAZARDS)
def test_program_is_not_harmed(lab, hazards, case):
    lab.run(hazards, case)
    lab.record("--heap=4K", hazards, case)
    lab.record("--heap=1", hazards, case)
    live = lab.report("--lines", LIVE)
    assert at_line(live, "heap_hazards.cpp", "early") == (1, 12345)
    assert at_line(live, "heap_hazards.cpp", "threads") == (0, 0)
    assert at_line(live, "heap_hazards.cpp", "allocate") == (0, 0)
    if case == "threads":
        by_thread = lab.report("--lines", "--group-by=thread", CALLS)
        assert [row["weight"] for row in by_thread.rows[:8]] == [5000] * 8


def test_cxx_code_that_a_c_program_loads_can_still_catch_bad_alloc(lab):
    (lab.folder / "plugin.cpp").write_text(
        """#include <new>
        char* volatile sink;
        extern "C" int attempt(long size) {
          try { sink = new char[size]; return 0; } catch (const std::bad_alloc&) { return 1; }
        }"""
    )
    lab.build("plugin.so", "plugin.cpp", "-shared", "-fPIC", compiler="g++")
    script = (
        "from ctypes import *; f = CDLL('./plugin.so').attempt; print(f(777), f(c_long(2**62)))"
    )
    assert lab.record("--heap=1", PYTHON, "-Sc", script).stdout == "0 1\n"
    assert weights(lab.report("-l", LIVE))["attempt"] == 777


def kill_the_daemon(lab, recorder):
    """Once it has stored more allocations than a shell makes."""
    sampled = "SELECT count(*) FROM sqlite_master WHERE name = 'heap_changes'"
    many = "SELECT sum(samples) > 20000 FROM counts"

    def has_stored_many():
        # By itself it commits only after a second, when a fast machine is near the program's end.
        lab.run("opctl", "--dump", status=None)
        return lab.query(sampled) == [(1,)] and lab.query(many) == [(1,)]

    wait_until(lambda: (lab.session / "control.sock").exists() and has_stored_many())
    assert recorder.poll() is None, "the program must outlive the daemon"
    os.kill(lab.daemon_pid(), signal.SIGKILL)


def real_program(lab, name):
    if name == "python":
        script = "import json\nfor i in range(25): "
        script += "print(len(json.dumps([[str(n)] * i for n in range(9999)])))"
        return ["env", "PYTHONMALLOC=malloc", PYTHON, "-c", script + "\nexit(3)"], 3
    if name == "clang":
        need("clang++-16")
        return ["clang++-16", "-O2", "-S", "-o", "-", BENCH_WORKLOADS / "templates.cpp"], 0
    if name == "make":
        sources = ["chains", "ratio", "changing", "heap_habits", "heap_steps", "heap_sizes"] * 4
        rule = f"%:\n\t@gcc -O2 -S -o - {WORKLOADS}/$(basename $@).c | cksum > $@\n"
        targets = " ".join(f"{source}.{i}" for i, source in enumerate(sources))
        (lab.folder / "Makefile").write_text(f"all: {targets}\n\t@cat $^\nMakefile: ;\n{rule}")
        return ["make", "-Bj4"], 0
    need("redis-server", "redis-cli")
    assert "jemalloc" in lab.run("ldd", shutil.which("redis-server")).stdout
    script = """
        redis-server --port 0 --unixsocket redis.sock --enable-debug-command yes >/dev/null &
        ask() { redis-cli -s redis.sock "$@"; }
        until ask ping >/dev/null 2>&1; do sleep 0.05; done
        for part in a b c d; do ask debug populate 20000 $part 100; ask debug digest; done
        ask bgsave; ask flushall; ask shutdown nosave; wait $!"""
    return ["sh", "-c", script], 0


@pytest.mark.parametrize("name", ["python", "clang", "redis", "make"])
def test_real_programs_do_the_same_with_it_and_when_the_daemon_is_killed(lab, name):
    command, status = real_program(lab, name)
    plain = lab.run(*command, status=status)
    recorded = lab.record("--heap=32K", *command, status=status)
    assert recorded.stdout == plain.stdout and "no allocations were seen" not in recorded.stderr
    event = lab.report("--children", "--no-inline", BYTES).event
    assert event["samples"] > 100 and event["stacks"]["whole"] >= 0.99 * event["samples"]

    shutil.rmtree(lab.session)
    with open(lab.folder / "output", "w") as output:
        wrapped = ["sh", "-c", '"$@"; echo $?', "sh", *command]
        recorder = lab.start("operf", "-e", "cpu-clock", "--heap=1", *wrapped, stdout=output)
        kill_the_daemon(lab, recorder)
        recorder.wait(120)
    assert (lab.folder / "output").read_text() == f"{plain.stdout}{status}\n"
    assert lab.report("--leaks").event["name"] == "heap-live"


def heaptracks_calls(lab, command):
    """By the function that called the allocator."""
    need("heaptrack", "heaptrack_print")
    lab.run("heaptrack", "-o", "trace", *command)
    lab.run("heaptrack_print", next(lab.folder.glob("trace.*")), "-F", "stacks")
    calls = Counter()
    for line in (lab.folder / "stacks").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        calls[stack] += int(count)
    return calls


@pytest.mark.parametrize("name", ["sqlite", "python"])
def test_top_allocators_are_those_that_heaptrack_finds(lab, name):
    need("sqlite3")
    command = {
        "sqlite": ["sqlite3", ":memory:", SQLITE_QUERY.replace("2000000", "30000")],
        "python": [PYTHON, "-Sc", "import json; json.loads(json.dumps(['x' * 999] * 20000))"],
    }[name]
    lab.env["PYTHONHASHSEED"] = "1"
    theirs = heaptracks_calls(lab, command)
    lab.record("--heap=1", *command)
    ours = lab.report("--inline", "--children", CALLS)
    assert abs(ours.event["weight"] - sum(theirs.values())) < 0.01 * ours.event["weight"]
    # heaptrack doesn't tell a function from its inlined copies.
    rows_of_name = Counter(row["symbol"] for row in ours.rows)
    named = [row for row in ours.rows if row["symbol"] and rows_of_name[row["symbol"]] == 1]
    compared = 0
    for row in sorted(named, key=lambda row: -row["inclusive_weight"])[:40]:
        frame = re.compile(rf"(^|;){re.escape(row['symbol'])}( \(.*?\))?;")
        count = sum(calls for stack, calls in theirs.items() if frame.search(stack))
        if count > 0:
            assert abs(count - row["inclusive_weight"]) <= 0.01 * ours.event["weight"], row
            compared += 1
    assert compared >= 5


def test_sampled_program_runs_on_past_a_stopped_daemon_and_lost_frees_are_no_leak(lab):
    steps = Steps(lab, "operf", "-e", "cpu-clock", "--heap=2")
    for _ in range(100):
        steps.do("keep 2000")
        lab.run("opctl", "--dump")
    assert kept_bytes(lab) == 200_000 * 10_000
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    steps.do("churn 100000")
    steps.do("drop 200000")
    os.kill(daemon, signal.SIGCONT)
    lab.run("opctl", "--dump")
    steps.do("keep 7")
    assert steps.end() == 0
    assert kept_bytes(lab) == 70_000
    calls = lab.report("-l", CALLS)
    assert weights(calls)["keep"] + calls.event["lost"] == 300_007 and calls.event["lost"] > 0
    assert "some frees were lost" in lab.report("--leaks").stderr


def test_exact_recording_waits_for_a_stopped_daemon(lab):
    steps = Steps(lab, "operf", "-e", "cpu-clock", "--heap=1")
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    steps.ask("keep 100000")
    time.sleep(1)
    os.kill(daemon, signal.SIGCONT)
    assert steps.end() == 0 and kept_bytes(lab) == 100_000 * 10_000


@needs_root
def test_service_of_another_user_reports_to_each_daemon_in_turn(lab):
    started = lab.run("opctl", "--start", "-e", "cpu-clock", "--heap=1")
    variables = service_variables(lab)
    assert variables["OPSAMPLE_HEAP"] in started.stderr
    steps = Steps(lab, user=ALICE, env=variables)
    steps.do("keep 30")
    lab.run("opctl", "--stop")
    steps.do("keep 5")
    steps.do("drop 15")
    lab.run("opctl", "--start")
    lab.run("opctl", "--dump")
    assert kept_bytes(lab, f"--pid={steps.process.pid}") == 200_000
    assert kept_bytes(lab, event=PEAK) == 300_000
    assert daemons_heap(lab)["processes"] == 1

    lab.run("opctl", "--reset")
    steps.do("drop 20")
    steps.do("keep 4")
    lab.run("opctl", "--dump")
    assert kept_bytes(lab) == 40_000

    os.kill(lab.daemon_pid(), signal.SIGKILL)
    steps.do("churn 100000")
    lab.run("opctl", "--start")
    wait_until(lambda: steps.do("churn 500") or daemons_heap(lab)["processes"] == 1)
    steps.do("churn 5000")
    steps.do("keep 9")
    assert steps.end() == 0
    wait_until(lambda: daemons_heap(lab)["processes"] == 0)
    lab.run("opctl", "--shutdown")
    assert kept_bytes(lab) == 130_000
    assert lab.report(BYTES).event["lost"] > 0


@needs_root
def test_stacks_go_only_to_a_daemon_of_the_named_user(lab):
    lab.run("opctl", "--start", "-e", "cpu-clock", "--heap=1")
    variables = service_variables(lab)
    variables["OPSAMPLE_HEAP"] = str(ALICE) + variables["OPSAMPLE_HEAP"].lstrip("0")
    Steps(lab, env=variables).do("keep 1000")
    assert daemons_heap(lab) | {"address": 0} == {"address": 0, "processes": 0, "samples": 0}
    lab.run("opctl", "--shutdown")


@needs_root
def test_it_needs_no_root(lab):
    program = lab.build("calls", "heap_calls.cpp", compiler="g++", flags=KEEPS_FRAMES)
    lab.give_to(ALICE)
    lab.record("--heap=1", "sh", "-c", f"{program} 100; {program} 200", user=ALICE)
    assert_exact(lab, 300)


def test_live_bytes_outlast_the_samples_that_keep_drops(lab):
    steps = Steps(lab, "operf", "-e", "cpu-clock", "--heap=1", "--keep=1s")
    steps.do("keep 100")
    dropped = "SELECT count(*) FROM losses WHERE cause = 'expired'"
    wait_until(lambda: steps.do("churn 10") or lab.query(dropped) != [(0,)])
    steps.do("drop 30")
    lab.run("opctl", "--dump")
    assert kept_bytes(lab) == 700_000
    steps.end()
    assert (kept_bytes(lab), kept_bytes(lab, event=PEAK)) == (700_000, 1_010_000)


def out_of_reach(lab, kind):
    if kind == "Go":
        (lab.folder / "main.go").write_text("package main\nfunc main() {}\n")
        return lab.build_go("program", "main.go")
    (lab.folder / "main.c").write_text("int main(void) { return 0; }")
    (lab.folder / "own.c").write_text("void* malloc(unsigned long n) { return 0; }")
    extra = {"statically": ["-static"], "own malloc": ["own.c"], "32-bit": ["-m32"]}
    program = lab.build("program", "main.c", *extra.get(kind, []))
    if kind == "setuid":
        os.chown(program, ALICE, ALICE)
        program.chmod(0o4755)
    return program


@pytest.mark.parametrize(
    "kind",
    [
        "statically",
        "Go",
        "own malloc",
        pytest.param("setuid", marks=needs_root),
        pytest.param("32-bit", marks=needs_x86),
    ],
)
def test_program_that_preloading_cannot_reach_gets_the_reason(lab, kind):
    program = out_of_reach(lab, kind)
    told = lab.record("--heap", program).stderr
    assert re.search(f"can't see the allocations of program: .*{kind}", told)
    assert "ld.so" not in told
    assert "--heap has no effect on a program that is static" in lab.refusal("opreport", "--leaks")
    if kind != "32-bit":
        told = lab.record("--heap", "sh", "-c", f"{program}; true").stderr
        assert "no allocations were seen in program:" in told


@pytest.mark.parametrize("size", ["0", "2G", "-1", "lots"])
def test_bad_size_is_refused(lab, size):
    assert "--heap" in lab.refusal("operf", f"--heap={size}", "true", status=2)
