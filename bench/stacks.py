"""Call stacks, beside `perf record --call-graph=dwarf`."""

import shutil
from collections.abc import Iterator
from functools import partial

from measure import (
    COMPILE,
    OPERF,
    PERF_RECORD,
    PYTHON,
    WORKLOADS,
    Bench,
    bounded,
    compared,
    figure,
    median,
)

PERF_STACKS = f"{PERF_RECORD} --call-graph=dwarf"


def whole_stacks(bench: Bench, name: str, command: str, least: int = 99) -> str:
    """Of a first recording."""
    shutil.rmtree(bench.folder / ".cache", ignore_errors=True)
    bench.new_session(f"{OPERF} -g {command}")
    endings = bench.event("--children")["stacks"]
    share = 100 * endings["whole"] / sum(endings.values())
    verdict = "met" if share >= least else "MISSED"
    return f"| whole stacks, {name} | {share:.1f}% | | | ≥ {least}% | {verdict} |"


def perfs_bytes_a_sample(bench: Bench, options: str) -> float:
    bench.run(f"{PERF_STACKS} {options} {PYTHON}")
    samples = bench.output("perf script -i perf.data -F tid -G").count("\n")
    return (bench.folder / "perf.data").stat().st_size / samples


def interrupt_microseconds(bench: Bench, options: str = "-g") -> float:
    shutil.rmtree(bench.folder / "session", ignore_errors=True)
    program = f"/usr/bin/python3.11 {WORKLOADS}/interrupted.py"
    return float(bench.output(f"{OPERF} {options} -F 10000 {program}"))


def cpu_rows(bench: Bench) -> Iterator[str]:
    daemon = {}
    for what, unwinder, most in [("", "bpf", 3), (", without BPF", "cfi", 8)]:
        daemon[unwinder] = median(
            partial(bench.daemon_microseconds, f"--callgraph --unwind={unwinder}")
        )
        yield bounded(f"daemon CPU a sample with stacks{what}", daemon[unwinder], "µs", most)
    what = "all CPU a sample with stacks, the interrupt's and the daemon's, against the release"
    ours = daemon["bpf"] + median(partial(interrupt_microseconds, bench))
    if not bench.release:
        yield f"| {what} | {figure(ours)} µs | | | | skipped: give --release |"
        return
    release = Bench(bench.release, bench.folder)
    peer = median(
        lambda: release.daemon_microseconds("--callgraph") + interrupt_microseconds(release)
    )
    yield compared(what, ours, peer, "µs", 1 / 2)
    bare = median(partial(interrupt_microseconds, bench, ""))
    yield f"| of that, the interrupt without any stack | {figure(bare)} µs | | | | |"


def rows(bench: Bench) -> Iterator[str]:
    bench.run(f"go build -o server {WORKLOADS}/server.go")
    bench.run(f"javac -d . {WORKLOADS}/Orders.java")
    yield whole_stacks(bench, "clang", COMPILE.replace("g++", "clang++-16", 1))
    yield whole_stacks(bench, "Go", "./server")
    yield whole_stacks(bench, "Node", f"node {WORKLOADS}/orders.js")
    yield whole_stacks(bench, "Java", "java -XX:+PreserveFramePointer Orders")
    yield whole_stacks(bench, "compile", COMPILE)
    yield whole_stacks(bench, "templates", "./templates")
    yield whole_stacks(bench, "python", PYTHON)

    size = (
        sum(file.stat().st_size for file in bench.folder.glob("session/current.db*"))
        / bench.event()["samples"]
    )
    yield compared(
        "session size a sample, python, against `perf -z`",
        size,
        perfs_bytes_a_sample(bench, "-z"),
        "bytes",
        1 / 3,
    )
    yield compared(
        "session size a sample, python",
        size,
        perfs_bytes_a_sample(bench, ""),
        "bytes",
        1 / 50,
    )
    ours = median(lambda: bench.first("opreport --format=folded").seconds)
    yield compared(
        "first folded stacks with inlines, python",
        ours,
        bench.seconds("perf script -i perf.data --inline", 1),
        "s",
        1 / 20,
    )

    recorded, theirs = bench.system_wide(
        (f"{OPERF} -g --system-wide", "opreport --format=folded --no-inline"),
        (f"{PERF_STACKS} -a", "perf script -i perf.data --no-inline"),
    )
    yield compared(
        "CPU to record python system-wide for 10 s and list stacks",
        recorded.cpu_seconds,
        theirs.cpu_seconds,
        "s",
        1 / 5,
    )
    yield compared("resident memory with stacks", recorded.megabytes, theirs.megabytes, "MB", 1)
    yield from cpu_rows(bench)
