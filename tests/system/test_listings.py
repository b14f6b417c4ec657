"""opannotate's assembly, filters and handling of source text."""

import os
import pty
import re
import subprocess

import pytest
from support import WORKLOADS, line_of, need_package, needs_x86


def test_glibcs_string_routines_have_an_instruction_at_every_sampled_address(lab):
    need_package("libc6-dbg")
    lab.record(lab.build("calls", "library_calls.c"), "copy")
    sampled = lab.report("-d", "lib-image:libc.so.6")
    assert re.search("mem(move|cpy)|strlen", sampled.top("symbol"))
    listed = lab.assembly("lib-image:libc.so.6")
    assert listed.by("address") == sampled.by("address")
    assert all(
        re.match(r"[a-z]", row["instruction"]) and "bad" not in row["instruction"]
        for row in listed.rows
    )
    margins = re.findall(
        r"^ *(\d+) [ \d.e-]{7} : +\w+:\t",
        lab.run("opannotate", "-a", "lib-image:libc.so.6").stdout,
        re.M,
    )
    assert sum(map(int, margins)) == sampled.total


@needs_x86
def test_assembly_is_of_the_build_that_ran_and_lies_among_its_source_lines(lab):
    lab.record(lab.build("work", "ratio.c"), "8")
    lab.build("work", "named.c")
    listing = lab.run("opannotate", "-as", "-i", "quarter", "--objdump-params", "-M intel").stdout
    assert re.search(r"^0{12}\w{4} <quarter>: /\* quarter total: +\d+ 100.000 \*/$", listing, re.M)
    assert re.search(
        rf"line:quarter /\* ratio.c:{line_of('ratio.c', 'quarter')} \*/\n.*: +\w+:\t", listing
    )
    assert (
        "DWORD PTR" in listing
        and "<clock_gettime@plt>" in listing
        and "three_quarters" not in listing
    )
    assert "<quarter>" not in lab.run("opannotate", "-a", "--threshold=50").stdout


def test_targets_in_stripped_code_are_not_named_after_a_neighbour(lab):
    lab.build("one.o", "parts.c", "-DUNIT=one", "-c", "-fPIC")
    library = lab.build("parts.so", "one.o", "-shared")
    symbols = lab.symbols(library)
    lab.run("strip", library)
    lab.make_session(library, [symbols["entry_one"][0]])
    listing = lab.run("opannotate", "-a").stdout
    assert re.search(rf"\s{symbols['helper'][0]:x}$", listing, re.M) and "<strlen@plt>" in listing


def test_context_and_file_filters_keep_only_the_hot_region(lab):
    lab.record(lab.build("ratio", "ratio.c"), "8")
    listing = lab.run(
        "opannotate", "-s", "--context=0", "--include-file=ratio.c", "-i", "three_quarters"
    ).stdout
    body = [
        line.split(":", 1)[1].split()[0]
        for line in listing.splitlines()
        if line[15:16] == ":" and line[1] != "*"
    ]
    assert body == ["/*", "SEPARATE", "BURN(30)"]
    assert (
        "BURN(30)"
        not in lab.run("opannotate", "-s", "--exclude-file=workloads", status=None).stdout
    )
    assert len(lab.run("opannotate", "-a", "--context=0").stdout) < len(
        lab.run("opannotate", "-a").stdout
    )


@pytest.mark.parametrize("form", ["crlf", "cr", "mark", "latin-1", "no final newline"])
def test_source_keeps_its_bytes_and_line_numbers(lab, form):
    text = (WORKLOADS / "named.c").read_bytes()
    text = {
        "crlf": text.replace(b"\n", b"\r\n"),
        "cr": text.replace(b"\n", b"\r"),
        "mark": b"\xef\xbb\xbf" + text,
        "latin-1": text.replace(b"BURN(ms) {}", b"BURN(ms) { /* gr\xf6\xdfe */ }"),
        "no final newline": text.rstrip(),
    }[form]
    (lab.folder / "saved.c").write_bytes(text)
    lab.record(lab.build("work", "saved.c"), "100")
    listing = lab.run("opannotate", "-s", "--include-file=saved.c", text=False).stdout
    lines = listing.split(b" */\n\n\n", 1)[1].splitlines(keepends=True)
    assert int(lines[line_of("named.c", "work") - 1].split()[0]) > 50
    stripped = b"".join(
        re.sub(rb" /\* (work total|inlined|main total):.*?\*/", b"", line[16:]) for line in lines
    )
    assert stripped == text.removeprefix(b"\xef\xbb\xbf") + b"\n" * (form == "no final newline")


def test_warning_about_an_edited_source_comes_before_its_listing_and_in_it(lab):
    source = lab.folder / "own.c"
    source.write_text('#include "burn.h"\nint main() { BURN(100) {} }\n')
    lab.record("--sources=no", lab.build("own", source))
    os.utime(source, (2**31, 2**31))
    text = lab.run("sh", "-c", "opannotate -s 2>&1").stdout
    assert (
        text.index("own.c is newer than own")
        < text.index("Command line")
        < text.index("newer than the build")
    )


def test_source_edited_since_the_build_gets_a_warning_and_loses_no_sample(lab):
    source = lab.folder / "saved.c"
    source.write_text((WORKLOADS / "named.c").read_text())
    lab.record("--sources=no", lab.build("work", "saved.c"), "100")
    assert "warning" not in lab.run("opannotate", "-s").stderr
    source.write_text("// emptied\n")
    result = lab.run("opannotate", "-s")
    assert f"warning: {source} is newer than work" in result.stderr
    assert re.search(rf"\d :/\* line {line_of('named.c', 'work')} is past the end", result.stdout)


@pytest.mark.parametrize("no_color", [None, "1"])
def test_terminal_gets_heat_colours_but_not_the_sources_own_escapes(lab, no_color):
    (lab.folder / "saved.c").write_text((WORKLOADS / "named.c").read_text() + "// \x1b[2J\n")
    lab.record(lab.build("work", "saved.c"), "100")
    ours, theirs = pty.openpty()
    options = lab.options(env={"TERM": "xterm", "NO_COLOR": no_color})
    subprocess.run(
        ["opannotate", "-s", "--include-file=saved.c"],
        stdout=theirs,
        check=True,
        timeout=60,
        **options,
    )
    screen = b""
    while b"[2J" not in screen:
        screen += os.read(ours, 65536)
    assert b"\x1b[2J" not in screen
    assert bool(re.search(rb"\x1b\[31m.*BURN\(ms\)", screen)) == (no_color is None)
