"""What configure says on a machine that isn't the one it was written on."""

import shutil

import pytest
from support import SOURCE, need

DEBIANS_HEADER = "/usr/include/libiberty/demangle.h"


@pytest.fixture
def configure(lab):
    if (SOURCE / "config.status").exists():
        pytest.skip("needs a source folder that is not itself configured")
    need(str(SOURCE / "configure"), "g++")
    return [SOURCE / "configure", "--quiet", "CXXFLAGS=-O0"]


def test_all_that_is_missing_is_named_at_once_for_apt_and_dnf(lab, configure):
    (lab.folder / "none").mkdir()
    (lab.folder / "none/libdeflate.h").write_text("#error it is not installed\n")
    hidden = ["PKG_CONFIG_LIBDIR=none", "CPPFLAGS=-Inone"]
    apt, dnf = lab.run(*configure, *hidden, status=1).stderr.splitlines()[-2:]
    assert {"libfmt-dev", "libdw-dev", "libncurses-dev", "libdeflate-dev"} <= set(apt.split())
    assert {"fmt-devel", "elfutils-devel", "ncurses-devel", "libdeflate-devel"} <= set(dnf.split())
    assert "libpfm4-dev" not in apt and len(set(dnf.split())) == len(dnf.split())


def test_demangler_is_found_where_fedora_keeps_it(lab, configure):
    need(DEBIANS_HEADER)
    shutil.copytree("/usr/include/libiberty", lab.folder / "include")
    (lab.folder / "include/libiberty").mkdir()
    (lab.folder / "include/libiberty/demangle.h").write_text("#error only Debian has this\n")
    lab.run(*configure, "CPPFLAGS=-Iinclude")
    lab.run("make", "libsample/symbols/demangle.o")
