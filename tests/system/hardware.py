"""What must hold of counted_loops.c under hardware counters, whether they are real or emulated."""

import json
import re

from support import assert_share, line_of


def assert_split_by_both_events(lab, *where):
    lines = lab.annotation(*where)
    for event in ("cycles", "instructions"):
        quarter, rest = (
            lines.samples(event=event, symbol=name, line=line_of("counted_loops.c", name))
            for name in ("quarter", "three_quarters")
        )
        assert_share(quarter, quarter + rest, 0.25)
    rows = {row["event"]: row for row in lab.report("-l", *where).where(symbol="three_quarters")}
    ipc = rows["instructions"]["weight"] / rows["cycles"]["weight"]
    assert rows["cycles"]["ipc"] == ipc
    assert re.search(
        rf" IPC +.*symbol name\n.* {ipc:.2f} +.*three_quarters\n",
        lab.run("opreport", "-l", *where).stdout,
    )
    assert re.search(r" \d\.\d\d :  LOOP", lab.run("opannotate", "-s", *where).stdout)


def assert_loop_is_counted(output, turns):
    (row,) = [row for row in json.loads(output)["rows"] if row["event"].startswith("instructions")]
    assert abs(row["count"] / (8 * turns) - 1) < 0.01
