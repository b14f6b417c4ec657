"""Lines and inlined functions, wherever the debug information is."""

import json
import os
import random
import re
import shutil
import socket
import subprocess
import urllib.request

import pytest
from support import BENCH_WORKLOADS, PYTHON, WORKLOADS, line_of, need, need_package, wait_until

CHAIN = {name: line_of("inlined.c", name) for name in ("innermost", "middle", "outer")}


def assert_whole_chain(lab, *options):
    lines = lab.annotation(*options)
    assert "warning" not in lines.stderr
    assert lines.share(symbol="outer", file="inlined.c", line=CHAIN["innermost"]) > 0.8
    for caller in ("middle", "outer"):
        (row,) = lines.where(symbol="outer", line=CHAIN[caller], file="inlined.c")
        assert row["inlined_samples"] > 0.8 * lines.own_total
    (row,) = lab.report("--inline", "-g", *options).where(symbol="innermost")
    assert (
        row["inlined"]
        and row["line"] == CHAIN["innermost"] - 1
        and row["file"].endswith("inlined.c")
    )


@pytest.mark.parametrize("compiler", ["g++", "clang++-16"])
def test_inlined_algorithm_lights_up_the_users_line(lab, compiler):
    lab.record(lab.build("product", "inner_product.cpp", compiler=compiler))
    call = line_of("inner_product.cpp", "call")
    lines = lab.annotation()
    (row,) = lines.where(file="inner_product.cpp", line=call)
    assert row["samples"] + row["inlined_samples"] >= 0.9 * lines.own_total

    hottest = lab.report("--lines").rows[0]
    assert hottest["line"] == call and hottest["source"].startswith("return std::inner_product(")
    assert lab.report("--lines=innermost").top("file").startswith("/usr/include/")
    assert lab.report("-l", "--inline").share(inlined=True) > 0.9
    listing = lab.run("opannotate", "-s").stdout
    assert re.search('Total samples for file : "(.*)"', listing)[1].endswith("inner_product.cpp")
    assert re.search(rf"line:call /\* inlined: +{row['inlined_samples']} ", listing)

    # Which of the loop's instructions a timer lands on is up to the CPU, so take them all.
    program = lab.folder / "product"
    ((start, size),) = [place for name, place in lab.symbols(program).items() if "score" in name]
    lab.make_session(program, range(start, start + size))
    (name,) = lab.report("--inline", "-i", "std::inner_product").by("symbol")
    assert name.startswith("double std::inner_product<")


@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-3",
        "-gdwarf-4",
        "-gdwarf-5",
        "-gdwarf64",
        "-gz",
        "-gsplit-dwarf",
        "-gsplit-dwarf -gdwarf-4",
        "-flto",
    ],
)
def test_every_form_of_dwarf_gives_the_whole_chain(lab, compiler, flags):
    lab.build("inlined.o", "inlined.c", "-c", *flags.split(), compiler=compiler)
    lab.record(lab.build("inlined", "inlined.o", *flags.split(), compiler=compiler))
    assert_whole_chain(lab)


@pytest.mark.parametrize("method", ["zstd", "zlib-gnu"])
def test_compressed_sections_are_read(lab, method):
    program = lab.build("inlined", "inlined.c")
    lab.run("objcopy", f"--compress-debug-sections={method}", program)
    lab.record(program)
    assert_whole_chain(lab)


def test_dwz_supplement_is_found_and_a_wrong_one_is_not_used(lab):
    need("dwz")
    program = lab.build("inlined", "inlined.c")
    shutil.copy(program, lab.folder / "twin")
    lab.run("dwz", "-m", "shared.debug", "-r", "inlined", "twin")
    lab.record(program)
    assert_whole_chain(lab)
    lab.run("oparchive", "-o", "packed")
    shutil.copy(lab.build("other", "ratio.c"), lab.folder / "shared.debug")
    assert_whole_chain(lab, "archive:packed")
    lines = lab.annotation()
    assert lines.share(symbol="outer", line=CHAIN["innermost"]) > 0.8
    assert lines.stderr.count("warning") == 1 and "dwz" in lines.stderr


def test_without_its_dwo_a_unit_keeps_its_lines_and_says_what_is_missing(lab):
    lab.record(lab.build("inlined", "inlined.c", "-gsplit-dwarf"))
    for file in lab.folder.glob("*.dwo"):
        file.unlink()
    lines = lab.annotation()
    assert lines.share(symbol="outer", line=CHAIN["innermost"]) > 0.8
    assert lines.stderr.count("warning") == 1 and ".dwp" in lines.stderr


def test_mini_debug_info_names_a_stripped_program(lab):
    need("xz")
    program = lab.build("inlined", "inlined.c")
    lab.run("objcopy", "--only-keep-debug", program, "mini")
    lab.run("objcopy", "--strip-debug", "mini")
    lab.run("xz", "mini")
    lab.run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program)
    lab.record(program)
    assert lab.report("-l").share(symbol="outer") > 0.8


@pytest.mark.parametrize("section", ["info", "line", "abbrev", "rnglists", "str"])
def test_corrupt_dwarf_costs_at_most_that_files_lines(lab, section):
    program = lab.build("inlined", "inlined.c")
    start, size = lab.symbols(program)["outer"]
    found = re.search(
        rf"\.debug_{section} +PROGBITS +\w+ (\w+) (\w+)", lab.run("readelf", "-SW", program).stdout
    )
    offset, length = int(found[1], 16), int(found[2], 16)
    original, chance = program.read_bytes(), random.Random(1)
    for round in range(8):
        garbled = bytearray(original)
        for place in range(length) if round == 0 else chance.sample(range(length), 6):
            garbled[offset + place] = chance.randrange(256)
        program.write_bytes(garbled)
        lab.make_session(program, range(start, start + size))
        lines = lab.annotation()
        assert lines.samples(symbol="outer") == size
        assert lines.stderr.count("is damaged") <= 1
        if round == 0 and section in ("info", "line", "abbrev"):
            assert "is damaged" in lines.stderr


def test_debuginfod_is_asked_only_when_the_user_says_so(lab):
    need("debuginfod")
    (lab.folder / "served").mkdir()
    for name in ("inlined.c", "burn.h"):
        shutil.copy(WORKLOADS / name, lab.folder / "served")
    lab.run("gcc", "-O2", "-g", "-o", "served/inlined", lab.folder / "served/inlined.c")
    lab.run("strip", "-o", "inlined", "served/inlined")
    lab.record("./inlined")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    lab.start(
        "debuginfod",
        "-p",
        port,
        "-d",
        ":memory:",
        "-F",
        "served",
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    build_id = lab.report().where(image="inlined")[0]["build_id"]

    def is_served():
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"{url}/buildid/{build_id}/debuginfo"
            )
        except OSError:
            return False

    wait_until(is_served)
    (lab.folder / "home").mkdir(exist_ok=True)
    lab.env["DEBUGINFOD_URLS"] = url
    lab.run("opannotate", "-a")
    assert lab.report("-l").samples(symbol="outer") == 0
    assert not list((lab.folder / "home").rglob("debuginfod*"))
    assert "downloaded the debug file of" in lab.report("-l", "--debuginfod").stderr
    assert_whole_chain(lab, f"--debuginfod={url}")


def test_explain_lists_the_files_tried_and_what_to_install(lab):
    need_package("libc6-dbg")
    lab.record(lab.build("calls", "library_calls.c"), "copy")
    assert re.search(
        r"tried +/usr/lib/debug/.build-id/.*: used for its debug",
        lab.run("opreport", "--explain", "libc.so.6").stdout,
    )
    (lab.folder / "empty").mkdir()
    text = lab.run("opreport", "--explain=libc.so.6", "--debug-dirs=empty").stdout
    assert re.search(r"tried +empty/.build-id/.*: not there", text)
    assert "0.0% a source line" in text and "libc6-dbg" in text


def test_cache_changes_no_answer_and_a_damaged_one_is_ignored(lab):
    need(PYTHON)
    need_package("python3.11-dbg")
    lab.record(PYTHON, BENCH_WORKLOADS / "interpreter.py", "1")
    first = lab.annotation().rows
    (cache,) = (lab.folder / "home/.cache/opsample/lines").iterdir()
    assert lab.annotation().rows == first
    cache.write_bytes(cache.read_bytes().replace(b"ceval.c", b"wrong.c"))
    assert lab.annotation().rows == first


def chains_from_llvm(lab, program, addresses):
    text = "".join(f"{address:#x}\n" for address in addresses)
    output = lab.run(
        "llvm-symbolizer-14", "--output-style=JSON", "--no-demangle", f"--obj={program}", input=text
    ).stdout
    return {
        int(entry["Address"], 16): [
            (frame["FunctionName"], frame["FileName"], frame["Line"]) for frame in entry["Symbol"]
        ]
        for entry in map(json.loads, output.splitlines())
    }


def agree(ours, theirs):
    """Outermost functions are named by symbols here. llvm-symbolizer repeats a relative folder."""
    if len(ours) != len(theirs):
        return False
    for frame, (name, file, line) in zip(ours, theirs):
        own_file = (frame["file"] or "").replace("../", "")
        if (frame["line"] or 0) != line or (line and not os.path.normpath(file).endswith(own_file)):
            return False
        if frame is not ours[-1] and frame["symbol"] != name and not name.startswith("__GI_"):
            return False
    return True


@pytest.mark.parametrize("subject", ["glibc", "python", "g++", "clang++-16"])
def test_lines_and_inline_chains_agree_with_llvm_symbolizer(lab, subject):
    need("llvm-symbolizer-14")
    if subject == "glibc":
        need_package("libc6-dbg")
        program = os.path.realpath(lab.run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    elif subject == "python":
        need_package("python3.11-dbg")
        program = PYTHON
    else:
        program = lab.build("templates", str(BENCH_WORKLOADS / "templates.cpp"), compiler=subject)
    text = re.search(
        r" \.text +PROGBITS +(\w+) \w+ (\w+)", lab.run("readelf", "-SW", program).stdout
    )
    start, size = int(text[1], 16), int(text[2], 16)
    lab.make_session(program, random.Random(1).sample(range(start, start + size), 10000))
    # The padding between functions is no code, and never has a sample.
    ours = {
        int(row["address"], 16): row["frames"]
        for row in lab.report("-dg", "-D", "none").rows
        if row["symbol"]
    }
    theirs = chains_from_llvm(lab, program, ours)
    different = [
        (hex(address), ours[address], theirs[address])
        for address in ours
        if not agree(ours[address], theirs[address])
    ]
    print(f"{len(different)} of {len(ours)} differ", *different[:12], sep="\n")
    assert len(ours) > 9000 and sum(len(chain) > 1 for chain in ours.values()) > 1000
    assert len(different) <= len(ours) / 1000
