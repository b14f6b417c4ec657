"""Comparing sessions, archives and times."""

import re
from xml.etree import ElementTree

import pytest
from stacks import CHAIN_FLAGS
from support import WORKLOADS, line_of


def save(lab, name, *command):
    lab.record(*command)
    lab.run("opctl", f"--save={name}")


@pytest.fixture(scope="module")
def runs(shared_lab):
    program = shared_lab.build("changing", "changing.c", flags=CHAIN_FLAGS)
    save(shared_lab, "base", "-g", program, 10, 30, 40)
    save(shared_lab, "shifted", "-g", program, 20, 20, 40)
    save(shared_lab, "twice", "-g", "-F", 499, program, 10, 30, 80)
    save(shared_lab, "halved", "-g", program, 10, 0, 40)
    return shared_lab


def assert_change(row, expected, prefix=""):
    """Within five standard deviations of the ratio of two counts."""
    old, new = row[f"old_{prefix}samples"], row[f"{prefix}samples"]
    ratio = 1 + row[f"{prefix}change_percent"] / 100
    assert ratio == pytest.approx(row[f"{prefix}weight"] / row[f"old_{prefix}weight"])
    assert ratio == pytest.approx(1 + expected, rel=5 * (1 / old + 1 / new) ** 0.5)
    assert row[f"{prefix}significant"] == (expected != 0)


@pytest.mark.parametrize("view", ["--children", "--tree"])
def test_shift_between_two_callers_shows_inclusively(runs, view):
    report = runs.report("--diff", "base", "shifted", view)
    assert_change(*report.where(symbol="function_1"), 1, "inclusive_")
    assert_change(*report.where(symbol="function_2"), -1 / 3, "inclusive_")
    assert_change(*report.where(symbol="main"), 0, "inclusive_")
    text = runs.run("opreport", "--diff", "base", "shifted", view).stdout
    assert re.search(r"\+\d+ ms +\+\d+\.\d% \* .* function_1$", text, re.M)
    assert "* exceeds sampling noise. Runs also differ" in text


@pytest.mark.parametrize(
    "view, row",
    [
        ([], {"image": "changing"}),
        (["-l"], {"symbol": "delay"}),
        (["--lines"], {"file": "changing.c", "line": line_of("changing.c", "delay")}),
        (["--group-by=thread"], {"thread": "changing"}),
    ],
)
def test_twice_the_work_shows_though_no_share_moves_and_the_rate_differs(runs, view, row):
    report = runs.report("--diff", "base", "twice", *view)
    assert_change(*report.where(**row), 1)
    assert_change(report.event, 1)
    assert sum(row["old_weight"] for row in report.rows) == report.event["old_weight"]


def test_threshold_is_a_share_of_the_larger_total(runs):
    # function_1 is a quarter of base, and all of the much shorter halved.
    for sides in (["base", "halved"], ["halved", "base"]):
        shown = runs.report("--diff", *sides, "--children", "--threshold=50").by("symbol")
        assert "function_2" in shown and "function_1" not in shown


def test_fail_above_sets_the_status(runs):
    result = runs.run("opreport", "--diff", "base", "twice", "--fail-above=5%", status=3)
    assert "the total has grown by" in result.stderr and "Total of cpu-clock" in result.stdout
    runs.run("opreport", "--diff", "base", "twice", "--fail-above=200%")
    runs.run("opreport", "--diff", "twice", "base", "--fail-above=5%", "-l")
    runs.run("opreport", "--diff", "base", "base", "--fail-above=0", "-l")
    runs.run("opreport", "--diff", "base", "shifted", "--fail-above=5", "--children", status=3)
    runs.run("opannotate", "-s", "--diff", "base", "twice", "--fail-above=5", status=3)


def test_oprofiles_braces_have_its_layout(runs):
    def compare(old, new):
        sides = ["{", f"session:{old}", "}", "{", f"session:{new}", "}"]
        return runs.run("opreport", "-l", "--children", "./changing", *sides).stdout

    text = compare("base", "shifted")
    assert re.search(r"^samples  %        diff %    .*symbol name$", text, re.M)
    assert 60 < float(re.search(r"^\d+ +[\d.]+ +([-+][\d.]+) .*function_1$", text, re.M)[1]) < 140
    assert re.search(r"^\d+ +--- +--- .*function_2$", compare("base", "halved"), re.M)
    assert re.search(r"^\d+ +[\d.]+ +\+\+\+ .*function_2$", compare("halved", "base"), re.M)


def test_flame_graph_keeps_room_for_what_has_gone(runs):
    runs.run("opreport", "--diff", "base", "halved", "-o", "diff.svg")
    boxes = {
        box[2].text: box
        for box in ElementTree.parse(runs.folder / "diff.svg").iter()
        if box.get("class", "").startswith("box ")
    }
    assert {"shrank", "gone"} <= set(boxes["function_2"].get("class").split())
    assert float(boxes["function_2"].get("width")[:-1]) > 60
    assert "steady" in boxes["function_1"].get("class")
    stacks = runs.run("opreport", "--diff", "base", "halved", "--format=folded").stdout
    assert int(re.search(r"function_2;delay (\d+) 0$", stacks, re.M)[1]) > 800_000


def test_calling_lines_are_compared(runs):
    options = ["--children", "--diff", "base", "shifted"]
    call = line_of("changing.c", "call_1")
    assert_change(*runs.annotation(*options).where(file="changing.c", line=call), 1, "inclusive_")
    assert re.search(r"\+\d+\.\d% \* :.*line:call_1", runs.run("opannotate", "-s", *options).stdout)


def test_one_side_may_lack_what_is_selected(runs):
    report = runs.report("--diff", "halved", "base", "--focus=function_2", "-l")
    assert report.event["old_samples"] == 0 and report.event["change_percent"] is None
    assert report.event["significant"]


def test_several_runs_a_side_are_judged_by_their_spread(lab):
    program = lab.build("changing", "changing.c")
    for name, ms in [("a", (200, 700, 300)), ("b", (800, 300, 700)), ("c", (100, 100, 100))]:
        for length in ms:
            lab.record("--append", program, length, 0, 1)
        lab.run("opctl", f"--save={name}")
    save(lab, "d1", program, 400, 0, 1)
    save(lab, "d2", program, 400, 0, 1)

    erratic = lab.report("--diff", "a", "b", "-l")
    assert erratic.event["change_percent"] > 25 and erratic.event["noise"] == "runs"
    assert not erratic.event["significant"] and not any(row["significant"] for row in erratic.rows)
    steady = lab.report("--diff", "c", "d*", "-l")
    assert (steady.event["old_runs"], steady.event["runs"]) == (3, 2)
    assert_change(*steady.where(symbol="delay"), 3)


def test_two_times_of_one_session(lab):
    lab.record(lab.build("phases", "phases.c", "-pthread"), 1500)
    for sides in (
        ["--diff", "@0.2..1.2", "current@1.9s..2.9s"],
        ["--diff", "{", "since:0.2", "until:1.2", "}", "{", "since:1.9", "until:2.9", "}"],
    ):
        report = lab.report("-l", *sides)
        (before,), (after,) = report.where(symbol="phase_a"), report.where(symbol="phase_b")
        assert before["samples"] == after["old_samples"] == 0
        assert before["significant"] and after["significant"]
    assert "select equal lengths" in lab.run("opreport", "--diff", "@..1s", "@1s..").stderr


@pytest.mark.parametrize("old", ["previous", "packed"])
def test_rebuilt_program_is_matched_by_name_and_its_lines_where_they_have_moved(lab, old):
    source = lab.folder / "own.c"
    text = (WORKLOADS / "ratio.c").read_text()
    source.write_text(text)
    lab.record("--sources=no", lab.build("before", "own.c"), 20)
    lab.run("oparchive", "-o", "packed")
    text = text.replace("BURN(10)", "BURN(20)").replace("three_quarters(", "renamed(")
    if old == "packed":  # only the old text can tell of an edit within a function
        text = text.replace("void quarter(void) {", "void quarter(void) {\n\n")
    source.write_text("\n" * 7 + text)
    lab.record(lab.build("after", "own.c", flags=["-O1", "-g"]), 20)

    functions = lab.report("--diff", old, "current", "-l")
    assert_change(*functions.where(symbol="quarter", image="after"), 1)
    assert functions.where(symbol="three_quarters")[0]["samples"] == 0
    lines = lab.report("--diff", old, "current", "--lines")
    moved = line_of("ratio.c", "quarter") + (9 if old == "packed" else 7)
    assert_change(*lines.where(file="own.c", line=moved), 1)
    assert ("matched by their distance" in lines.stderr) == (old == "previous")
    assert "is newer than" not in lines.stderr
    if old == "previous":
        (gone,) = lines.where(file="own.c (old)", line=line_of("ratio.c", "three_quarters"))
        assert gone["samples"] == 0 and gone["source"] is None


def test_unnamed_code_of_two_builds_is_compared_as_a_whole(lab):
    for level in ("-O0", "-O2"):
        lab.record(lab.build("ratio", "ratio.c", flags=[level, "-s"]), 10)
    (row,) = [row for row in lab.report("--diff", "-l").where(image="ratio") if not row["symbol"]]
    assert_change(row, 0)


@pytest.mark.parametrize(
    "words, status, cause",
    [
        (["--diff", "base", "missing"], 1, "no session 'missing'"),
        (["--diff", "base", "twice", "-c"], 2, "--tree"),
        (["--diff", "base", "twice", "-d"], 2, "--lines"),
        (["--diff", "base", "twice", "--format=callgrind"], 2, "diff.svg"),
        (["--diff", "base", "twice", "-i", "nothing"], 1, "either side"),
        (["--diff", "base@1h..", "twice"], 1, "lies outside"),
        (["{", "session:base", "}"], 2, "{ OLD } { NEW }"),
        (["{", "{", "}", "}"], 2, "{ OLD } { NEW }"),
        (["--diff", "base.db", "twice.db", "halved.db"], 2, "in quotes"),
        (["--fail-above=5"], 2, "--diff"),
    ],
)
def test_what_cannot_be_compared_is_refused(runs, words, status, cause):
    assert cause in runs.refusal("opreport", *words, status=status)


def test_image_that_one_side_lacks_is_gone_and_nothing_else_is_compared(lab):
    work, helper = (lab.build(name, "named.c", f"-DNAME={name}") for name in ("work", "helper"))
    lab.record("sh", "-c", f"{work} 100; {helper} 100")
    lab.record(work, 400)
    report = lab.report("--diff", "--image=helper", "--fail-above=5")
    assert report.total == 0 and report.event["old_samples"] > 50
    assert "not an image of either side" in lab.refusal("opreport", "--diff", "--image=hleper")


def test_static_functions_of_one_name_stay_apart(lab):
    for unit in "xy":
        (lab.folder / f"{unit}.c").write_text(
            '#include "burn.h"\n'
            "static SEPARATE void work(double ms) { BURN(ms) {} }\n"
            f"void run_{unit}(double ms) {{ work(ms); }}\n"
        )
    (lab.folder / "main.c").write_text(
        "void run_x(double), run_y(double);\n"
        "int main(int n, char** v) { run_x(n == 1 ? X : 0); run_y(n == 1 ? Y : 300); }\n"
    )

    def changes():
        rows = lab.report("--diff", "-l").where(symbol="work")
        return sorted(round((row["weight"] - row["old_weight"]) / 1e8) for row in rows)

    for x, y in [(400, 200), (200, 400)]:
        lab.record(lab.build("two", "main.c", "x.c", "y.c", f"-DX={x}", f"-DY={y}"))
    assert changes() == [-2, 2]
    lab.record(lab.build("two", "main.c", "x.c", "y.c", "-DX=300", "-DY=0"))
    lab.record(lab.folder / "two", "only y")
    assert changes() == [-3, 3]


def test_function_that_one_build_inlines_is_one_row(lab):
    for attribute in ("always_inline", "noinline"):
        (lab.folder / "own.cpp").write_text(
            '#include "burn.h"\n'
            f"static inline __attribute__(({attribute})) void sum(int ms) {{ BURN(ms) {{}} }}\n"
            "int main(int n, char**) { sum(200 * n); }\n"
        )
        lab.record(lab.build("own", "own.cpp", compiler="g++"))
    (row,) = [row for row in lab.report("--diff", "--inline").rows if "sum" in str(row["symbol"])]
    assert_change(row, 0)


def test_too_few_runs_say_so_and_a_time_range_sums_both_sides_alike(lab):
    program = lab.build("changing", "changing.c")
    for name, lengths in [("old", (150, 300)), ("new", (400, 700))]:
        for length in lengths:
            lab.record("--append", program, length, 0, 1)
        lab.run("opctl", f"--save={name}")
    assert "too few" in lab.run("opreport", "--diff", "old", "new", "--fail-above=5").stderr
    assert lab.report("--diff", "old@0..", "old").event["change_percent"] == 0


def test_line_that_moved_within_its_function_is_found_by_what_is_inlined_at_it(lab):
    text = (WORKLOADS / "inlined.c").read_text()
    for padding in ("", "\n\n"):
        (lab.folder / "own.c").write_text(text.replace("  middle(ms);", f"{padding}  middle(ms);"))
        lab.record(lab.build("own", "own.c"))
    (row,) = [row for row in lab.annotation("--diff").rows if "line:outer" in str(row["source"])]
    assert_change(row, 0, "inlined_")


def test_comparison_without_the_source_says_why_and_how_to_find_it(lab):
    source = lab.folder / "own.c"
    source.write_text((WORKLOADS / "inlined.c").read_text())
    program = lab.build("own", "own.c")
    lab.record("--sources=no", program)
    lab.record("--sources=no", program)
    compare = ("opannotate", "-s", "--diff", "--include-file=*own.c")
    assert "no source text" not in lab.run(*compare).stderr

    (lab.folder / "moved").mkdir()
    source.rename(lab.folder / "moved" / "own.c")
    without = lab.run(*compare)
    assert "no source text for 1 file: " in without.stderr and "own.c (" in without.stderr
    assert "--search-dirs" in without.stderr and "/* line " in without.stdout

    found = lab.run(*compare, "--search-dirs=moved")
    assert "no source text" not in found.stderr and "line:outer" in found.stdout
