"""What --syscalls costs a program that does nothing but make them."""

import os
import re
from collections.abc import Iterator

from measure import OPERF, WORKLOADS, Bench, compared, figure

TURNS = 11
COPIES = 1_000_000


def copying_seconds(bench: Bench, profiler: str, copies: int = COPIES) -> float:
    """By dd's own clock, and scaled to the usual number."""
    bench.new_session(f"{profiler} dd if=/dev/zero of=/dev/null bs=64 count={copies}")
    (seconds,) = re.findall(r"copied, ([\d.]+) s", (bench.folder / "errors").read_text())
    return float(seconds) * COPIES / copies


def median_pair(bench: Bench, one: str, other: str, turns: int) -> tuple[float, float]:
    """A machine's speed drifts, so each run is set against the one just before it."""
    pairs = [(copying_seconds(bench, one), copying_seconds(bench, other)) for _ in range(turns)]
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[turns // 2]


def rows(bench: Bench) -> Iterator[str]:
    headers = f"-I/usr/include/{os.uname().machine}-linux-gnu"
    bench.run(f"clang-16 -target bpf -O2 -g {headers} -c {WORKLOADS}/count_calls.bpf.c -o floor.o")
    bench.run(f"gcc -O2 {WORKLOADS}/with_bpf.c -lbpf -o with_bpf")
    floor, ours = "./with_bpf floor.o", f"{OPERF} --syscalls"
    yield compared(
        "`dd bs=64` under `--syscalls`, against BPF programs that only count and time",
        *median_pair(bench, ours, floor, TURNS),
        "s",
        1.2,
    )
    copying_seconds(bench, ours)
    if bench.event("--syscalls")["samples"] < 2 * COPIES:
        raise SystemExit("the recording lacks calls")
    pairs = {
        "those programs": median_pair(bench, floor, "", 5),
        "`perf trace -s`": (
            copying_seconds(bench, "perf trace -s -o summary --", COPIES // 5),
            copying_seconds(bench, ""),
        ),
    }
    for name, (slowed, plain) in pairs.items():
        figures = f"{figure(slowed)} s | {figure(plain)} s | {slowed / plain:.3f}"
        yield f"| the same under {name}, against no profiler | {figures} | | |"
