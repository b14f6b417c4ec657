"""Source lines and inline chains."""

import random
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from measure import COMPILE, OPERF, PERF_RECORD, PYTHON, Bench, compared, median


def plant_samples(bench: Bench, library: Path, count: int) -> list[int]:
    """Replaces the session's samples with one at each of `count` addresses in the library."""
    headers = bench.output(f"readelf -nSW {library}")
    start, offset, size = (
        int(n, 16) for n in re.findall(r" \.text +PROGBITS +(\w+) (\w+) (\w+)", headers)[0]
    )
    addresses = random.Random(1).sample(range(start, start + size), count)
    with closing(sqlite3.connect(bench.folder / "session/current.db")) as store, store:
        build_id = re.findall(r"Build ID: (\w+)", headers)[0]
        store.executescript("DELETE FROM counts; DELETE FROM totals; DELETE FROM frames")
        image = store.execute(
            "INSERT INTO images (kind, path, build_id, content_hash, anchor, problem)"
            " VALUES ('elf', ?, ?, '', '', '')",
            (str(library), build_id),
        ).lastrowid
        store.executemany(
            "INSERT INTO frames VALUES (NULL, ?, ?)",
            [(image, a - start + offset) for a in addresses],
        )
        store.execute("INSERT INTO totals SELECT 1, 1, id, 1, 1 FROM frames")
    return addresses


def jvm_rows(bench: Bench) -> Iterator[str]:
    library = next(Path("/usr/lib/jvm").glob("java-17-*/lib/server/libjvm.so"))
    addresses = plant_samples(bench, library, 20000)
    (bench.folder / "addresses").write_text("\n".join(map(hex, addresses)))
    peer = bench.run(f"llvm-symbolizer-14 --obj={library} @addresses")
    command = "opreport --lines"
    first = bench.first(command)
    assert bench.output(command).count(".hpp:") > 1000, "install openjdk-17-dbg"
    yield compared("first lines and inline chains, jvm", first.seconds, peer.seconds, "s", 1 / 3)
    yield compared("memory for the same", first.megabytes, peer.megabytes, "MB", 0.4)
    yield compared(
        "the same again, from the cache", bench.seconds(command), peer.seconds, "s", 1 / 50
    )


def rows(bench: Bench) -> Iterator[str]:
    bench.new_session(f"{OPERF} {PYTHON}")
    bench.run(f"{PERF_RECORD} {PYTHON}")
    ours = median(lambda: bench.first("opreport --lines").seconds)
    peer = bench.seconds("perf report -i perf.data --stdio --sort srcline", 1)
    yield compared("first report of the hottest lines, python", ours, peer, "s", 1 / 30)

    bench.run(COMPILE)
    bench.new_session(f"{OPERF} ./templates")
    bench.run(f"{PERF_RECORD} ./templates")
    ours = median(lambda: bench.first("opannotate -s ./templates").seconds)
    peer = bench.seconds("perf annotate -i perf.data --stdio -l -d templates", 1)
    yield compared("first `opannotate -s`, templates", ours, peer, "s", 1 / 10)
    yield from jvm_rows(bench)
