"""Prints how long an interrupt takes, in microseconds: the median gap in a loop that reads a clock.

It needs a profiler that interrupts it far more often than anything else does.
"""

import statistics
import time

LEAST_GAP_NS = 1000
GAPS = 20_000
CALLS_THROUGH_C = 3  # for a native stack as deep as those of interpreter.py


def find_gaps(calls: int) -> list[int]:
    if calls > 0:
        return next(map(find_gaps, [calls - 1]))
    gaps: list[int] = []
    last = time.perf_counter_ns()
    while len(gaps) < GAPS:
        now = time.perf_counter_ns()
        if now - last > LEAST_GAP_NS:
            gaps.append(now - last)
        last = now
    return gaps


print(statistics.median(find_gaps(CALLS_THROUGH_C)) / 1000)
