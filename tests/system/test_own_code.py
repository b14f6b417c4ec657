"""--own-code: the time in libraries and the kernel lands on the line that caused it."""

import re
import shutil

import pytest
from made_up import Code, Sample
from pages import card, follow, weight, write_page
from support import WORKLOADS, line_of, needs_root

REGEX, WRITE = (line_of("own_lines.cpp", mark) for mark in ("regex", "write"))
NOBODY = "[no own code]"


@pytest.fixture(scope="module")
def recorded(shared_lab):
    program = shared_lab.build("own_lines", "own_lines.cpp", compiler="g++")
    shared_lab.record("-g", program, 400, 2)
    shared_lab.record("-g", program, 800, 20)
    return shared_lab


def test_two_lines_have_the_cost_of_std_regex_and_of_write(recorded):
    plain, own = recorded.report("--lines"), recorded.report("--own-code", "--lines")
    lines = [{"file": "own_lines.cpp", "line": line} for line in (REGEX, WRITE)]
    assert own.event == plain.event | {"stacks": own.event["stacks"]}
    assert sum(own.samples(**line) for line in lines) > 0.9 * own.total
    assert sum(plain.samples(**line) for line in lines) < 0.1 * own.total
    assert re.match(r"(9\d|100)% std::regex_search", own.where(**lines[0])[0]["went_to"])
    for row in own.rows:
        assert sum(part["weight"] for part in row["destinations"]) == row["weight"]


@needs_root
def test_each_report_says_where_the_cost_went(recorded):
    for command in [
        "opreport",
        "opreport --lines",
        "opreport --tree",
        "opreport --tree=callers",
        "opreport -c",
        "opreport --diff --lines",
        "opreport --diff --tree",
        "opreport -l --format=csv",
        "opannotate -s",
        "opannotate -s --diff",
    ]:
        text = recorded.run(*command.split(), "--own-code").stdout
        assert (
            re.search(r"(save|line:write).*\d+% kernel", text) and "vmlinux  " not in text
        ), command
    (row,) = recorded.report("--own-code", "--diff", "--lines").where(line=WRITE)
    assert row["significant"] and row["weight"] > 2 * row["old_weight"]
    lines = recorded.annotation("--own-code")
    assert lines.samples(line=WRITE) == row["samples"]


def test_tree_and_selection_by_name_have_only_own_frames(recorded):
    names = {
        row["symbol"].split("(")[0] for row in recorded.report("--own-code", "--tree", "-t0").rows
    }
    assert (
        {"main", "save", "has_address"}
        <= names
        <= {"main", "save", "has_address", NOBODY, "[truncated]"}
    )
    chosen = recorded.report("--own-code", "-i", "has_address")
    assert chosen.total >= recorded.report("--own-code", "--lines").samples(line=REGEX) > 50


def test_pattern_says_which_code_is_own(recorded):
    report = recorded.report("--own-code=^main$")
    assert set(report.by("symbol")) <= {"main", NOBODY}
    assert "has_address" in [part["name"] for part in report.rows[0]["destinations"]]
    nothing = recorded.report("--own-code=no such thing")
    assert nothing.by("symbol") == {NOBODY: report.total} and "matches --own-code" in nothing.stderr
    assert "--own-code takes a regular" in recorded.refusal("opreport", "--own-code=(", status=2)


def test_page_has_a_switch(recorded, page):
    page.open(write_page(recorded))
    assert f"own_lines.cpp:{REGEX}" not in card(page, "Top lines")
    page.click("#own")
    (row,) = recorded.report("--own-code", "--lines").where(line=REGEX)
    assert card(page, "Top lines")[f"own_lines.cpp:{REGEX}"] == [row["weight"]]
    assert row["went_to"] in page.each('[aria-label="Top lines"] .footnote')
    follow(page, '[aria-label="Top lines"] a', f":{REGEX}")
    assert page.each("#source .linked .cost", "Number(e.dataset.weight)")[0] == row["weight"]
    assert page.each("#assembly .linked")

    page.open(write_page(recorded, "--own-code=^main$"))
    assert card(page, "Top functions")["main"] == [
        weight(recorded.report("--own-code=^main$"), symbol="main")
    ]


def test_optop_has_it(recorded):
    command = ["optop", "--own-code", "-e", "cpu-clock", "-n", 1]
    text = recorded.run(*command, "./own_lines", 700, 0).stdout
    assert re.search(
        r"^ *(9\d|100)\.\d+% .* has_address  \[\d+% std::regex_search", text, re.M
    ), text


def test_session_without_stacks_is_told_how_to_record_them(lab, page):
    code = Code(lab)
    code.write([Sample(code.stack("main"))], with_stacks=False)
    for command in (["opreport", "--lines"], ["opreport", "--format=folded"], ["opannotate", "-s"]):
        assert "record with `operf -g`" in lab.refusal(*command, "--own-code")
    page.open(write_page(lab))
    page.click("#own")
    assert "Record with operf -g" in page.each(".warning")[0] and card(page, "Top functions")


LIBRARY = '#include "burn.h"\nvoid package(void (*call)(void)) { BURN(150); call(); BURN(1); }\n'
PROGRAM = """#include "burn.h"
void package(void (*)(void));
static void called_back(void) { BURN(150); }
int main(void) { package(called_back); BURN(1); }
"""


@pytest.mark.parametrize(
    "folder, flags, is_own",
    [
        ("mine", ["-g"], True),
        (".conan2/p/zlib", ["-g"], False),
        ("build/_deps/zlib-src", ["-g"], False),
        ("mine", [], False),
        ("mine", ["-shared", "-fPIC"], True),
        ("venv/lib/site-packages", ["-shared", "-fPIC"], False),
    ],
)
def test_code_is_own_by_its_image_and_its_source(lab, folder, flags, is_own):
    (lab.folder / folder).mkdir(parents=True)
    shutil.copy(WORKLOADS / "burn.h", lab.folder / folder)
    (lab.folder / folder / "package.c").write_text(LIBRARY)
    (lab.folder / "main.c").write_text(PROGRAM)
    is_shared = "-shared" in flags
    name = f"{folder}/{'libpackage.so' if is_shared else 'package.o'}"
    built = lab.build(
        name, lab.folder / folder / "package.c", flags=["-O2", *flags, *["-c"] * (not is_shared)]
    )
    lab.record("-g", lab.build("program", lab.folder / "main.c", built))
    report = lab.report("--own-code")
    assert report.samples(symbol="called_back") > 100
    assert report.samples(symbol="package" if is_own else "main") > 100
    assert is_own or re.match(r"\d+% package", report.where(symbol="main")[0]["went_to"])


SORTING = """#include <algorithm>
#include <vector>
namespace shop { struct Item { unsigned key; }; }
int main() {
  std::vector<shop::Item> v(60000);
  for (unsigned i = 0; i < v.size(); ++i) v[i].key = i * 2654435761u;
  std::sort(v.begin(), v.end(), [](shop::Item a, shop::Item b) {
    for (volatile int i = 0; i < 150; i = i + 1) {}
    return a.key < b.key;
  });
  std::for_each(v.begin(), v.end(), [](shop::Item) {
    for (volatile int i = 0; i < 3000; i = i + 1) {}
  });
}
"""


def test_lambdas_that_are_inlined_into_the_library_are_own_and_apart(lab):
    (lab.folder / "sorting.cpp").write_text(SORTING)
    lab.record("-g", "-F", 5000, lab.build("sorting", lab.folder / "sorting.cpp", compiler="g++"))
    for option in ("--own-code", "--own-code=sorting.cpp", "--own-code=/sorting$"):
        report = lab.report(option, "--lines")
        costs = [report.samples(file="sorting.cpp", line=line) for line in (8, 12)]
        assert min(costs) > 0.1 * report.total and sum(costs) > 0.8 * report.total
    lambdas = lab.report("--own-code", "--inline", "-g").by("line", symbol="operator()")
    assert set(lambdas) == {7, 11}
    assert (
        "operator() at sorting.cpp:7"
        in lab.run("opreport", "--own-code", "--style=terminal").stdout
    )
    assert set(lab.report("--own-code=shop::").by("symbol")) == {NOBODY}
