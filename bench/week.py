"""A simulated week of a 64-CPU machine at the default size limit; week.cpp describes it."""

from collections.abc import Iterator

from measure import Bench, bounded

SESSIONS_HALF_MIB = 512


def rows(bench: Bench) -> Iterator[str]:
    bench.run(f"make -C {bench.build} bench/week")
    fed, largest, last_hour = bench.output(
        f"{bench.build}/bench/week session /usr/bin/python3.11"
    ).split()
    yield bounded(
        "largest session in a simulated week", int(largest) / 2**20, "MiB", SESSIONS_HALF_MIB
    )
    yield bounded("time to count, store and age its last hour", float(last_hour), "s", 3600)
    yield from report_rows(bench, int(fed))


def report_rows(bench: Bench, fed: int) -> Iterator[str]:
    report = "-l --image-path=session/programs"
    assert "_PyEval_EvalFrameDefault" in bench.output(f"opreport {report}")
    yield bounded("function report over all of it", bench.seconds(f"opreport {report}"), "s", 2)
    for view, most in [("--timeline", 2), ("--tree", 5)]:
        seconds = bench.seconds(f"opreport {view} --image-path=session/programs", 3)
        yield bounded(f"`{view}` over all of it", seconds, "s", most)
    missing = fed - bench.event(report)["samples"]
    yield bounded(f"samples of {fed:,} that it lost or added", abs(missing), "", 0)
