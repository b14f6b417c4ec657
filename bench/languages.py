"""What Python's frames cost the program, beside py-spy."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import OPERF, PYTHON, Bench, compared, figure

PY_SPY = Path(__file__).resolve().parents[1] / "tests/tools/py-spy/bin/py-spy"
TURNS = 21
TIMED = "/usr/bin/time -f %e -o seconds"


def run_time(bench: Bench, profiler: str, rounds: int) -> float:
    """The program's own, without the profiler's start and end."""
    bench.new_session(f"{profiler} {TIMED} {PYTHON} {rounds}")
    return float((bench.folder / "seconds").read_text())


def rows(bench: Bench) -> Iterator[str]:
    ours = f"{OPERF} -g --unwind=bpf"
    # A machine's speed drifts, so each profiled run is set against the plain one just before it.
    turns = [(run_time(bench, "", 5), run_time(bench, ours, 5)) for _ in range(TURNS)]
    plain, profiled = sorted(turns, key=lambda turn: turn[1] / turn[0])[TURNS // 2]
    if "digest" not in bench.output("opreport --format=folded --frames=script"):
        raise SystemExit("the recording has no Python frames")
    what = "run time of python with its frames and native ones, against no profiler"
    yield compared(what, profiled, plain, "s", 1.03)

    if not PY_SPY.exists():
        yield "| the same under py-spy | skipped: installing it needs micromamba | | | | |"
        return
    plain = statistics.median(run_time(bench, "", 1) for _ in range(5))
    for rate in (997, 100):
        spy = f"{PY_SPY} record --native --subprocesses --rate={rate} --format=raw -o spy --"
        spied = statistics.median(run_time(bench, spy, 1) for _ in range(3))
        figures = f"{figure(spied)} s | {figure(plain)} s | {spied / plain:.3f}"
        yield f"| a shorter run under `py-spy --native` at {rate} Hz | {figures} | | |"
