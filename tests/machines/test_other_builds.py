"""The source, at both ends of the compilers and libraries that it is said to build with."""

import re
import shutil

from roots import CACHE, bootstrap, from_conda, run_inside, run_slowly
from support import SOURCE, need, needs_x86

pytestmark = needs_x86
QUICKLY = ["--enable-werror", "CXXFLAGS=-O0"]


def with_fmt(package):
    folder = from_conda(package)
    # The library alone: beside it, conda-forge's C++ library would be found too.
    return [
        f"FMT_CFLAGS=-isystem {folder}/include",
        f"FMT_LIBS={folder}/lib/libfmt.so -Wl,-rpath,{folder}/lib",
    ]


def build_and_try(lab, name, *arguments):
    run_slowly(SOURCE / "scripts/build", CACHE / name, *QUICKLY, *arguments)
    lab.run("make", "-C", CACHE / name, f"DESTDIR={lab.folder}/installed", "install")
    programs = lab.folder / "installed/usr/local/bin"
    lab.run(SOURCE / "tests/try-installed", programs)
    assert " 0 wrong, 0 skipped" in lab.run(programs / "opctl", "--check", "--self-test").stdout
    return lab.run("readelf", "-dp.comment", programs / "opreport").stdout


def headers_of_bullseye():
    """glibc 2.31 and Linux 5.10."""
    folder = CACHE / "old-headers"
    if not (folder / "usr/include/linux/perf_event.h").exists():
        folder.mkdir(parents=True, exist_ok=True)
        script = """cd /mnt; apt-get update; apt-get download libc6-dev linux-libc-dev
            for package in *.deb; do dpkg -x $package .; done"""
        run_inside(bootstrap("bullseye", "bullseye"), script, {folder: "/mnt"})
    assert re.search(r"__GLIBC_MINOR__\s+31", (folder / "usr/include/features.h").read_text())
    return folder / "usr/include"


def test_gcc_11_with_glibc_2_31_and_fmt_8(lab):
    need("g++-11")
    old = headers_of_bullseye()
    # The C++ library's headers must come before the C library's, and other libraries' after them.
    folders = ["/usr/include/c++/11", "/usr/include/x86_64-linux-gnu/c++/11"]
    folders += ["/usr/lib/gcc/x86_64-linux-gnu/11/include", old / "x86_64-linux-gnu", old]
    folders += ["/usr/include/x86_64-linux-gnu", "/usr/include"]
    fmt = with_fmt("fmt=8.1.1")
    includes = " ".join(f"-isystem {folder}" for folder in folders)
    includes = f"CPPFLAGS=-nostdinc {fmt[0].split('=', 1)[1]} {includes}"
    linked = build_and_try(lab, "oldest", "CXX=g++-11", includes, *fmt)
    assert "libfmt.so.8" in linked and "11.3" in linked
    assert (
        str(old / "linux/perf_event.h")
        in (CACHE / "oldest/units/.deps/daemon_sources.Po").read_text()
    )


def test_clang_16_with_fmt_12(lab):
    need("clang++-16")
    linked = build_and_try(lab, "clang", "CXX=clang++-16", *with_fmt("fmt=12.2.0"))
    assert "libfmt.so.12" in linked and "clang version 16" in linked


def test_trixie_with_its_own_packages():
    root = bootstrap("trixie-with-compiler", "trixie")
    # Without what this machine's Autotools and npm have made.
    source = root / "opsample"
    listed = run_slowly(
        "git", "-C", SOURCE, "ls-files", "--cached", "--others", "--exclude-standard"
    )
    for name in listed.splitlines():
        if (SOURCE / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(SOURCE / name, source / name)
    script = f"""cd /opsample
        scripts/install-packages build
        scripts/build build {" ".join(QUICKLY)}
        make -s -C build install
        tests/try-installed /usr/local/bin
        opctl --check --self-test"""
    assert re.search(r"[89] ok, 0 wrong", run_inside(root, script, {}))
