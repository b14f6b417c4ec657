"""Twenty minutes of the whole system, with stacks, system calls and a pusher, under a small limit.

The load is Python and a compile loop.
"""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from measure import PYTHON, WORKLOADS, Bench, bounded, compared

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))
from fleet_server import FleetServer  # noqa: E402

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


def resident_megabytes(process: Path) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", (process / "status").read_text())[0]) / 1024


def levelling(what: str, figures: list[float], unit: str) -> str:
    half = len(figures) // 2
    return compared(what, max(figures[half:]), max(figures[:half]), unit, 1.1)


def rows(bench: Bench) -> Iterator[str]:
    with FleetServer(bench.folder / "server") as server:
        bench.run(f"opfleet init --server={server.url}")
        push = f"opfleet push --server={server.url}"
        with bench.beside(f"{push} --session-dir=session") as (pusher,):
            with bench.beside(f"{PYTHON} 100000"):
                yield from recording(bench, Path("/proc", str(pusher.pid)))
        bench.run(f"{push} --once")
        samples = "--idle --event=cpu-clock"
        missing = bench.event(samples)["samples"]
        missing -= bench.event(f"{samples} --fleet={server.url}")["samples"]
        yield bounded("samples that the fleet lacks or has twice", abs(missing), "", 0)


def recording(bench: Bench, pusher: Path) -> Iterator[str]:
    bench.run(f"opctl --start -e cpu-clock --callgraph --syscalls --max-size={LIMIT_MIB}M")
    try:
        daemon = Path("/proc", re.findall(r"pid (\d+)", bench.output("opctl --status"))[0])
        memory, pushers_memory, descriptors, sizes = [], [], [], []
        deadline = time.monotonic() + 60 * MINUTES
        while time.monotonic() < deadline:
            bench.run(COMPILE)
            memory.append(resident_megabytes(daemon))
            pushers_memory.append(resident_megabytes(pusher))
            descriptors.append(float(len(list((daemon / "fd").iterdir()))))
            sizes.append(size_of(bench.folder / "session") / 2**20)
            time.sleep(0.02)
        bench.run("opctl --stop")
        taken = sum(
            map(int, re.findall(r"reset: (\d+) \(and (\d+)", bench.output("opctl --status"))[0])
        )
    finally:
        bench.run("opctl --shutdown")
    run = f"{MINUTES} minutes and {PROCESSES_OF_A_COMPILE * len(sizes):,} new processes"
    yield bounded(f"largest session folder in {run}", max(sizes), "MiB", LIMIT_MIB)
    yield levelling("daemon's memory: the second half's most, against the first's", memory, "MB")
    yield levelling("its descriptors, the same", descriptors, "")
    yield levelling("pusher's memory, the same", pushers_memory, "MB")
    for event in ("cpu-clock", "syscalls"):
        yield bounded(f"lost of {event}", bench.event(f"--event={event}")["lost"], "", 0)
    missing = taken - bench.event("--idle --children --no-inline --event=cpu-clock")["samples"]
    yield bounded(f"samples of {taken:,} that ageing lost or added", abs(missing), "", 0)
