"""The cost of recording, and of flat reports."""

import statistics
from collections.abc import Iterator

from measure import OPERF, PERF_RECORD, PYTHON, Bench, bounded, compared, median

PERF_FUNCTIONS = "perf report -i perf.data --stdio --sort dso,symbol"


def slowdown(bench: Bench) -> str:
    """The profiled program times itself, in turn under each profiler."""
    times: dict[str, list[float]] = {OPERF: [], PERF_RECORD: []}
    for _ in range(11):
        for profiler, taken in times.items():
            bench.run(f"{profiler} /usr/bin/time -f %e -o taken {PYTHON} 4")
            taken.append(float((bench.folder / "taken").read_text()))
    ours, peer = (statistics.median(taken) for taken in times.values())
    return compared("run time of the profiled program", ours, peer, "s", 1.02)


def rows(bench: Bench) -> Iterator[str]:
    yield slowdown(bench)
    ours = median(lambda: bench.new_session(f"{OPERF} true").seconds, 11)
    yield compared(
        "wall time to record `true`", ours, bench.seconds(f"{PERF_RECORD} true"), "s", 0.5
    )

    recorded, theirs = bench.system_wide(
        (f"{OPERF} --system-wide", "opreport -l"), (f"{PERF_RECORD} -a", PERF_FUNCTIONS)
    )
    yield compared(
        "CPU to record python system-wide for 10 s and list functions",
        recorded.cpu_seconds,
        theirs.cpu_seconds,
        "s",
        0.5,
    )
    yield compared("resident memory, system-wide", recorded.megabytes, theirs.megabytes, "MB", 1)
    microseconds = median(lambda: bench.daemon_microseconds(""))
    yield bounded("daemon CPU a sample, at 10,000 a second per CPU", microseconds, "µs", 2)

    bench.new_session(f"{OPERF} {PYTHON}")
    bench.run(f"{PERF_RECORD} {PYTHON}")
    yield compared(
        "function report, python",
        bench.seconds("opreport -l"),
        bench.seconds(PERF_FUNCTIONS),
        "s",
        0.5,
    )
