"""Twenty minutes of the whole system, with stacks, under a compile loop and a small size limit."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from measure import WORKLOADS, Bench, bounded, compared

MINUTES = 20
LIMIT_MIB = 256
COMPILE = f"gcc -O1 -c -o loop.o {WORKLOADS}/ping_pong.c"
PROCESSES_OF_A_COMPILE = 3  # gcc, cc1 and as


def size_of(folder: Path) -> int:
    size = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return size


def rows(bench: Bench) -> Iterator[str]:
    bench.run(f"opctl --start -e cpu-clock --callgraph --max-size={LIMIT_MIB}M")
    try:
        daemon = Path("/proc", re.findall(r"pid (\d+)", bench.output("opctl --status"))[0])
        memory, descriptors, sizes = [], [], []
        deadline = time.monotonic() + 60 * MINUTES
        while time.monotonic() < deadline:
            bench.run(COMPILE)
            resident = re.findall(r"VmRSS:\s+(\d+)", (daemon / "status").read_text())[0]
            memory.append(int(resident) / 1024)
            descriptors.append(len(list((daemon / "fd").iterdir())))
            sizes.append(size_of(bench.folder / "session") / 2**20)
            time.sleep(0.02)
        bench.run("opctl --stop")
        taken = sum(
            map(int, re.findall(r"reset: (\d+) \(and (\d+)", bench.output("opctl --status"))[0])
        )
    finally:
        bench.run("opctl --shutdown")
    half = len(sizes) // 2
    run = f"{MINUTES} minutes and {PROCESSES_OF_A_COMPILE * len(sizes):,} new processes"
    yield bounded(f"largest session folder in {run}", max(sizes), "MiB", LIMIT_MIB)
    yield compared(
        "daemon's memory: the second half's most, against the first's",
        max(memory[half:]),
        max(memory[:half]),
        "MB",
        1.1,
    )
    yield compared(
        "its descriptors, the same", max(descriptors[half:]), max(descriptors[:half]), "", 1.1
    )
    missing = taken - bench.event("--idle --children --no-inline")["samples"]
    yield bounded(f"samples of {taken:,} that ageing lost or added", abs(missing), "", 0)
