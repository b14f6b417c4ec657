"""The tarballs of scripts/make-release, where nothing else of the project is installed."""

import re
import shutil
import tarfile

import pytest
from board import SELF_TEST, WITH_COUNTERS, run_on_board
from roots import bootstrap, run_inside, run_slowly
from stacks import need_bpf
from support import SOURCE, WORKLOADS, line_of, need, needs_x86

pytestmark = needs_x86
MAIN_JOB = f"""
opctl --start
./ratio 20
opctl --dump
echo FUNCTIONS; opreport -l ./ratio
echo SOURCE; opannotate -s ./ratio
opctl --reset
opctl --shutdown
echo RESET; opreport -l ./ratio || true
{SELF_TEST}
"""


def unpack_release(lab, architecture, folder):
    (tarball,) = re.findall(
        r"^(\S+\.tar\.xz): ",
        run_slowly(SOURCE / "scripts/make-release", architecture),
        re.M,
    )
    assert (SOURCE / tarball).stat().st_size < 25 * 10**6
    with tarfile.open(tarball) as packed:
        packed.extractall(lab.folder / "unpacked")
    (top,) = (lab.folder / "unpacked").iterdir()
    return top.rename(folder)


def build_job(lab, folder, compiler):
    """A static program, whose source is at /job on the other system."""
    folder.mkdir(parents=True)
    for name in ("ratio.c", "burn.h"):
        shutil.copy(WORKLOADS / name, folder)
    flags = ["-O2", "-g", "-static", f"-fdebug-prefix-map={folder}=/job"]
    lab.run(compiler, *flags, "-o", "ratio", "ratio.c", cwd=folder)


def assert_main_job_was_done(output):
    functions, source, after_reset = re.split(r"^(?:FUNCTIONS|SOURCE|RESET)\s", output, flags=re.M)[
        1:
    ]
    assert re.search(r"^\d+ +[67]\d\.\d+ .*three_quarters", functions, re.M), output
    line = (
        (WORKLOADS / "ratio.c").read_text().splitlines()[line_of("ratio.c", "three_quarters") - 1]
    )
    assert re.search(rf"^ *\d+ +[67]\d\.\d+ :{re.escape(line)}", source, re.M), output
    assert "three_quarters\n" not in after_reset and "no samples" in after_reset
    assert re.search(r"[78] ok, 0 wrong", after_reset)  # a static workload has no heap to record


@pytest.fixture(scope="module")
def release(shared_lab):
    return unpack_release(shared_lab, "x86_64", shared_lab.folder / "release")


@pytest.mark.parametrize("suite", ["bullseye", "trixie"])
def test_main_job_runs_in_a_bare_root(lab, release, suite):
    build_job(lab, lab.folder / "job", "gcc")
    script = f'cd /job; PATH="/opt/any folder/bin:$PATH"; {MAIN_JOB} operf --group=users -d s true'
    folders = {release: "/opt/any folder", lab.folder / "job": "/job"}
    assert_main_job_was_done(run_inside(bootstrap(suite, suite), script, folders))


def test_main_job_runs_on_the_board(lab):
    need("aarch64-linux-gnu-gcc")
    root = lab.folder / "root"
    build_job(lab, root / "job", "aarch64-linux-gnu-gcc")
    unpack_release(lab, "aarch64", root / "opsample")
    script = f"cd /job; export PATH=/opsample/bin:$PATH; unset OPSAMPLE_SESSION_DIR; {MAIN_JOB}"
    script = f"({script}) 2>&1 | cat"  # its console is a terminal
    console = run_on_board(lab, WITH_COUNTERS, script)
    assert "Using default event: cycles" in console
    assert_main_job_was_done(console)


def test_programs_are_static_and_stripped_and_have_their_manuals_and_licences(lab, release):
    programs = [*(release / "bin").iterdir(), *(release / "libexec/opsample").iterdir()]
    agent = release / "libexec/opsample/libopsample-jvmti.so"
    assert re.findall(r"NEEDED.*\[(.*)]", lab.run("readelf", "-d", agent).stdout) == ["libc.so.6"]
    heap = lab.run("readelf", "-d", release / "libexec/opsample/libopsample-heap.so").stdout
    assert re.findall(r"NEEDED.*\[(.*)]", heap) == ["libm.so.6", "libc.so.6"]
    programs = [program for program in programs if program.suffix not in (".so", ".cjs")]
    assert len(programs) >= 11
    for program in programs:
        headers = lab.run("readelf", "-lSdW", program).stdout
        assert not re.search(r"INTERP|NEEDED|\.symtab|\.debug_", headers), program
    for program in (release / "bin").iterdir():
        assert (release / "share/man/man1" / f"{program.name}.1").exists()
    packages = re.findall(r" (\S+)=\d\S*$", (release / "LIBRARIES.txt").read_text(), re.M)
    assert {"libc6-dev", "libdw-dev", "libpfm4-dev", "libsqlite3-dev"} <= set(packages)
    for package in packages:
        assert (release / f"share/doc/opsample/licences/{package}.txt").stat().st_size > 100


def test_it_unwinds_in_the_kernel(lab, release):
    need_bpf(lab)
    result = lab.run(release / "bin/operf", "--unwind=both", lab.build("work", "named.c"), 500)
    assert re.search(r"\d\d+ stacks were unwound both ways, and 0 of", result.stderr)


def test_what_other_builds_load_is_linked_in_or_explained(lab, release):
    assert "LONGEST_LAT_CACHE" in lab.run(release / "bin/ophelp", "--cpu-type=skl").stdout
    lab.record(lab.build("work", "named.c"), 50)
    error = lab.refusal(release / "bin/opreport", "-l", "--debuginfod=http://localhost:1")
    assert "linked statically" in error and "debuginfod-find" in error
