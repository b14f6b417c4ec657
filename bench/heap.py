"""What --heap costs a program that does little but allocate, beside heaptrack."""

from collections.abc import Iterator

from measure import OPERF, WORKLOADS, Bench, Cost, compared, figure

TURNS = 21


def median_pair(bench: Bench, profiler: str, turns: int) -> list[tuple[float, float]]:
    """The times and the CPU times, with the profiler's own start, work and end.

    A machine's speed drifts, so each profiled run is set against the plain one just before it.
    """
    pairs: list[tuple[Cost, Cost]] = [
        (bench.new_session("./churn"), bench.new_session(f"{profiler} ./churn"))
        for _ in range(turns)
    ]
    times = [(profiled.seconds, plain.seconds) for plain, profiled in pairs]
    cpu = [(profiled.cpu_seconds, plain.cpu_seconds) for plain, profiled in pairs]
    return [sorted(each, key=lambda pair: pair[0] / pair[1])[turns // 2] for each in (times, cpu)]


def rows(bench: Bench) -> Iterator[str]:
    bench.run(f"g++ -O2 -g -o churn {WORKLOADS}/churn.cpp")
    for what, pair in zip(("time", "CPU"), median_pair(bench, f"{OPERF} --heap", TURNS)):
        yield compared(
            f"{what} of churn under `operf --heap`, against no profiler", *pair, "s", 1.05
        )
    if bench.event("--event=heap-allocated")["samples"] == 0:
        raise SystemExit("the recording has no allocations")
    others = [("`operf` without `--heap`", OPERF, TURNS), ("heaptrack", "heaptrack -o trace", 5)]
    for name, profiler, turns in others:
        for what, (ours, plain) in zip(("time", "CPU"), median_pair(bench, profiler, turns)):
            figures = f"{figure(ours)} s | {figure(plain)} s | {ours / plain:.3f}"
            yield f"| its {what} under {name} | {figures} | | |"
