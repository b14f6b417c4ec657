"""Generated code that a jitdump tells of: a toy compiler's, and Node's."""

import os
import re
import time

import pytest
from stacks import folded
from support import (
    ALICE,
    BENCH_WORKLOADS,
    WORKLOADS,
    assert_share,
    line_of,
    need,
    needs_root,
    needs_x86,
)

SCRIPT = WORKLOADS / "lines.js"


def calls_of_generated_code(lab):
    """Samples by caller and function."""
    stacks = folded(lab, "--no-inline").items()
    return {path[-2:]: n for path, n in stacks if re.fullmatch("run_(even|odd)", path[-2:][0])}


@needs_x86
def test_reused_address_has_the_name_line_and_code_of_its_time(lab):
    lab.record("-g", lab.build("jitdump", "jitdump.c"), "prompt", 40, 20)
    calls = calls_of_generated_code(lab)
    assert calls["run_even", "even"] > 300 and calls["run_odd", "odd"] > 300
    assert ("run_even", "odd") not in calls and ("run_odd", "even") not in calls
    assert lab.report("--lines", "-i", "odd").top("line") == 11
    assert re.search(r"dec +%rdi", lab.run("opannotate", "-a", "-i", "odd").stdout)


@needs_x86
def test_records_that_come_only_at_the_exit_name_what_is_certain_and_nothing_else(lab):
    program = lab.build("jitdump", "jitdump.c")
    lab.record("-g", program, "buffered", 1, 1500)
    assert calls_of_generated_code(lab)["run_even", "even"] > 1000
    lab.record("-g", program, "buffered", 4, 200)
    calls = calls_of_generated_code(lab)
    assert sum(calls.values()) > 500
    assert ("run_even", "odd") not in calls and ("run_odd", "even") not in calls


@needs_x86
@needs_root
def test_process_that_already_runs_is_named_without_stacks_and_after_a_reset(lab):
    lab.start(lab.build("jitdump", "jitdump.c"), "prompt", 1, 60_000)
    time.sleep(0.2)
    lab.run("opctl", "--start", "--event=cpu-clock")
    for _ in range(2):
        lab.run("opctl", "--reset")
        time.sleep(0.3)
        lab.run("opctl", "--dump")
        assert lab.report("-l", "--process=jitdump").top("symbol") == "even"


@needs_x86
@needs_root
def test_file_of_another_user_is_not_believed(lab):
    lab.record(lab.build("jitdump", "jitdump.c"), "stranger", 1, 300)
    report = lab.report("-l")
    assert report.samples(symbol="even") == 0 and report.top("image").startswith("anon")


@pytest.mark.parametrize("user", [None, pytest.param(ALICE, marks=needs_root)])
def test_node_has_a_quarter_and_three_quarters_on_its_lines(lab, user):
    need("node")
    if user:
        lab.give_to(user)
    (lab.folder / "lines.js").write_text(SCRIPT.read_text())
    lab.record("-g", "node", "lines.js", "ratio", user=user)
    lines = lab.report("--lines", "--frames=script").by("line", file="lines.js")
    one, three = (lines[line_of("lines.js", mark)] for mark in ("one", "three"))
    assert one + three > 1000
    assert_share(one, one + three, 0.25)


def test_line_that_is_inlined_from_another_file_is_in_that_file(lab):
    need("node")
    step = "exports.step = (x, i) => (Math.imul(x, x) % (i | 1) + i) | 0;"
    (lab.folder / "step.js").write_text("\n" * 20 + step)
    (lab.folder / "main.js").write_text(
        """const {step} = require('./step.js');
        function outer(n) { let x = 1; for (let i = 0; i < n; i++) x = step(x, i); return x; }
        while (process.cpuUsage().user < 1e6) outer(1e5);"""
    )
    lab.record("node", "main.js")
    rows = lab.report("--lines=innermost", "--frames=script", "-i", "outer").rows
    places = {(os.path.basename(row["file"]), row["line"]) for row in rows if row["file"]}
    # Whether a sample falls on the loop's own few instructions is up to the processor.
    assert places - {("main.js", 2)} == {("step.js", 21)}
    assert os.path.basename(lab.report("--lines", "--frames=script").top("image")) == "step.js"


def test_own_code_leaves_out_nodes_library(lab):
    need("node")
    lab.record("-g", "node", BENCH_WORKLOADS / "orders.js")
    assert "node:zlib" in lab.report("--frames=script", "-l").by("image")
    own = lab.report("--own-code", "-l").by("image")
    assert own.keys() == {str(BENCH_WORKLOADS / "orders.js"), "[no own code]"}


def test_baseline_code_has_no_lines_rather_than_wrong_ones(lab):
    need("node")
    lab.record("node", "--no-opt", SCRIPT, "ratio")
    lines = lab.report("--lines", "--frames=script", "-i", "ratio").by("line")
    one, three = (lines[line_of("lines.js", mark)] for mark in ("one", "three"))
    if lines.keys() != {None}:  # some versions have a tier between
        assert_share(one, lines.total() - lines[None], 0.25)
        assert_share(three, lines.total() - lines[None], 0.75)


def test_javascript_that_is_replaced_at_its_address_never_has_the_earlier_name(lab):
    need("node")
    lab.record("-g", "node", "--expose-gc", SCRIPT, "replace")
    paths = "\n".join(";".join(path) for path in folded(lab, "--frames=script"))
    calls = re.findall(r"run(Even|Odd);(even|odd)\d+", paths)
    reused = """SELECT count(*) FROM code_objects a, code_objects b
        WHERE a.name GLOB 'even[0-9]*' AND b.name GLOB 'odd[0-9]*'
        AND a.address < b.address + length(b.code) AND b.address < a.address + length(a.code)"""
    assert len(calls) > 100 and lab.query(reused)[0][0] > 10
    assert [call for call in calls if call[0].lower() != call[1]] == []
