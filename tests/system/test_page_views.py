"""What the page shows in awkward cases, on sessions whose figures are known exactly."""

import re

import pytest
from made_up import ODD_NAMES, MS, Code, Thread, costing
from pages import VIEWS, card, follow, linked_costs, write_page
from support import line_of

INSTANCES = [f"_ZN7library9ContainerI{kind}E6insertEv" for kind in ("4Node", "4Edge")]


@pytest.fixture(scope="module")
def code(shared_lab):
    return Code(shared_lab, ODD_NAMES + INSTANCES)


def show(code, page, samples, fragment="", *options):
    code.write(samples)
    page.open(write_page(code.lab, *options), fragment)


def text_of(page):
    return page.each("main")[0]


def in_header(code, name):
    return next(site for site in code.sites[name] if site.frames[-1].file == "shapes.h")


@pytest.mark.parametrize(
    "name, caller", [("operator()", "main"), ("inner", "outer"), ("descend", "descend")]
)
def test_assembly_has_the_rows_of_opannotate_and_the_hottest_darkest(code, page, name, caller):
    """Code without lines, a function on its caller's line, and a recursion."""
    cold, hot = code.sites[name][1:3]
    call = code.sites[caller][3]
    samples = [costing(code, 60, "main", call, hot), costing(code, 5, "main", call, cold)]
    if name == caller:
        samples += [costing(code, 30, "main", hot, call, hot), costing(code, 1, "main", call)]
    show(code, page, samples, f"view=source&search={name}")
    cells = (
        "[e.children[2].textContent, Number(e.firstChild.dataset.weight), "
        "Number(e.style.getPropertyValue('--heat'))]"
    )
    rows = page.each("#assembly tbody tr", cells)
    expected = {row["address"][2:]: row["weight"] for row in code.lab.assembly().where(symbol=name)}
    assert {address: own for address, own, _ in rows if own} == expected
    assert max(rows, key=lambda row: row[2]) == max(rows, key=lambda row: row[1])
    assert all(heat > 0 for _, own, heat in rows if own)


def test_line_of_a_header_marks_its_instructions_and_arrows_move_a_row(code, page):
    show(code, page, [costing(code, 9, in_header(code, "second"))], "view=source")
    page.do("select", "#file", page.each("option", "e.value")[1])
    page.click("#source tr", "line:mix")
    assert sum(page.each("#assembly .linked", "Number(e.firstChild.dataset.weight)")) == 9 * MS
    page.click("#assembly tbody tr")
    addresses = page.each("#assembly td.number")
    for address in addresses[1:4]:
        page.press("ArrowDown")
        assert page.each("#assembly .chosen .number") == [address]


def test_line_that_is_inlined_in_several_functions_leads_to_all_of_its_cost(code, page):
    costs = {"first": 60, "second": 30, "descend": 1}
    show(code, page, [costing(code, cost, in_header(code, name)) for name, cost in costs.items()])
    assert "in first and others" in page.each('[aria-label="Top lines"] tbody tr')[0]
    follow(page, '[aria-label="Top lines"] a')
    assert page.each("#source .linked .number") == [str(line_of("shapes.h", "mix"))]
    assert linked_costs(page)[0] == 91 * MS


def test_search_is_for_text_and_finds_callers_and_inlined_functions(code, page):
    samples = [costing(code, 30, "main", name) for name in ("operator()", "operator|")]
    show(
        code,
        page,
        [
            *samples,
            costing(code, 39, in_header(code, "second")),
            costing(code, 1, "first", is_cut=True),
        ],
        "view=flames",
    )
    for text, share in [
        ("operator()", 30),
        ("operator|", 30),
        ("[truncated]", 1),
        ("^(first|second)$", 40),
    ]:
        page.do("keyboard.type", "/" + text)
        assert page.each("output") == [f"Matched: {share}.0%"]
        page.press("Escape")
    for view in ("2", "1"):
        page.press(view)
        page.do("keyboard.type", "/mix")
        assert "With inlined functions, the search finds 39.0%" in text_of(page)
        assert "No function matches" not in text_of(page)
        page.press("Escape")
    page.do("keyboard.type", "/main")
    assert card(page, "Top functions") == {"main": [60 * MS, 0]}


def test_whole_system_has_totals_by_process_and_the_kernel_alone(code, page):
    brief = [
        costing(code, 2, "main", thread=Thread(pid, "cc1", pid, "cc1", "other"))
        for pid in range(500, 800)
    ]
    steady = [
        costing(code, 10, "main", "copy_page", thread=Thread(9, "server", tid, "worker"))
        for tid in range(9, 39)
    ]
    show(code, page, brief + steady)
    assert card(page, "Processes") == {"cc1": [600 * MS], "server": [300 * MS]}
    assert "cc1 300 processes" in text_of(page)
    page.click("#space-kernel")
    assert card(page, "Top functions") == {"copy_page": [300 * MS]}
    page.click("#space-all")
    follow(page, '[aria-label="Processes"] a', "cc1")
    assert card(page, "Top functions") == {"main": [600 * MS]}


def test_waits_are_by_cause_or_say_that_they_have_none(code, page):
    def waits(**causes):
        return [
            costing(code, cost, "main", "schedule", event="off-cpu", state=state)
            for state, cost in causes.items()
        ]

    show(code, page, waits(lock=300, disk=100))
    assert page.each('[aria-label="Threads"] .footnote') == ["75% lock, 25% disk"]
    show(code, page, waits(unknown=300))
    assert "causes of waits were not recorded" in text_of(page)
    page.press("7")
    assert page.each(".legend li") == ["waiting, cause not recorded"]


def test_function_without_cost_in_the_selection_says_so(code, page):
    later = [
        costing(code, 9, "main", "second", second=1, event=event)
        for event in ("cpu-clock", "cycles")
    ]
    show(code, page, [costing(code, 20, "main", "first"), *later])
    follow(page, '[aria-label="Top functions"] a', "first")
    chosen = re.search(r"fn=\d+", page.do("evaluate", "location.hash"))[0]
    for view in ("callers", "source", "top-down"):
        page.open(code.lab.folder / "profile.html", f"view={view}&{chosen}&since=1")
        assert "first did not run in this range." in text_of(page)
        page.open(code.lab.folder / "profile.html", f"view={view}&{chosen}&metric=cycles")
        assert "first has no cycles." in text_of(page)


def test_comparison_with_stacks_on_one_side_is_flat(code, page):
    samples = [costing(code, 500, "main", "second", "first")]
    code.write(samples, "previous", with_stacks=False)
    show(code, page, samples, "", "--diff")
    assert "Only the new side has call stacks, so the comparison is flat" in text_of(page)
    page.press("4")
    assert page.each(".name") == ["first"] and "★" not in text_of(page)


def marked(page, title):
    rows = page.each(
        f'[aria-label="{title}"] tbody tr', "[e.querySelector('a')?.textContent, e.textContent]"
    )
    return {name for name, text in rows if "★" in text}


def test_comparison_of_waits_has_the_marks_of_diff(code, page):
    def waits(first):
        costs = {"first": first, "second": 400}
        return [
            costing(code, cost, "main", name, "schedule", event="off-cpu", state="lock")
            for name, cost in costs.items()
        ]

    code.write(waits(100), "previous")
    show(code, page, waits(900), "", "--diff")
    assert {row["symbol"] for row in code.lab.report("--diff", "-l").where(significant=True)} == {
        "first"
    }
    assert marked(page, "Functions that changed most") == {"first"}
    assert marked(page, "Lines that changed most") and page.each(".tile strong") == ["+160.0% ★"]


def test_comparison_of_unsteady_runs_is_as_grey_as_diff_says(code, page):
    for name, cost in [("a1", 1000), ("a2", 5000), ("b1", 2000), ("b2", 6000)]:
        code.write([costing(code, cost, "main", "first")], name)
    assert not code.lab.report("--diff", "a*", "b*").event["significant"]
    page.open(write_page(code.lab, "--diff", "a*", "b*"))
    assert "within noise" in page.each(".tile small")[0]
    for key in "13456":
        page.press(key)
        assert set(page.each(".change .share", "e.style.background")) == {"var(--steady)"}
    page.press("2")
    pixel = "Array.from(e.getContext('2d').getImageData(900, 45, 1, 1).data)"
    ((red, _, blue, alpha),) = page.each("canvas", pixel)
    assert alpha == 255 and abs(red - blue) < 20


def test_comparison_says_only_what_is_true(code, page):
    old = Thread(1, "shapes", 1, "shapes")
    code.write(
        [costing(code, 300, "main", name, thread=old) for name in ("first", "second")], "previous"
    )
    page.open(write_page(code.lab, "--diff", "previous", "previous"))
    assert all(
        f"No {what} has changed." in text_of(page) for what in ("function", "line", "thread")
    )
    assert page.each(".tile strong") == ["no change"] and "Build with -g" not in text_of(page)

    # The same program under another name, and without one of its functions.
    new = Thread(2, "other", 2, "other", "other")
    samples = [costing(code, 900, "main", "first", thread=new)]
    code.write([*samples, costing(code, 1, "main", thread=new, second=1, event="cycles")])
    code.lab.change_session("UPDATE runs SET target = './other'")
    code.lab.change_session("UPDATE images SET path = replace(path, '/shapes', '/other')")
    page.open(write_page(code.lab, "--diff"))
    assert card(page, "Threads") == {"other": [600 * MS, 900 * MS]}
    page.do("keyboard.type", "2/second")
    assert page.each("output") == ["Matched: old 50.0%, new 0.0%"]


def test_escape_and_back_each_undo_one_visible_step(code, page):
    def state():
        return page.each("#search", "e.value")[0], len(card(page, "Top functions"))

    show(code, page, [costing(code, 9, name) for name in ("first", "second")])
    steps = page.do("evaluate", "history.length")
    page.press("Escape", "Escape", "1")
    page.click("#tab-summary")
    assert page.do("evaluate", "history.length") == steps
    page.do("keyboard.type", "/first")
    assert state() == ("first", 1)
    page.press("Escape")
    assert state() == ("", 2)
    page.back()
    assert state() == ("first", 1)
    page.back()
    assert state() == ("", 2)


def test_reload_keeps_the_row_of_a_function_that_has_two(code, page):
    show(
        code,
        page,
        [costing(code, 60, "first", "inner"), costing(code, 9, "second", "inner")],
        "view=top-down",
    )
    page.click("tbody tr", "second")
    page.press("ArrowRight", "ArrowDown")
    for _ in range(2):
        assert page.each(
            "[aria-selected=true]",
            "[e.querySelector('.name').textContent, Number(e.lastChild.dataset.weight)]",
        ) == [["inner", 9 * MS]]
        page.do("reload")
        page.do("waitForSelector", ".card")


@pytest.mark.parametrize("width", [390, 640])
@pytest.mark.parametrize("options", [[], ["--diff"]], ids=["one", "two"])
def test_narrow_window_has_names_and_figures(code, page, width, options):
    samples = [costing(code, 500, "main", name, in_header(code, "first")) for name in INSTANCES]
    samples.append(costing(code, 500, "main", "schedule", event="off-cpu", state="lock"))
    code.write(samples[1:], "previous")
    page.resize(width, 800)
    show(code, page, samples, "", *options)
    for view in VIEWS:
        page.press(str(VIEWS.index(view) + 1))
        boxes = page.each(
            "td .name, td a, td.amount, td.cost, canvas, button",
            "e.getBoundingClientRect().toJSON()",
        )
        assert all(box["right"] <= width for box in boxes), view
        cells = page.each("td:has(.name)", "[e.clientWidth, e.scrollWidth]")
        assert all(120 <= room and needed <= room + 1 for room, needed in cells), view
        assert view in ("flames", "timeline") or any(
            page.each("td.amount, td.cost", "e.clientWidth")
        )


def test_deep_stacks_can_be_read_to_their_leaves(code, page):
    show(
        code,
        page,
        [costing(code, 9, *["first", "second"] * 20, "inner")],
        "view=top-down&search=inner",
    )
    lefts = page.each(".name", "e.getBoundingClientRect().left")
    assert len(lefts) == 41 and all(b - a >= 6 for a, b in zip(lefts, lefts[1:]))

    show(code, page, [costing(code, 9, *["descend"] * 1500, "inner")], "view=flames")
    key = "new KeyboardEvent('keydown', {key: 'ArrowDown'})"
    down = f"document.getElementById('flames').dispatchEvent({key})"
    page.do("evaluate", f"for (let i = 0; i < 1499; i++) {down}")
    page.press("ArrowDown", "ArrowDown")
    assert page.each(".status .code") == ["inner"]
    cursor, canvas, status = (page.box(part) for part in (".cursor", "canvas", ".status"))
    assert 0 < status["top"] < cursor["top"] < cursor["bottom"] <= 768
    pixel = (
        f"e.getContext('2d').getImageData(600, {cursor['top'] - canvas['top'] + 9}, 1, 1).data[3]"
    )
    assert page.each("canvas", pixel) == [255]


def test_instances_of_a_template_look_different(code, page):
    show(code, page, [costing(code, 9, name) for name in INSTANCES])
    assert set(card(page, "Top functions")) == {
        f"library::Container<>::insert ‹{kind}›" for kind in ("Node", "Edge")
    }


def test_what_the_page_advises_works(lab, page):
    code = Code(lab)
    code.write([costing(code, 9, "first")])
    page.open(write_page(lab, "--no-source"), "view=source")
    assert "without --no-source" in page.each(".warning")[0]
    result = lab.run("opreport", "-o", "bare.html", env={"PATH": lab.env["PATH"].split(":")[0]})
    page.open(lab.folder / "bare.html", "view=source")
    assert "install binutils" in result.stderr and "install binutils" in page.each("#assembly")[0]

    (lab.folder / "moved").mkdir()
    source = lab.folder / "spin.c"
    source.write_text("int main(void) { for (volatile long i = 0; i < 200000000; i++) {} }\n")
    program = lab.build("spin", source)
    source.rename(lab.folder / "moved/spin.c")
    for options, words in [
        ([], "--search-dirs"),
        (["--search-dirs=moved"], "volatile long"),
        (["--no-source"], "left out"),
    ]:
        lab.record("--html", "profile.html", *options, program)
        page.open(lab.folder / "profile.html", "view=source")
        assert words in text_of(page)
    assert "are for a page" in lab.refusal("operf", "--no-source", "true", status=2)
