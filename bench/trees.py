"""Trees of 240,000 distinct stacks beside the last release, and the inverted SVG of CPython."""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from measure import OPERF, PYTHON, Bench, Cost, bounded, compared, figure, median
from page import TIMED, make_session

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/browser"))
import browsers  # noqa: E402

DISTINCT_STACKS = 240_000
TURNS = 3


def middle(costs: list[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def tree_rows(bench: Bench) -> Iterator[str]:
    # The release records the session, so that both can read it.
    release = Bench(bench.release, bench.folder) if bench.release else None
    make_session(release or bench, DISTINCT_STACKS)
    for name, options in [("--tree", "session:large"), ("--diff --tree", "large large")]:
        command = f"opreport {name} {options}"
        turns = [[tool.small(command) for tool in (bench, release) if tool] for _ in range(TURNS)]
        ours, *peers = (middle(list(costs)) for costs in zip(*turns))
        what = f"`{name}` of {DISTINCT_STACKS:,} distinct stacks"
        if not peers:
            figures = f"{figure(ours.seconds)} s, {figure(ours.megabytes)} MB"
            yield f"| {what} | {figures} | | | | skipped: give --release |"
            continue
        yield compared(f"{what}, against the release", ours.seconds, peers[0].seconds, "s", 1 / 3)
        yield compared("its memory", ours.megabytes, peers[0].megabytes, "MB", 1 / 3)


def svg_rows(bench: Bench) -> Iterator[str]:
    bench.new_session(f"{OPERF} -g {PYTHON}")
    bench.run("opreport --frames=native -o graph.svg")
    if missing := browsers.what_is_missing("chromium"):
        raise SystemExit(f"the rest needs {missing}")
    with closing(browsers.Page("chromium")) as page:

        def invert() -> float:
            page.open(bench.folder / "graph.svg", ready="#search")
            return float(
                page.do("evaluate", TIMED.format("document.getElementById('invert').click()"))
            )

        yield bounded("inverting the SVG of python in a browser", median(invert), "ms", 100)
        narrow = page.do("evaluate", "graph.boxes.filter(({width}) => width < 1).length")
        drawn = page.do("evaluate", "graph.boxes.length")
        yield bounded(f"boxes under a pixel wide, of the {drawn:,} that it draws", narrow, "", 0)


def rows(bench: Bench) -> Iterator[str]:
    yield from tree_rows(bench)
    yield from svg_rows(bench)
