"""Ten times the samples (a real recording of Python, repeated), the processes and the images; and
ten times what each kind of recording keeps a row for."""

import shutil
import struct
from array import array
from collections.abc import Iterator
from operator import attrgetter

from collecting import PERF_FUNCTIONS
from measure import OPERF, PERF_RECORD, PYTHON, WORKLOADS, Bench, Cost, compared

SIZES = ("few", "many")
SAMPLE, ROUND_END = 9, 68
WORDS_IN_SAMPLE, TIME_WORD = 5, 3  # header, address, pid and tid, time, period


def lengthen(original: bytes, wanted: int) -> Iterator[bytes]:
    start, size = struct.unpack_from("QQ", original, 40)
    samples, others, position = array("Q"), b"", start
    while position < start + size:
        kind, _, length = struct.unpack_from("IHH", original, position)
        record = original[position : position + length]
        if kind == SAMPLE:
            samples.frombytes(record)
        elif kind not in (ROUND_END, 4):  # 4 is the process's exit
            others += record
        position += length
    times = samples[TIME_WORD::WORDS_IN_SAMPLE]
    span, rounds = max(times) - min(times) + 10**6, -(-wanted // len(times))
    round_end = struct.pack("IHH", ROUND_END, 0, 8)
    new_size = len(others) + rounds * (len(samples) * 8 + len(round_end))

    yield original[:48] + struct.pack("Q", new_size) + original[56:start] + others
    for number in range(rounds):
        samples[TIME_WORD::WORDS_IN_SAMPLE] = array("Q", [time + number * span for time in times])
        yield samples.tobytes() + round_end
    # The table of features follows the records, and its offsets move with them.
    features = int.from_bytes(original[72:104], "little").bit_count()
    for offset, length in struct.iter_unpack("QQ", original[position : position + 16 * features]):
        yield struct.pack("QQ", offset + new_size - size, length)
    yield original[position + 16 * features :]


def report_costs(bench: Bench, report: str) -> list[Cost]:
    """Of the sessions `few` and `many`, in turns, so that a slow moment falls on both."""
    turns = [
        [bench.small(f"opreport {report} --session-dir={size}") for size in SIZES]
        for _ in range(21)
    ]
    return [sorted(costs, key=attrgetter("seconds"))[10] for costs in zip(*turns)]


def new_session_as(bench: Bench, size: str, command: str) -> Cost:
    cost = bench.new_session(command)
    shutil.rmtree(bench.folder / size, ignore_errors=True)
    (bench.folder / "session").rename(bench.folder / size)
    return cost


def import_jobs(bench: Bench, size: str, processes: int, programs: int) -> Cost:
    """The cost of importing a recording of so many short jobs."""
    for number in range(programs):
        with open(shutil.copy(bench.folder / "job", bench.folder / f"job{number}"), "ab") as job:
            job.write(bytes(number))  # equal files would share one copy in the session
    (bench.folder / "jobs").write_text("".join(f"./job{n % programs}\n" for n in range(processes)))
    bench.run(f"{PERF_RECORD} sh jobs")
    return new_session_as(bench, size, "opctl --import perf.data")


def job_rows(bench: Bench) -> Iterator[str]:
    bench.run(f"gcc -O2 -o job {WORKLOADS}/short_job.c")
    for what, few, many, most in [
        ("10,000 processes against 1,000", (1000, 1), (10000, 1), 1.2),
        ("2,000 images against 200", (200, 200), (2000, 2000), 10),
    ]:
        less, more = import_jobs(bench, "few", *few), import_jobs(bench, "many", *many)
        small, large = report_costs(bench, "-l")
        yield compared(f"function report, {what}", large.seconds, small.seconds, "s", most)
        yield compared("its memory", large.megabytes, small.megabytes, "MB", 10)
        yield compared("CPU to import, the same", more.cpu_seconds, less.cpu_seconds, "s", 10)
        yield compared("memory to import, the same", more.megabytes, less.megabytes, "MB", 10)


def feature_rows(bench: Bench) -> Iterator[str]:
    for what, few, recording, report in [
        ("functions", 300, "-g", "--lines --frames=script"),
        ("blocks", 20_000, "--heap=1", "--leaks"),
        ("files", 3000, "--syscalls", "--syscalls --group-by=target"),
        ("threads", 300, "--off-cpu", "--threads"),
    ]:
        command = f"{OPERF} {recording} /usr/bin/python3.11 {WORKLOADS}/many.py {what}"
        less = new_session_as(bench, "few", f"{command} {few}")
        more = new_session_as(bench, "many", f"{command} {10 * few}")
        small, large = report_costs(bench, report)
        title = f"CPU of `operf {recording}`, {10 * few:,} {what} against {few:,}"
        yield compared(title, more.cpu_seconds, less.cpu_seconds, "s", 10)
        yield compared("its memory", more.megabytes, less.megabytes, "MB", 10)
        yield compared(f"`opreport {report}`, the same", large.seconds, small.seconds, "s", 10)
        yield compared("its memory", large.megabytes, small.megabytes, "MB", 10)


def rows(bench: Bench) -> Iterator[str]:
    bench.run(f"{PERF_RECORD} {PYTHON}")
    original = (bench.folder / "perf.data").read_bytes()
    imports, reports = [], []
    for samples in (10**6, 10**7):
        with open(bench.folder / "perf.data", "wb") as file:
            file.writelines(lengthen(original, samples))
        imports.append(bench.new_session("opctl --import perf.data"))
        assert bench.event()["samples"] >= samples
        reports.append(bench.seconds("opreport -l"))
    yield compared(
        "function report, 10 million samples",
        reports[1],
        bench.seconds(PERF_FUNCTIONS, 1),
        "s",
        1 / 30,
    )
    yield compared(
        "function report, 10 million samples against 1 million", reports[1], reports[0], "s", 2
    )
    yield compared(
        "CPU to import, the same", imports[1].cpu_seconds, imports[0].cpu_seconds, "s", 10
    )
    yield compared(
        "memory to import, the same", imports[1].megabytes, imports[0].megabytes, "MB", 10
    )
    yield from job_rows(bench)
    yield from feature_rows(bench)
