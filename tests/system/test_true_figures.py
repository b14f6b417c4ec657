"""Figures that are easy to get wrong: totals, weights, compared lines, and those of the SVG."""

import re

import pytest
from exports import callgrind_own_costs, svg_boxes
from made_up import MS, Code, Sample, Thread, costing
from pages import write_page
from stacks import folded


@pytest.fixture(scope="module")
def code(shared_lab):
    return Code(shared_lab)


def test_counts_follow_the_weights_and_add_up_to_the_samples(code):
    dense = Sample(code.stack("main", "first"), 945, 298_500, "page-faults")
    code.write([dense, Sample(code.stack("main", "second"), 859, 1_500, "page-faults")])
    assert folded(code.lab, "--no-inline") == {("main", "first"): 1795, ("main", "second"): 9}
    text = code.lab.run("opreport", "--format=callgrind", "--no-inline").stdout
    assert +callgrind_own_costs(text) == {"first": 1795, "second": 9} and "summary: 1804\n" in text


def test_total_is_what_the_percentages_are_of(code):
    rest = [costing(code, 2, "main", name) for name in ("second", "inner", "descend")]
    header = next(site for site in code.sites["first"] if site.frames[-1].file == "shapes.h")
    code.write([costing(code, 84, "main", "outer"), Sample([header], 10, 10 * MS), *rest])
    for command, not_shown in [
        ("opreport --lines --children -t 3", ""),
        ("opreport -l -t 3", "; not shown: 6 of the total"),
        ("opreport -t 3 --tree=callers --no-inline", "; not shown: 6 of the total"),
        ("opannotate -s --include-file=shapes.h", r"; not shown: \d\d of the total"),
        ("opannotate -a -t 50", "; not shown: 16 of the total"),
    ]:
        text = code.lab.run(*command.split()).stdout
        assert re.search(
            rf"Total of cpu-clock: 100 samples \(100 ms\){not_shown}(;[^n]*|$)", text, re.M
        ), text
    focused = code.lab.run("opreport", "--lines", "--children", "--focus=main", "-t", 3).stdout
    assert "Total of cpu-clock: 90 samples" in focused and re.search(r" 90 +100\.0", focused)
    event = code.lab.report("-l", "-t", 3).event
    assert (event["samples"], event["selected_samples"], event["selected_weight"]) == (
        94,
        100,
        100 * MS,
    )


def test_explained_program_comes_with_its_libraries_and_their_samples(code):
    waiting = costing(code, 500, "main", "operator()", "schedule", event="off-cpu", state="sleep")
    code.write([costing(code, 7, "main"), costing(code, 30, "main", "operator()"), waiting])
    text = code.lab.run("opreport", "--explain=shapes").stdout
    assert re.findall(r"^/.*/(.*)\n(?:  .*\n)*?  samples +(\d+)", text, re.M) == [
        ("shapes", "7"),
        ("libodd.so", "30"),
    ]
    assert "shapes\n" not in code.lab.run("opreport", "--explain=libodd.so").stdout


def test_explained_program_is_there_although_it_only_calls_libraries(code):
    code.write([costing(code, 30, "main", "operator()")])
    assert re.match(r"/.*/shapes\n", code.lab.run("opreport", "--explain=shapes").stdout)


def test_notice_for_both_sides_has_the_figure_of_each(code):
    for name, own in (("previous", 10), ("current", 40)):
        code.write([costing(code, own, "main"), costing(code, 10, "main", "operator()")], name)
    notices = code.lab.run("opreport", "--diff", "--lines").stderr
    assert re.search(r"both: no source lines for 20\.0% \(old: 50\.0%\) ", notices)


def test_comparison_takes_a_tag_and_says_which_events_it_leaves_out(code):
    samples = [costing(code, 9, "main"), costing(code, 5, "main", event="page-faults")]
    code.write([*samples, costing(code, 5, "main", event="cycles")], "previous")
    code.write(samples)
    for words in (["--diff"], ["--diff", "previous"], ["--diff", "previous", "current"]):
        report = code.lab.report(*words, "event:page-faults")
        assert [event["name"] for event in report.events] == ["page-faults"]
    assert "only the old side has cycles" in code.lab.report("--diff").stderr
    assert "only the new side has cycles" in code.lab.report("--diff", "current", "previous").stderr


def test_name_that_is_cut_inside_a_character_is_valid_in_every_format(code):
    code.write([costing(code, 9, "main", thread=Thread(1, "io", 1, "io线\udce7\udca8"))])
    for form in ("text", "csv", "folded", "flamegraph"):
        output = code.lab.run(
            "opreport", "--group-by=thread", f"--format={form}", text=False
        ).stdout
        assert "io线\ufffd" in output.decode()
    assert code.lab.report("--group-by=thread").rows[0]["thread"] == "io线\ufffd"


LOOP = "  for (volatile long i = 0; i < n; i++) {}\n"
FAST = "void fast(long n) {\n" + LOOP + "}\n"
SLOW = "void slow(long n) {\n" + LOOP + "  n /= 4;\n" + LOOP + "}\n"
MAIN = "int main(void) {\n  fast(30000000);\n  slow(60000000);\n}\n"


@pytest.mark.parametrize(
    "edited, moves",
    [
        ((FAST + SLOW + MAIN).replace("slow(long n) {\n", "slow(long n) {\n  // new\n"), [2, 6, 8]),
        ("void fast(long n) {\n}\n" + SLOW.replace("{\n", "{\n  // new\n") + MAIN, [None, 5, 7]),
        (SLOW + FAST + MAIN, [7, 2, 4]),
        ((FAST + SLOW + MAIN).replace("\n", "\r\n").replace("  ", "\t"), [2, 5, 7]),
    ],
    ids=["inserted", "an identical line deleted", "moved", "saved otherwise"],
)
def test_untouched_lines_are_compared_with_themselves(lab, edited, moves):
    source = lab.folder / "loops.c"
    for text in (FAST + SLOW + MAIN, edited):
        source.write_text(text, newline="")
        lab.record("-F", 5000, lab.build("loops", source, flags=["-O0", "-g"]))
        lab.run("oparchive", "--keep-sources")
    before, compared = lab.report("--lines", "session:previous"), lab.report("--diff", "--lines")
    for old, new in zip([2, 5, 7], moves):
        (row,) = compared.where(file="loops.c" if new else "loops.c (old)", line=new or old)
        assert row["old_samples"] == before.samples(file="loops.c", line=old) > 0
        assert (row["samples"] > 0) == (new is not None)


def test_svg_inverts_and_searches_what_is_too_narrow_to_draw(code, page):
    names = ["first", "second", "descend", "inner", "outer"]
    paths = [(a, b, c, d) for a in names for b in names for c in names for d in names]
    rare = [costing(code, 4, "main", *path, "=SUM(1)") for path in paths]
    code.write([*rare, costing(code, 47_500, "main", "operator()")])
    for options in ([], ["-t", 1]):
        page.open(write_page(code.lab, "--no-inline", *options, name="graph.svg"), ready="#search")
        page.do("keyboard.type", "/=SUM(1)")
        assert page.each("#matched") == ["Matched: 5.00%"]
        page.click("#invert")
        assert "2500 samples, 5.00%: =SUM(1) in libodd.so" in page.each(".box title")
        assert min(page.each(".box", "Number(e.getAttribute('width'))")) >= 1
    picture = code.lab.run("opreport", "--format=flamegraph", "--inverted", "--no-inline").stdout
    assert len(svg_boxes(picture)) < 40


def test_svg_searches_for_text_and_escape_keeps_its_zoom(code, page):
    names = ["operator()", "operator|", "first"]
    code.write(
        [
            *(costing(code, 33, "main", name) for name in names),
            costing(code, 1, "first", is_cut=True),
        ]
    )
    page.open(write_page(code.lab, "--no-inline", name="graph.svg"), ready="#search")
    page.click(".box", "operator|")
    for text, share in [
        ("operator()", 33),
        ("operator|", 33),
        ("[truncated]", 1),
        ("[other]", 0),
        ("first|main", 100),
    ]:
        page.do("keyboard.type", "/" + text)
        assert page.each("#matched") == [f"Matched: {share}.00%"]
        page.press("Escape")
        assert page.each("#matched, #search", "e.value") == ["", ""] and page.each(".match") == []
        assert page.each(".box text") == ["all", "main", "operator|"]


def test_svg_of_page_faults_counts_faults(code, page):
    code.write(
        [
            Sample(code.stack(name), 16, faults, "page-faults")
            for name, faults in [("first", 750), ("main", 250)]
        ]
    )
    file = write_page(code.lab, "--no-inline", name="graph.svg")
    assert svg_boxes(file.read_text())["first",][2] == "first: 750 page-faults (16 samples), 75.00%"
    page.open(file, ready="#search")
    assert "750 page-faults (16 samples), 75.00%: first in shapes" in page.each(".box title")


def test_differential_svg_matches_each_side_and_explains_its_marks(code, page):
    code.write(
        [costing(code, 100, "main", "first"), costing(code, 300, "main", "second")], "previous"
    )
    code.write([costing(code, 600, "main", "first"), costing(code, 400, "main", "inner")])
    page.open(write_page(code.lab, "--diff", "--no-inline", name="graph.svg"), ready="#search")
    page.do("keyboard.type", "/first")
    assert page.each("#matched") == ["Matched: old 25.00%, new 60.00%"]
    assert {"new *", "gone *"} < set(page.each(".key")) and page.each(".box.new text") == ["inner"]
