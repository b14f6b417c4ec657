"""Stacks on many CPUs, and left on for good."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from measure import COMPILE, PYTHON, Bench, bounded, cpu_nanoseconds

CPUS = 256
REPLAY_SECONDS = 90  # so that it includes a roll-up of the totals, and ageing
ALWAYS_ON_SECONDS = 120


def replay(bench: Bench, max_size: str) -> tuple[float, float, float]:
    """The samples that were due, and the CPU seconds of the main thread and of the others."""
    shutil.rmtree(bench.folder / "session", ignore_errors=True)
    with bench.beside(f"{PYTHON} 1000") as (python,):
        time.sleep(1)
        arguments = f"session {python.pid} {CPUS} {REPLAY_SECONDS} {max_size}"
        process = bench.start(f"{bench.build}/bench/replay {arguments}")
        time.sleep(11)  # it has taken its samples by then
    if process.wait() != 0:
        raise SystemExit((bench.folder / "errors").read_text())
    due, main, others = map(float, (bench.folder / "output").read_text().split())
    return due, main, others


def replay_rows(bench: Bench) -> Iterator[str]:
    bench.run(f"make -C {bench.build} bench/replay")
    for max_size in ("none", "1G"):
        due, main, others = replay(bench, max_size)
        event = bench.event("--children --no-inline")
        what = f"{due:,.0f} samples of {CPUS} replayed CPUs, with `--max-size={max_size}`"
        yield bounded(f"lost of {what}", due - event["samples"], "", 0)
        yield bounded(
            "of their stacks, shed", 100 * event["stacks"].get("overload", 0) / due, "%", 0
        )
        shares = f"{main / REPLAY_SECONDS:.0%}, {others / REPLAY_SECONDS:.0%}"
        yield f"| share of a CPU: the main thread's, the writer's | {shares} | | | | |"


def bpf_figure(daemon: Path, kind: str, field: str) -> int:
    """Summed over the daemon's maps or programs."""
    texts = [file.read_text() for file in (daemon / "fdinfo").iterdir()]
    return sum(int(re.findall(rf"{field}:\s+(\d+)", text)[0]) for text in texts if kind in text)


def megabytes_of(daemon: Path) -> float:
    """Its peak, which has the rings and the maps that it has mapped, and all its maps once more."""
    resident = int(re.findall(r"VmHWM:\s+(\d+)", (daemon / "status").read_text())[0])
    return resident / 1024 + bpf_figure(daemon, "map_type", "memlock") / 2**20


def always_on_rows(bench: Bench) -> Iterator[str]:
    cpus = len(os.sched_getaffinity(0))
    (bench.folder / "loop").write_text(
        f"trap 'kill $!; exit' TERM; while :; do {COMPILE} & wait; done"
    )
    statistics = Path("/proc/sys/kernel/bpf_stats_enabled")
    before = statistics.read_text()
    bench.run("opctl --start --session-dir=always -e cpu-clock -F 99 --callgraph --unwind=bpf")
    loops = [bench.start("sh loop") for _ in range(cpus)]
    try:
        statistics.write_text("1")
        pid = json.loads(bench.output("opctl --status --session-dir=always --format=json"))[
            "daemon"
        ]["pid"]
        time.sleep(ALWAYS_ON_SECONDS)
        daemon = Path(f"/proc/{pid}")
        used = cpu_nanoseconds(pid) + bpf_figure(daemon, "prog_type", "run_time_ns")
        megabytes = megabytes_of(daemon)
    finally:
        statistics.write_text(before)
        for loop in loops:
            loop.terminate()
            loop.wait()
        bench.run("opctl --shutdown --session-dir=always")
    share = 100 * used / 1e9 / ALWAYS_ON_SECONDS / cpus
    yield bounded(
        "always on at 99 Hz under a compile loop: daemon and BPF",
        share,
        "% of the CPUs",
        0.5,
    )
    yield bounded("its memory, with rings and BPF maps", megabytes, "MB", 128)


def rows(bench: Bench) -> Iterator[str]:
    yield from replay_rows(bench)
    yield from always_on_rows(bench)
