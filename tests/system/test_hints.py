"""Where a report would hide the answer, or a command is nearly right, it says what to type."""

import re
import shlex
import shutil

import pytest
from support import WORKLOADS, line_of


def every_address_of(lab, program, part):
    ((start, size),) = [place for name, place in lab.symbols(program).items() if part in name]
    lab.make_session(program, range(start, start + size))


def test_line_without_text_names_its_function(lab):
    source = shutil.copy(WORKLOADS / "named.c", lab.folder / "lost.c")
    every_address_of(lab, lab.build("lost", source, "-DNAME=spin"), "spin")
    present = lab.run("opreport", "--lines")
    assert "BURN(ms)" in present.stdout and "[in " not in present.stdout
    assert "--search-dirs" not in present.stderr

    source.unlink()
    absent = lab.run("opreport", "--lines")
    assert re.search(rf"lost.c:{line_of('named.c', 'work')} .* \[in spin\]$", absent.stdout, re.M)
    assert "lost.c (not found); give the sources' folder with --search-dirs" in absent.stderr


def test_listing_points_to_a_hot_line_whose_margin_is_cold(lab):
    lab.record(lab.build("product", "inner_product.cpp", compiler="g++"))
    hint = f"the hottest line is inner_product.cpp:{line_of('inner_product.cpp', 'call')} with"
    assert hint in lab.run("opannotate", "-s").stderr
    lab.record(lab.build("work", "named.c"), 100)
    assert "the hottest line" not in lab.run("opannotate", "-s").stderr


def test_library_code_that_is_not_inlined_gets_a_way_to_its_caller_and_to_short_names(lab):
    source = lab.folder / "tree.cpp"
    source.write_text(
        "#include <map>\n#include <string>\n"
        "int main() { return std::map<std::string, int>()[{}]; }\n"
    )
    program = lab.build("tree", source, compiler="g++", flags=("-O0", "-g"))
    every_address_of(lab, program, "_M_get_insert_unique_pos")
    assert "--own-code shows which of yours calls it" in lab.run("opreport", "--lines").stderr
    assert "-D short" in lab.run("opreport", "-l").stderr
    assert "-D short" not in lab.run("opreport", "-l", "-D", "short").stderr

    assert "*::" not in lab.refusal("opreport", "-i", "allocator")  # only among its types
    error = lab.refusal("opreport", "-i", "_M_get_insert_unique_pos")
    options = shlex.split(re.search(r"-i '.*'", error)[0])
    assert "::_M_get_insert_unique_pos(" in lab.report(*options).top("symbol")


@pytest.mark.parametrize(
    "word, cure",
    [
        ("current", "give it as session:current"),
        ("session", "give it as --session-dir=session"),
        ("src/named.c", "opannotate -s --include-file=named.c"),
    ],
)
def test_word_that_is_no_image_is_told_its_place(lab, word, cure):
    every_address_of(lab, lab.build("work", "named.c", "-DNAME=spin"), "spin")
    assert cure in lab.refusal("opreport", word)


def test_errors_name_an_option_or_a_tag_as_it_was_typed(lab):
    assert "error: --since takes" in lab.refusal("opreport", "--since=soon", status=2)
    assert "error: since: takes" in lab.refusal("opreport", "since:soon", status=2)
