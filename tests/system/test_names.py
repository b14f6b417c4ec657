"""The right function for each address, whatever the toolchain did to it."""

import os
import re

import pytest
from support import WORKLOADS, line_of, need, need_package, needs_x86


@pytest.fixture
def parts(lab):
    def build(*flags, compiler="gcc"):
        for unit in ("one", "two"):
            lab.build(
                f"{unit}.o",
                "parts.c",
                f"-DUNIT={unit}",
                "-c",
                "-fPIC",
                "-ffunction-sections",
                compiler=compiler,
            )
        return lab.build("parts.so", "one.o", "two.o", "-shared", *flags, compiler=compiler)

    return build


def all_symbols(lab, file):
    table = re.findall(r"^(\w+) (\w+) [tT] (\S+)$", lab.run("nm", "-nS", file).stdout, re.M)
    return [(int(address, 16), int(size, 16), name) for address, size, name in table]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_parts_join_their_function_and_statics_of_one_name_stay_apart(lab, parts, linker):
    need(f"ld.{linker}")
    library = parts(f"-fuse-ld={linker}")
    symbols = [
        symbol for symbol in all_symbols(lab, library) if symbol[2].startswith(("helper", "scaled"))
    ]
    assert sorted(name.count(".cold") for _, _, name in symbols if "helper" in name) == [0, 0, 1, 1]
    assert all("." in name for _, _, name in symbols if "scaled" in name)
    lab.make_session(library, [address for address, _, _ in symbols])
    rows = [(row["symbol"], row["samples"]) for row in lab.report("-l").rows]
    assert rows == [("helper", 2), ("helper", 2), ("scaled_one", 1), ("scaled_two", 1)]


def test_folded_functions_are_one_row_with_a_stable_name(lab, parts):
    need("ld.lld")
    library = parts("-fuse-ld=lld", "-Wl,--icf=all", "-Wl,-Bsymbolic")
    (address,) = {
        address for address, _, name in all_symbols(lab, library) if name.startswith("twin")
    }
    lab.make_session(library, [address, address + 1])
    assert lab.report("-l").by("symbol") == {"twin_one": 2}


def test_glibcs_aliases_get_their_public_names(lab):
    need_package("libc6-dbg")
    libc = lab.run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    exported = {name.split("@")[0]: place[0] for name, place in lab.symbols(libc).items()}
    names = ["malloc", "free", "read", "qsort_r", "pthread_mutex_lock"]
    lab.make_session(libc, [exported[name] + 1 for name in names])
    assert set(lab.report("-l").by("symbol")) == set(names)


@needs_x86
@pytest.mark.parametrize(
    "flags",
    ["", "-Wl,-z,ibtplt", "-Wl,-z,now", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold"],
)
def test_plt_stubs_are_named_after_their_targets(lab, parts, flags):
    need(*[f"ld.{linker}" for linker in re.findall(r"ld=(\w+)", flags)])
    library = parts(*flags.split())
    listing = lab.run("objdump", "-d", "--disassemble=entry_one", library).stdout
    first_call = int(re.search(r"call +(\w+) <", listing)[1], 16)
    lab.run("strip", library)
    lab.make_session(library, [first_call, first_call + 5])
    assert lab.report("-l").by("symbol") == {"strlen@plt": 2}


def test_plt_stub_of_arm64_is_named(lab):
    need("ld.lld", "llvm-objdump-14")
    (lab.folder / "call.c").write_text("int far(int); int near(int n) { return far(n) + 1; }")
    flags = ["-O1", "--target=aarch64-linux-gnu", "-nostdlib", "-shared", "-fPIC", "-fuse-ld=lld"]
    library = lab.build("call.so", "call.c", compiler="clang-16", flags=flags)
    stub = int(re.search(r"bl\s+(\w+)", lab.run("llvm-objdump-14", "-d", library).stdout)[1], 16)
    lab.make_session(library, [stub + 12])
    assert lab.report("-l").top("symbol") == "far@plt"
    assert (
        "--objdump=" in lab.refusal("opannotate", "-a")
        or lab.run("uname", "-m").stdout == "aarch64\n"
    )
    assert "br\tx17" in lab.run("opannotate", "-a", "--objdump=llvm-objdump-14").stdout


def test_stripped_file_has_an_unnamed_row_for_each_function(lab, parts):
    library = parts()
    helpers = [symbol for symbol in all_symbols(lab, library) if symbol[2] == "helper"]
    lab.run("strip", library)
    lab.make_session(
        library, [place for address, size, _ in helpers for place in (address, address + size - 1)]
    )
    rows = [(row["symbol"], row["symbol_address"], row["samples"]) for row in lab.report("-l").rows]
    assert rows == [(None, hex(address), 2) for address, _, _ in helpers]
    assert f"[unnamed {helpers[0][0]:#x}]" in lab.run("opreport", "-l").stdout


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
def test_dropped_function_never_claims_live_code(lab, linker, compiler):
    need(f"ld.{linker}")
    flags = ["-O1", "-g", "-pie", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}"]
    program = lab.build("live", "dead_code.c", compiler=compiler, flags=flags)
    start, size = lab.symbols(program)["kept"]
    assert start + size < 20000 and "dropped" not in lab.symbols(program)
    lab.make_session(program, range(start, start + size))
    assert lab.annotation().by("line") == {line_of("dead_code.c", "kept"): size}
    assert lab.report("--inline").by("symbol") == {"kept": size}


def test_rust_is_demangled_and_its_inlines_are_charged_to_the_users_line(lab):
    need("rustc")
    lab.run("rustc", "-O", "-g", WORKLOADS / "spin.rs", env=dict(os.environ))
    lab.record("./spin")
    assert lab.report("-l").top("symbol") == "spin::churn"
    assert lab.report("--lines").share(file="spin.rs", line=line_of("spin.rs", "mix")) > 0.5
    (call,) = lab.annotation().where(file="spin.rs", line=line_of("spin.rs", "call"))
    assert call["inlined_samples"] > 0.5 * lab.report().own_total


def test_fortran_has_its_functions_and_lines(lab):
    lab.record(
        lab.build("spin", "spin.f90", compiler="gfortran", flags=["-O1", "-g", "-fno-inline"])
    )
    assert (
        lab.annotation().share(symbol="__physics_MOD_relax", line=line_of("spin.f90", "relax"))
        > 0.7
    )


@needs_x86
def test_32_bit_program_has_lines_and_its_own_vdso(lab):
    need_package("g++-12-multilib")
    flags = ["-O2", "-g", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    program = lab.build("work", "named.c", flags=flags)
    if lab.run("sh", "-c", f"{program} 1", status=None).returncode != 0:
        pytest.skip("needs a kernel that runs 32-bit programs")
    lab.record(program)
    assert lab.annotation().share(symbol="work", line=line_of("named.c", "work")) > 0.85
    lab.record(lab.build("calls", "library_calls.c", flags=flags), "clock")
    (vdso,) = lab.report().where(image="[vdso]")
    assert (lab.session / "images" / vdso["content_hash"]).read_bytes()[4] == 1  # ELFCLASS32
