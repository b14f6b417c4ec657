"""Debug information that lies beside a program: .dwo files, packages, links and supplements."""

import random
import shutil

import pytest
from support import need

each_split_form = pytest.mark.parametrize(
    "compiler, version",
    [(name, number) for name in ("gcc", "clang-16") for number in (4, 5)],
)


def build_tree(lab, *flags, compiler="gcc"):
    """A program of two units in old/bin, with its objects in old/obj."""
    for folder in ("old/obj", "old/bin"):
        (lab.folder / folder).mkdir(parents=True, exist_ok=True)
    lab.build("old/obj/first.o", "inner_product.cpp", "-c", *flags, compiler=compiler)
    lab.build("old/obj/second.o", "inlined.c", "-c", "-Dmain=other", *flags, compiler=compiler)
    return lab.build("old/bin/work", "old/obj/second.o", "old/obj/first.o", "-lstdc++", "-lm")


def sample_all_of(lab, program, symbols=None):
    symbols = symbols or lab.symbols(program)
    places = [place for name, place in symbols.items() if "score" in name or name == "outer"]
    assert len(places) == 2
    lab.make_session(program, [start + i for start, size in places for i in range(size)])


def chains(lab, *options):
    report = lab.report("-d", "-g", *options)
    assert report.stderr == ""
    found = {row["address"]: row["frames"] for row in report.rows}
    assert {"innermost", "middle"} <= {frame["symbol"] for each in found.values() for frame in each}
    return found


def unsplit_chains(lab, *flags, compiler="gcc"):
    sample_all_of(lab, build_tree(lab, *flags, compiler=compiler))
    return chains(lab)


def missing_inlines(lab, *options):
    report = lab.report("--inline", *options)
    assert report.samples(inlined=True) == 0
    (warning,) = report.stderr.splitlines()
    return warning


def pack(lab, program, tool="llvm-dwp-16"):
    need(tool)
    parts = sorted((lab.folder / "old/obj").glob("*.dwo"))
    lab.run(tool, "-o", f"{program}.dwp", *parts)
    for part in parts:
        part.unlink()
    return program.with_suffix(".dwp")


@each_split_form
@pytest.mark.parametrize("more", ["-O2", "-ffunction-sections", "-fdebug-types-section"])
def test_moved_tree_gives_what_unsplit_dwarf_gives(lab, compiler, version, more):
    flags = [f"-gdwarf-{version}", more]
    expected = unsplit_chains(lab, *flags, compiler=compiler)
    build_tree(lab, *flags, "-gsplit-dwarf", compiler=compiler)
    (lab.folder / "old").rename(lab.folder / "new")
    sample_all_of(lab, lab.folder / "new/bin/work")
    assert chains(lab) == expected


@each_split_form
@pytest.mark.parametrize("tool", ["llvm-dwp-16", "dwp"])
def test_package_gives_what_unsplit_dwarf_gives(lab, compiler, version, tool):
    if tool == "dwp" and version == 5:
        pytest.skip("GNU dwp packs only DWARF 4")
    if (compiler, version) == ("gcc", 5):
        pytest.skip("llvm-dwp 16 and 19 never finish with GCC's DWARF 5")
    expected = unsplit_chains(lab, f"-gdwarf-{version}", compiler=compiler)
    program = build_tree(lab, f"-gdwarf-{version}", "-gsplit-dwarf", compiler=compiler)
    package = pack(lab, program, tool)
    sample_all_of(lab, program)
    assert chains(lab) == expected
    lab.run("oparchive", "-o", "packed")
    package.unlink()
    assert chains(lab, "archive:packed") == expected


def split_off(lab, kind):
    """A program, and the side files that it needs for its inlines."""
    program = build_tree(lab, "-gdwarf-4", *["-gsplit-dwarf"] * (kind in ("dwo", "dwp")))
    sample = lab.symbols(program)
    side = program.parent / "side.debug"
    if kind == "link":
        lab.run("objcopy", "--only-keep-debug", program, side)
        lab.run("objcopy", "--strip-debug", f"--add-gnu-debuglink={side}", program)
    elif kind == "dwz":
        need("dwz")
        lab.run("dwz", "-m", side, program, shutil.copy(program, lab.folder / "twin"))
    elif kind == "dwp":
        side = pack(lab, program)
    sample_all_of(lab, program, sample)
    return list((lab.folder / "old/obj").glob("*.dwo")) if kind == "dwo" else [side]


@pytest.mark.parametrize("kind", ["dwo", "dwp", "link", "dwz"])
def test_side_file_is_sought_beside_the_program_and_in_each_search_folder(lab, kind):
    files = split_off(lab, kind)
    expected = chains(lab)
    elsewhere = lab.folder / "elsewhere"
    elsewhere.mkdir()
    files = [shutil.move(file, elsewhere) for file in files]
    assert lab.report("--inline").samples(inlined=True) == 0
    for option in ("--image-path", "--debug-dirs", "--search-dirs"):
        assert chains(lab, f"{option}={elsewhere}") == expected
    for file in files:
        shutil.move(file, lab.folder / "old/bin")
    assert chains(lab) == expected


@pytest.mark.parametrize("kind", ["dwo", "dwp"])
def test_side_file_of_another_build_is_passed_over(lab, kind):
    files = split_off(lab, kind)
    expected = chains(lab)
    program = lab.folder / "old/bin/work"
    kept = lab.folder / "kept"
    kept.mkdir()
    for file in [program, *files]:
        shutil.move(file, kept)
    build_tree(lab, "-gdwarf-4", "-gsplit-dwarf", "-O0")
    if kind == "dwp":
        pack(lab, program)
    shutil.move(kept / "work", program)
    assert "is of another build" in missing_inlines(lab)
    assert chains(lab, f"--image-path={kept}") == expected


def test_damaged_package_costs_only_inlines(lab):
    (package,) = split_off(lab, "dwp")
    original, chance = package.read_bytes(), random.Random(1)
    package.write_text("no package")
    assert "work.dwp cannot be read" in missing_inlines(lab)
    for _ in range(30):
        data = bytearray(original)
        # The index and the section headers come last.
        for span in [len(data)] * 20 + [1500] * 5:
            data[-1 - chance.randrange(span)] = chance.randrange(256)
        package.write_bytes(data)
        assert lab.report("--lines").samples(file="inlined.c") > 0
