"""Sessions that are read somewhere else."""

import re
import shutil

import pytest
from support import WORKLOADS, line_of, need

REPORTS = ["opreport", "opreport -lgf", "opreport -d --inline", "opreport --lines", "opannotate -s"]


@pytest.mark.parametrize("debug", ["inside", "separate", "separate without build ID", "split"])
def test_archive_gives_the_same_reports_when_everything_else_is_gone(lab, debug):
    project = lab.folder / "project"
    project.mkdir()
    for name in ("ratio.c", "burn.h"):
        shutil.copy(WORKLOADS / name, project)
    flags = ["-gsplit-dwarf"] * (debug == "split") + ["-Wl,--build-id=none"] * ("without" in debug)
    lab.run("gcc", "-O2", "-g", *flags, "-o", "ratio", "ratio.c", cwd=project)
    if "separate" in debug:
        lab.run("objcopy", "--only-keep-debug", "ratio", "ratio.debug", cwd=project)
        lab.run("objcopy", "--strip-all", "--add-gnu-debuglink=ratio.debug", "ratio", cwd=project)
    lab.record(project / "ratio", "10")

    def reports(*where):
        results = [lab.run(*command.split(), *where) for command in REPORTS]
        assert not any("warning" in result.stderr for result in results)
        return [re.sub(r" \* Command line.*", "", result.stdout) for result in results]

    before = reports()
    assert "BURN(30)" in before[-1] and "BURN(30)" in before[-2]
    assert str(project / "ratio.c") in lab.run("oparchive", "--list-files").stdout
    lab.run("oparchive", "-o", "packed")
    assert "not empty" in lab.refusal("oparchive", "-o", "packed")
    shutil.rmtree(project)
    shutil.rmtree(lab.session)
    (lab.folder / "packed").rename(lab.folder / "moved")
    (lab.folder / "empty").mkdir()
    assert reports("archive:moved", "--debug-dirs=empty") == before


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("option", ["--root", "--image-path"])
def test_stripped_program_from_a_board_is_named_by_the_unstripped_one(lab, build_id, option):
    unstripped = lab.folder / f"sysroot{lab.folder}/work"
    unstripped.parent.mkdir(parents=True)
    lab.build(str(unstripped), "named.c", f"-Wl,--build-id={build_id}")
    lab.run("strip", "-o", "work", unstripped)
    lab.record("./work", "150")
    lab.run("oparchive", "-o", "packed")
    assert lab.report("-l", "archive:packed").samples(symbol="work") == 0
    lines = lab.annotation("archive:packed", option, "sysroot")
    assert lines.share(symbol="work", line=line_of("named.c", "work")) > 0.85


@pytest.mark.parametrize(
    "target",
    ["aarch64-linux-gnu", "armv7-linux-gnueabihf", "powerpc-linux-gnu", "riscv64-linux-gnu"],
)
def test_image_of_another_architecture_is_named_down_to_lines(lab, target):
    need("ld.lld")
    flags = [
        "-O1",
        "-g",
        f"--target={target}",
        "-nostdlib",
        "-shared",
        "-fPIC",
        "-fuse-ld=lld",
        "-Wl,--build-id",
    ]
    flags += {"arm": ["-mthumb"], "ris": ["-mno-relax"]}.get(target[:3], [])
    library = lab.build("foreign.so", "endless_library.c", compiler="clang-16", flags=flags)
    start, size = lab.symbols(library)["spin_for_ever"]
    lab.make_session(library, range(start & ~1, (start & ~1) + size, 2))
    lines = lab.annotation()
    assert set(lines.by("symbol")) == {"spin_for_ever"}
    assert lines.share(file="endless_library.c", line=line_of("endless_library.c", "loop")) > 0.25
