"""The cost of off-CPU recording where it is greatest, beside perf's count of context switches."""

from collections.abc import Iterator
from functools import partial

from measure import OPERF, WORKLOADS, Bench, compared, figure, median

ROUNDS = 200_000
PERF_SWITCHES = "perf record -q -N --no-bpf-event -e context-switches -c 1 -g -o perf.data"


def rows(bench: Bench) -> Iterator[str]:
    bench.run(f"gcc -O2 -g -o ping_pong {WORKLOADS}/ping_pong.c")

    # On one CPU, so that the time is the switches' and not that of waking another CPU.
    def seconds(recorder: str) -> float:
        return float(bench.output(f"{recorder} taskset -c 0 ./ping_pong {ROUNDS}"))

    alone = median(partial(seconds, ""))
    peer = median(partial(seconds, PERF_SWITCHES)) / alone
    ours = median(partial(seconds, f"{OPERF} --off-cpu")) / alone
    what = f"slowdown of a pipe ping-pong at {2 * ROUNDS / alone:,.0f} switches a second"
    yield compared(f"{what}, `--off-cpu`", ours, peer, "times", 1)
    ours = median(partial(seconds, f"{OPERF} --off-cpu --unwind=cfi")) / alone
    figures = f"{figure(ours)} times | {figure(peer)} times | {ours / peer:.3f}"
    yield f"| the same without BPF | {figures} | | |"
