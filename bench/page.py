"""The HTML page, for a million samples in 100,000 distinct stacks."""

import random
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from measure import OPERF, PYTHON, Bench, bounded, compared, median

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/browser"))
import browsers  # noqa: E402

STACKS, SECONDS, THREADS, RATE = 100_000, 125, 8, 1000
# Until the browser has drawn the result.
TIMED = """new Promise((done) => {{
  const began = performance.now();
  {};
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
}})"""


def make_session(bench: Bench, distinct: int = STACKS, options: str = "-g") -> None:
    """CPython's own code, in random stacks of some 25 frames, on eight busy threads."""
    bench.new_session(f"{OPERF} {options} {PYTHON}")
    chance = random.Random(1)
    with closing(sqlite3.connect(bench.folder / "session/current.db")) as store, store:

        def column(query: str) -> list[int]:
            return [value for (value,) in store.execute(query)]

        calls = column("SELECT DISTINCT frame_id FROM stacks WHERE frame_id")
        leaves = column("SELECT DISTINCT frame_id FROM counts")
        (start,) = column("SELECT started_ns FROM runs")
        (process,) = column("SELECT max(id) FROM processes")
        for table in ("counts", "totals", "stacks", "slices", "threads", "losses"):
            store.execute(f"DELETE FROM {table}")
        store.execute("UPDATE rollup SET slice_id = 0")
        store.execute(
            "UPDATE runs SET cpus = ?, ended_ns = ?", (THREADS, start + SECONDS * 10**9)
        )
        store.execute("UPDATE events SET period = ?", (10**9 // RATE,))
        store.execute("INSERT INTO stacks VALUES (1, NULL, NULL, 'whole')")
        stacks = []
        for last in range(3, 2 * distinct + 2, 2):
            parent = chance.randrange(1, last - 1, 2)
            nodes = [
                (last - 1, parent, chance.choice(calls)),
                (last, last - 1, chance.choice(calls)),
            ]
            store.executemany("INSERT INTO stacks VALUES (?, ?, ?, NULL)", nodes)
            stacks.append((chance.choice(leaves), last))
        samples = stacks + chance.choices(stacks, k=SECONDS * THREADS * RATE - distinct)
        for thread in range(1, THREADS + 1):
            store.execute(
                "INSERT INTO threads VALUES (?1, ?2, ?1, 'worker', '')", (thread, process)
            )
        for second in range(SECONDS):
            began = start + second * 10**9
            store.execute("INSERT INTO slices VALUES (NULL, 1, ?, ?, 0)", (began, began + 10**9))
            for thread in range(1, THREADS + 1):
                counts = Counter(samples.pop() for _ in range(RATE))
                store.executemany(
                    f"INSERT INTO counts VALUES (?, 1, ?, 0, 0, ?, ?, ?5, ?5 * {10**9 // RATE})",
                    [
                        (second + 1, thread, *stack, count)
                        for stack, count in sorted(counts.items())
                    ],
                )
    bench.run("opctl --save=large")


def slowest_action(page: browsers.Page, file: Path, view: str, actions: list[str]) -> float:
    def once() -> float:
        page.open(file, f"view={view}")
        return float(max(page.do("evaluate", TIMED.format(action)) for action in actions))

    return median(once)


def browser_rows(page: browsers.Page, file: Path) -> Iterator[str]:
    def first_view() -> float:
        page.open(file)
        return float(page.do("evaluate", TIMED.format("") + ".then(() => performance.now())"))

    yield bounded("the page's first view", median(first_view), "ms", 1000)
    zoom = (
        "const e = document.getElementById('flames'), box = e.getBoundingClientRect();"
        "e.dispatchEvent(new MouseEvent('click', {clientX: box.x + 9, clientY: box.y + 45}))"
    )
    yield bounded("a zoom in it", slowest_action(page, file, "flames", [zoom]), "ms", 100)
    sort = "document.getElementById('sort-cpu-clock-total').click()"
    yield bounded("a sort in it", slowest_action(page, file, "bottom-up", [sort, sort]), "ms", 100)
    ranges = ["location.hash += '&since=1&until=120'"]
    selecting = max(
        slowest_action(page, file, view, ranges) for view in ("timeline", "summary", "flames")
    )
    yield bounded(
        "a range selection in it: the slowest of timeline, summary, flames", selecting, "ms", 100
    )


def writing(bench: Bench, what: str, options: str) -> str:
    make_session(bench, options=options)
    ours, folded = (
        bench.seconds(f"opreport session:large -o large.{form}", 3) for form in ("html", "folded")
    )
    return compared(what, ours, folded, "s", 3)


def rows(bench: Bench) -> Iterator[str]:
    # Python's frames are read only by BPF.
    what = "writing the page of a million samples, against folded stacks"
    yield writing(bench, what, "--unwind=cfi")
    yield writing(bench, "the same with Python's frames", "-g")
    file = bench.folder / "large.html"
    yield bounded("the page's size", file.stat().st_size / 1e6, "MB", 10)
    if missing := browsers.what_is_missing("chromium"):
        raise SystemExit(f"the rest needs {missing}")
    with closing(browsers.Page("chromium")) as page:
        yield from browser_rows(page, file)
