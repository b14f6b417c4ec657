"""Every output of a random session has the figures that plain arithmetic gives for it."""

import csv
import io
import random
import re
from collections import Counter

import pytest
from exports import callgrind_own_costs, pprof_stacks, svg_boxes
from figures import NO_OWN_CODE, SECONDS, Figures, random_samples
from made_up import Code, as_text
from pages import card, tile, write_page
from stacks import folded

SEEDS = range(18)
BROWSER_SEEDS = range(6)


@pytest.fixture(scope="module")
def code(shared_lab):
    return Code(shared_lab)


class Case:
    """A session, and a selection of it as options, as a page's fragment, and as samples."""

    def __init__(self, code, seed):
        self.lab = code.lab
        self.everything = random_samples(code, seed)
        code.write(self.everything)
        chance = random.Random(-seed)
        chosen = chance.choice(self.everything)
        self.event = chosen.event
        self.is_waits = self.event == "off-cpu"
        self.inlines, self.own_code = chance.random() < 0.5, seed % 4 == 3
        self.options = [f"--event={self.event}", *["--own-code"] * self.own_code]
        self.fragment = (
            f"metric={self.event}&own={int(self.own_code)}" + "&inlines=1" * self.inlines
        )
        self.samples = [sample for sample in self.everything if sample.event == self.event]
        if chance.random() < 0.5:
            since, until = chosen.second, chance.randint(chosen.second + 1, SECONDS)
            self.options += [f"--since={since}", f"--until={until}"]
            self.fragment += f"&since={since}&until={until}"
            self.samples = [sample for sample in self.samples if since <= sample.second < until]
        if chosen.sites[-1].image == "vmlinux" and not self.is_waits:
            self.options.append("--kernel")
            self.fragment += "&space=kernel"
            self.samples = [
                sample for sample in self.samples if sample.sites[-1].image == "vmlinux"
            ]
        self.figures = Figures(self.samples, self.inlines, self.own_code)
        self.flat = ["--group-by=symbol", *["--inline"] * self.inlines]
        self.paths = ["--no-inline"] * (not self.inlines)

    def text(self, *options, **more):
        """It must be valid UTF-8."""
        return self.lab.run("opreport", *self.options, *options, text=False, **more).stdout.decode()

    def rows(self, *options):
        return self.lab.report(*self.options, *options).rows

    def scaled(self, weight):
        """As the formats with whole numbers have it."""
        return (
            weight / 1000 if self.is_waits else weight * self.figures.samples / self.figures.weight
        )


def by(rows, key, field="weight"):
    sums = Counter()
    for row in rows:
        sums[key(row)] += int(row[field])
    return +sums


def paths_of(rows):
    paths = {None: ()}
    for row in rows:
        paths[row["node"]] = (
            *paths[row["parent"]],
            row["symbol"] or row["application"].split("/")[-1],
        )
    return {paths[row["node"]]: row["inclusive_weight"] for row in rows}


@pytest.mark.parametrize("seed", SEEDS)
def test_json_and_csv(code, seed):
    case = Case(code, seed)
    figures = case.figures
    rows = case.rows(*case.flat)
    for field in ("samples", "weight"):
        assert by(rows, lambda row: row["symbol"], field) == figures.functions(field)
    cells = list(csv.DictReader(io.StringIO(case.text("--format=csv", *case.flat))))
    assert by(cells, lambda row: row["symbol"].removeprefix("'")) == figures.functions()
    rows = case.rows("--children", *case.flat)
    assert by(rows, lambda row: row["symbol"], "inclusive_weight") == figures.inclusive()
    rows = [row for row in case.rows("--lines") if row["line"]]
    assert by(rows, lambda row: f"{row['file'].split('/')[-1]}:{row['line']}") == figures.lines()
    for direction in ("callees", "callers"):
        rows = case.rows(f"--tree={direction}", "-t0", *case.paths)
        assert paths_of(rows) == figures.tree(inverted=direction == "callers")
    threads = figures.sum_by(lambda sample: [as_text(sample.thread.name)])
    assert by(case.rows("--group-by=thread"), lambda row: row["thread"]) == threads
    seconds = figures.sum_by(lambda sample: [sample.second])
    assert by(case.rows("--timeline"), lambda row: row["since_ns"] // 10**9) == seconds
    if case.own_code:
        parts = Counter()
        for row in case.rows(*case.flat):
            parts.update({(row["symbol"], to["name"]): to["weight"] for to in row["destinations"]})
        assert parts == figures.sum_by(
            lambda one: [(figures.own_function(one), figures.destination(one))]
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_text_for_pipes_and_for_terminals(code, seed):
    case = Case(code, seed)
    figures = case.figures
    shares = {name: figures.share(weight) for name, weight in figures.functions().items()}
    text = case.text(*case.flat)
    assert f"Total of {case.event}: {figures.samples} " in text
    row = r"^([\d.]+) +([\d.e-]+) +(?:\[no own code\]|\S+) +(.*?)(?: \(inlined\))?(?:  \[\d+% .*)?$"
    rows = {name: (count, float(share)) for count, share, name in re.findall(row, text, re.M)}
    assert {name: share for name, (_, share) in rows.items()} == pytest.approx(shares, abs=1e-4)
    if not case.is_waits:
        assert {name: int(count) for name, (count, _) in rows.items()} == figures.functions(
            "samples"
        )

    text = case.text("--style=terminal", "-n", *case.flat, env={"COLUMNS": "200"})
    assert text.count("\n") - text.count("Idle waits\n") == len(shares)
    for name, share in shares.items():
        shown = "<0.1%" if share < 0.05 else f"{share:.1f}%"
        assert re.search(rf"(^| ){shown}( .*)?  {re.escape(name)}( |$)", text, re.M), text
    case.text("--group-by=thread")  # one of whose names is cut inside a character


@pytest.mark.parametrize("seed", SEEDS)
def test_folded_stacks_pprof_and_callgrind(code, seed):
    case = Case(code, seed)
    figures = case.figures
    for inverted in (False, True):
        got = folded(case.lab, *case.options, *case.paths, *["--inverted"] * inverted)
        expected = {
            tuple(name.replace(";", ":") for name in path): case.scaled(weight)
            for path, weight in figures.stacks(inverted=inverted).items()
        }
        assert set(got) <= set(expected)
        assert all(abs(got[path] - count) < 1 for path, count in expected.items())
        assert case.is_waits or got.total() == figures.samples

    data = case.lab.run("opreport", "--format=pprof", *case.options, *case.paths, text=False).stdout
    for got, field in zip(pprof_stacks(data), ("samples", "weight")):
        assert got == figures.sum_by(lambda sample: [figures.path(sample)], field)

    got = callgrind_own_costs(case.text("--format=callgrind", *case.paths))
    expected = figures.leaves()
    assert set(+got) <= set(expected)
    assert all(abs(got[name] - case.scaled(weight)) < 1 for name, weight in expected.items())
    assert case.is_waits or got.total() == figures.samples


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("inverted", [False, True], ids=["callees", "callers"])
def test_svg_as_a_picture(code, seed, inverted):
    case = Case(code, seed)
    figures = case.figures
    boxes = svg_boxes(case.text("--format=flamegraph", *case.paths, *["--inverted"] * inverted))
    wide = {
        path: weight
        for path, weight in figures.tree(inverted).items()
        if figures.share(weight) >= 0.1
    }
    assert {path: box[0] for path, box in boxes.items()} == {(): figures.weight} | wide
    for weight, width, title in boxes.values():
        assert width == pytest.approx(figures.share(weight), abs=1e-4)
        assert f"{figures.share(weight):.2f}%" in title


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_empty_selection_is_refused_alike_by_every_format(code, seed):
    Case(code, seed)
    formats = ["text", "json", "csv", "folded", "pprof", "callgrind", "flamegraph", "html"]
    errors = {
        code.lab.refusal("opreport", "--thread=nobody", f"--format={name}") for name in formats
    }
    assert len(errors) == 1 and "no samples match" in errors.pop()


@pytest.mark.parametrize("seed", BROWSER_SEEDS)
def test_svg_in_a_browser(code, seed, page):
    case = Case(code, seed)
    figures = case.figures
    # The threshold takes boxes out of the picture, and must take nothing out of the figures.
    file = write_page(case.lab, *case.options, *case.paths, "-t", 3, name="graph.svg")
    page.open(file, ready="#search")
    for name in list(figures.inclusive())[:3]:
        page.do("keyboard.type", "/" + name)
        found = figures.sum_by(lambda one: [any(name in other for other in figures.path(one))])
        assert page.each("#matched") == [f"Matched: {figures.share(found[True]):.2f}%"]
        page.press("Escape")
    for inverted in [False] if case.is_waits else [False, True]:
        if inverted:
            page.click("#invert")
        titles = page.each(".box title")
        shown = Counter(
            re.search(r"([\d.]+)%.*?: (.*?)(?: in \S+)?$", title).groups() for title in titles
        )
        nodes = [
            (figures.share(weight), path[-1]) for path, weight in figures.tree(inverted).items()
        ]
        expected = Counter((f"{share:.2f}", name) for share, name in nodes if share >= 3)
        assert shown == expected + Counter([("100.00", "all")])


def is_a_top(got, expected):
    """Whether the rows have their right figures, and there are as many as there is room for."""
    return len(got) >= min(len(expected), 10) and all(
        expected[name] == [*row][-1] for name, row in got.items()
    )


def tree_rows(page, column):
    """The figure of each row that is open, by its path."""
    index = page.each("th", "e.firstChild.id || ''").index(f"sort-{column}")
    cells = (
        "[Number(e.ariaLevel), e.querySelector('.name').textContent, "
        f"Number(e.children[{index}].dataset.weight)]"
    )
    path, rows = (), {}
    for level, name, weight in page.each("tr[aria-level]", cells):
        path = (*path[: level - 1], name)
        rows[path] = weight
    return rows


def check_summary(case, page):
    figures = case.figures
    title = {"cpu-clock": "CPU time", "off-cpu": "Wait time"}.get(case.event, case.event)
    assert tile(page, title) == figures.weight
    assert is_a_top(card(page, "Top functions"), figures.functions())
    assert is_a_top(card(page, "Top lines"), figures.lines())
    assert is_a_top(card(page, "Threads"), figures.sum_by(lambda one: [as_text(one.thread.name)]))
    assert is_a_top(card(page, "Processes"), figures.sum_by(lambda one: [one.thread.process]))


def check_trees(case, page):
    figures = case.figures
    page.press("3")
    for part, expected in [("self", figures.functions()), ("total", figures.inclusive())]:
        rows = tree_rows(page, f"{case.event}-{part}")
        assert +Counter({path[0]: weight for path, weight in rows.items()}) == expected
    page.press("4", "ArrowRight", "ArrowDown", "ArrowRight")
    rows, nodes = tree_rows(page, f"{case.event}-total"), figures.tree()
    assert rows == {path: nodes[path] for path in rows} and any(rows.values())


def check_flames(case, page):
    figures, nodes = case.figures, case.figures.tree()
    page.press("2", "ArrowDown", "ArrowDown")
    share, name = re.match(
        r".*, <?([\d.]+)% of all(?:; .* waiting)?(.*)",
        "".join(page.each(".status strong, .status .code")),
    ).groups()
    shares = [
        figures.share(weight)
        for path, weight in nodes.items()
        if len(path) < 3 and path[-1] == name
    ]
    assert any(abs(float(share) - other) <= 0.051 for other in shares)


def check_one_function(case, page):
    figures = case.figures
    page.press("5")
    (name,) = page.each(".heading h2")
    assert list(card(page, "Selected function").values()) == [
        [figures.inclusive()[name]],
        [figures.functions()[name]],
    ]
    assert {caller: row[0] for caller, row in card(page, "Callers").items()} == figures.callers(
        name
    )
    page.press("6")
    (name,) = page.each(".heading h2")
    if name == NO_OWN_CODE:
        return

    def own_frame(sample):
        site = figures.place(sample)
        frames = site.frames if site else []
        return [frames[-1]] if any(frame.name == name for frame in frames) else []

    file = (page.each("option:checked") or [""])[0].split("/")[-1]
    expected = figures.sum_by(
        lambda one: [frame.line for frame in own_frame(one) if frame.file == file]
    )
    rows = page.each(
        "#source tbody tr",
        "[Number(e.children[3].textContent), Number(e.firstChild.dataset.weight)]",
    )
    assert +Counter(dict(rows)) == expected


def check_timeline(case, page):
    """Its first lane has the running time of all threads, in columns of a second."""
    page.press("7")
    if case.is_waits:
        return
    box = page.box("#tracks")
    second = case.samples[0].second
    seconds = 1 + max(sample.second for sample in case.everything)
    page.do("mouse.move", box["x"] + (second + 0.5) * box["width"] / seconds, box["y"] + 30)
    amount, unit = re.match(r"([\d.]+) (\S*)", page.each("#tip div div")[0]).groups()
    scale = {"µs": 1e3, "k": 1e3, "ms": 1e6, "M": 1e6, "s": 1e9, "G": 1e9}.get(unit, 1)
    expected = sum(sample.weight for sample in case.samples if sample.second == second)
    assert float(amount) * scale == pytest.approx(expected, rel=0.006)


@pytest.mark.parametrize("seed", BROWSER_SEEDS)
def test_each_view_of_the_page(code, seed, page):
    case = Case(code, seed)
    # The page has the whole session, and so its programs whatever is selected.
    case.figures.has_groups = Figures(case.everything).has_groups
    file = write_page(case.lab)
    page.open(file, case.fragment)
    for check in (check_summary, check_flames, check_one_function, check_timeline, check_trees):
        check(case, page)
    page.open(file, "since=2&until=2")
    assert "There is no " in page.each("main")[0] and page.each("table") == []
