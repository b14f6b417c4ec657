"""Call stacks, beside `perf record --call-graph=dwarf`."""

from collections.abc import Iterator

from measure import COMPILE, OPERF, PERF_RECORD, PYTHON, Bench, bounded, compared, median

PERF_STACKS = f"{PERF_RECORD} --call-graph=dwarf"


def whole_stacks(bench: Bench, name: str, command: str, least: int) -> str:
    bench.new_session(f"{OPERF} -g {command}")
    endings = bench.event("--children")["stacks"]
    share = 100 * endings["whole"] / sum(endings.values())
    verdict = "met" if share >= least else "MISSED"
    return f"| whole stacks, {name} | {share:.1f}% | | | ≥ {least}% | {verdict} |"


def perfs_bytes_a_sample(bench: Bench, options: str) -> float:
    bench.run(f"{PERF_STACKS} {options} {PYTHON}")
    samples = bench.output("perf script -i perf.data -F tid -G").count("\n")
    return (bench.folder / "perf.data").stat().st_size / samples


def rows(bench: Bench) -> Iterator[str]:
    yield whole_stacks(bench, "compile", COMPILE, 97)
    yield whole_stacks(bench, "templates", "./templates", 99)
    yield whole_stacks(bench, "python", PYTHON, 99)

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
        "session size a sample, python", size, perfs_bytes_a_sample(bench, ""), "bytes", 1 / 50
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
    microseconds = median(lambda: bench.daemon_microseconds("--callgraph"))
    yield bounded("daemon CPU a sample with stacks", microseconds, "µs", 10)
