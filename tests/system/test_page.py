"""The HTML page in a real browser, held against the JSON reports."""

import base64
import gzip
import re
import shutil

import pytest
from pages import VIEWS, card, figures, follow, linked_costs, tile, weight, write_page
from stacks import CHAIN_FLAGS
from support import WORKLOADS, line_of, needs_root

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def calls(shared_lab):
    program = shared_lab.build("changing", "changing.c", flags=CHAIN_FLAGS)
    shared_lab.record("-g", program, 20, 20, 20)
    shared_lab.record("--html", "profile.html", program, 10, 30, 30)
    return shared_lab


def test_from_the_summary_to_the_hottest_function_its_caller_and_its_hottest_line(calls, page):
    page.open(calls.folder / "profile.html")
    functions = calls.report("-l", "--children")
    assert tile(page, "CPU time") == functions.event["weight"]
    assert card(page, "Top functions")["delay"] == [weight(functions, symbol="delay")]
    hottest = calls.report("--lines").rows[0]
    assert card(page, "Top lines")[f"changing.c:{hottest['line']}"] == [hottest["weight"]]

    follow(page, '[aria-label="Top functions"] a')
    (block,) = calls.report("-c", "--no-inline").where(symbol="delay")
    assert card(page, "Callers") == {row["symbol"]: [row["weight"]] for row in block["callers"]}
    assert list(card(page, "Selected function").values()) == [
        [block["inclusive_weight"]],
        [block["weight"]],
    ]

    follow(page, '[aria-label="Callers"] a')
    assert page.each(".heading h2") == ["function_2"]
    follow(page, "#tab-source")
    call = line_of("changing.c", "call_2")
    assert page.each("#source .linked .number") == [str(call)]
    lines = calls.annotation("--children")
    assert sum(linked_costs(page)) == weight(
        lines, "inclusive_weight", file="changing.c", line=call
    )
    assert any(
        re.search(r"(call|bl)\s.*<delay>", text) for text in page.each("#assembly .linked .code")
    )

    page.back()
    page.back()
    assert page.each(".heading h2") == ["delay"]
    follow(page, "#tab-source")
    own, inlined, _ = linked_costs(page)
    (row,) = lines.where(file="changing.c", line=line_of("changing.c", "delay"))
    assert (own, inlined) == (row["weight"], row["inlined_weight"])
    instructions = page.each("#assembly tbody tr", "Number(e.firstChild.dataset.weight)")
    assert sum(instructions) == weight(calls.assembly(), symbol="delay")


def test_trees_are_sorted_and_walked_with_the_keyboard(calls, page):
    page.open(calls.folder / "profile.html")
    page.press("3")
    (delay,) = calls.report("--children").where(symbol="delay")
    assert figures(page, "tbody tr")["delay"] == [delay["weight"], delay["inclusive_weight"]]
    for key in ("ArrowRight", "ArrowDown"):
        page.press(key)
    assert page.each(".chip span") == ["function_2"]
    page.click("#sort-cpu-clock-total")
    inclusive = page.each("tr[aria-level='1']", "Number(e.lastChild.dataset.weight)")
    assert inclusive == sorted(inclusive, reverse=True)

    page.press("4")
    (node,) = calls.report("--tree").where(symbol="function_2")
    assert figures(page, "[aria-selected=true]") == {
        "function_2": [node["weight"], node["inclusive_weight"]]
    }


def test_flame_graph_zooms_searches_and_inverts(calls, page):
    page.open(calls.folder / "profile.html", "view=flames")
    tree = calls.report("--tree", "--no-inline")
    (node,) = tree.where(symbol="function_2")
    depth = 1
    while node["parent"] is not None:
        node, depth = tree.rows[node["parent"]], depth + 1
    box = page.box("#flames")
    page.do("mouse.click", box["x"] + 20, box["y"] + 19 * depth + 9)
    share = (
        100 * weight(tree, "inclusive_weight", symbol="function_2") / calls.report().event["weight"]
    )
    assert re.search(f"{share:.1f}% of all.*function_2", page.each(".status")[0])
    page.do("keyboard.type", "/FUNCTION_2")
    assert page.each("output") == [f"Matched: {share:.1f}%"]
    page.click("#invert")
    page.press("ArrowDown")  # the button still has the focus
    assert page.each(".status .code") == ["delay"]


def test_dragged_range_and_picked_thread_filter_the_other_views(lab, page):
    lab.record("--html", "profile.html", lab.build("phases", "phases.c", "-pthread"), 1000)
    page.open(lab.folder / "profile.html", "view=timeline")
    box = page.box("#tracks")
    page.do("mouse.move", box["x"] + 0.1 * box["width"], box["y"] + 40)
    page.do("mouse.down")
    page.do("mouse.move", box["x"] + 0.7 * box["width"], box["y"] + 40)
    page.do("mouse.up")
    since, until = re.search(
        r"since=([\d.]+)&until=([\d.]+)", page.do("evaluate", "location.hash")
    ).groups()
    selection = ["-l", f"--since={since}", f"--until={until}"]
    follow(page, "#tab-summary")
    report = lab.report(*selection)
    assert tile(page, "CPU time") == report.event["weight"] < lab.report().event["weight"]
    for name in ("phase_a", "phase_b"):
        assert card(page, "Top functions")[name] == [weight(report, symbol=name)]

    follow(page, "#tab-timeline")
    page.click("label", "second phase")
    page.do("reload")
    page.do("waitForSelector", ".card")
    follow(page, "#tab-summary")
    (tid,) = lab.report("--group-by=thread", "--thread=second phase").by("tid")
    assert tile(page, "CPU time") == lab.report(*selection, f"--tid={tid}").event["weight"]
    assert "phase_a" not in card(page, "Top functions")


def test_inlined_code_is_folded_or_shown_as_in_the_reports(lab, page):
    lab.record("--html", "profile.html", lab.build("product", "inner_product.cpp", compiler="g++"))
    page.open(lab.folder / "profile.html")
    hottest = lab.report("-l").rows[0]
    assert card(page, "Top functions")["score"] == [hottest["weight"]]
    assert page.each(".name", "e.title")[0] == hottest["symbol"]
    follow(page, '[aria-label="Top lines"] a')
    (row,) = lab.annotation().where(
        file="inner_product.cpp", line=line_of("inner_product.cpp", "call")
    )
    assert linked_costs(page)[:2] == [row["weight"], row["inlined_weight"]]
    page.open(lab.folder / "profile.html", "inlines=1")
    assert max(card(page, "Top functions").values()) == [lab.report("--inline").rows[0]["weight"]]


def test_no_inline_leaves_inlined_functions_out_of_the_page(lab, page):
    lab.record("-g", lab.build("inlined", "inlined.c"))
    page.open(write_page(lab, "--no-inline"), "inlines=1")
    functions = card(page, "Top functions")
    assert functions["outer"] == [weight(lab.report("-l"), symbol="outer")]
    assert not any("innermost" in name for name in functions)


def test_recursion_counts_once(lab, page):
    lab.record(
        "--html", "profile.html", lab.build("chains", "chains.c", flags=CHAIN_FLAGS), "recurse", 20
    )
    page.open(lab.folder / "profile.html", "view=bottom-up&search=recurse")
    (block,) = lab.report("-c").where(symbol="recurse")
    assert figures(page, "tbody tr") == {"recurse": [block["weight"], block["inclusive_weight"]]}
    page.click("tbody .name")
    page.press("5")
    assert card(page, "Callers") == {row["symbol"]: [row["weight"]] for row in block["callers"]}


@needs_root
def test_waits_are_at_the_programs_own_call(lab, page):
    program = lab.build("waits", "waits.c", "-pthread", flags=CHAIN_FLAGS)
    lab.record("--off-cpu", "--html", "profile.html", program, "lock", 300)
    page.open(lab.folder / "profile.html", "metric=off-cpu")
    waits = lab.report("-l", "--off-cpu")
    assert tile(page, "Wait time") == waits.event["weight"]
    assert card(page, "Top functions")["take_lock"] == [weight(waits, symbol="take_lock")]
    assert {"holder", "pool"} <= set(card(page, "Threads"))  # by their last names
    page.click("#metric-wall")
    line = line_of("waits.c", "lock")
    wall = lab.report("--wall", "--lines")
    assert card(page, "Top lines")[f"waits.c:{line}"] == [
        weight(wall, event="wall-clock", file="waits.c", line=line)
    ]


def test_comparison_has_both_sides_and_the_marks(calls, page):
    page.open(write_page(calls, "--diff", name="diff.html"), "view=bottom-up&search=function_2")
    (row,) = calls.report("--diff", "--children").where(symbol="function_2")
    change = page.each("tbody td:last-child", "[Number(e.dataset.change), e.textContent]")[0]
    assert change[0] == row["inclusive_weight"] - row["old_inclusive_weight"]
    assert row["inclusive_significant"] and change[1].endswith("★")
    for view in VIEWS:
        follow(page, f"#tab-{view}")


def test_ratios_have_columns(lab, page):
    lab.record("-e", "task-clock", lab.build("work", "named.c"))
    lab.change_session(
        "UPDATE events SET unit = 'events', "
        "name = iif(name = 'cpu-clock', 'cycles', 'instructions')"
    )
    page.open(write_page(lab), "view=bottom-up")
    ipc = lab.report("-l").where(symbol="work")[0]["ipc"]
    assert page.each("th:last-child") == ["IPC self"]
    assert float(page.each("tbody td:last-child")[0]) == pytest.approx(ipc, abs=0.006)


def test_hostile_names_are_text_in_every_view(lab, page):
    source = lab.folder / f"{HOSTILE}.c"
    source.parent.mkdir()
    text = (WORKLOADS / "phases.c").read_text().replace("second phase", "</script><img>")
    source.write_text(text.replace("line:phase_b", HOSTILE))
    program = lab.build("phases", source, "-pthread")
    lab.run("objcopy", f"--redefine-sym=phase_b={HOSTILE}", program)
    lab.record("--html", "profile.html", program, 300, HOSTILE)
    page.open(lab.folder / "profile.html")
    assert HOSTILE in card(page, "Top functions") and "</script><img>" in card(page, "Threads")
    assert HOSTILE in page.each("h1")[0] and HOSTILE in page.do("title")
    follow(page, '[aria-label="Top functions"] a', "onerror")
    for view in VIEWS:
        follow(page, f"#tab-{view}")
        assert page.each("img") == [] and len(page.each("script")) == 2
        if view == "source":
            assert page.each("option")[0] == str(source)
            assert page.each("#source .linked .code")[0].endswith(HOSTILE)
    policy = page.each("meta[http-equiv]", "e.content")[0]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_no_source_leaves_the_text_out_of_the_file(calls, page):
    def contents(file):
        return gzip.decompress(
            base64.b64decode(re.search('octet-stream">(.*?)<', file.read_text())[1])
        )

    bare = write_page(calls, "--no-source", name="bare.html")
    assert b"BURN(ms)" in contents(calls.folder / "profile.html") and b"BURN" not in contents(bare)
    page.open(bare, "view=source")
    assert page.each("#source .linked .number") == [str(line_of("changing.c", "delay"))]
    assert "left out" in page.each(".warning")[0]


def test_page_without_stacks_or_debug_information_says_what_is_missing(lab, page):
    lab.record(lab.build("work", "named.c", flags=["-O2"]))
    file = shutil.move(write_page(lab), lab.folder / "moved.html")
    shutil.rmtree(lab.session)
    page.open(file, "fn=99999&threads=7.x&since=soon&zoom=1.2.3&sort=%3Cb%3E&line=-1&metric=none")
    notes = " ".join(page.each(".doubt"))
    assert "no call stacks; record with operf -g" in notes and "build it with -g" in notes
    assert "work" in card(page, "Top functions")
    for view, words in [
        ("flames", "no call stacks"),
        ("callers", "no call stacks"),
        ("source", "No source lines"),
    ]:
        follow(page, f"#tab-{view}")
        assert words in page.each("main")[0]
    assert page.each("#assembly tbody tr")


def test_comparison_needs_no_stacks_and_a_calling_line_marks_what_is_inlined_at_it(lab, page):
    for _ in range(2):
        lab.record(lab.build("inlined", "inlined.c"))
    # Left to itself the page shows what changed most, which between equal runs is noise.
    page.open(write_page(lab, "--diff", "--user"), "view=source&search=outer")
    page.click("#source tr", "line:outer")
    marked = page.each("#assembly .linked", "Number(e.firstChild.dataset.weight)")
    assert sum(marked) > 0.9 * weight(lab.report("-l"), symbol="outer")
    page.press("ArrowUp")
    assert page.each("#source .linked .number") == [str(line_of("inlined.c", "middle"))]
    follow(page, "#tab-summary")
    assert page.each("dd")[-1].endswith("--diff --user")
