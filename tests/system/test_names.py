"""The right function for each address, whatever the toolchain did to it."""

import os
import re
import shutil
from collections import Counter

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
    [
        "",
        "-Wl,-z,ibtplt",
        "-Wl,-z,now",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=mold",
    ],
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
    flags = [
        "-O1",
        "--target=aarch64-linux-gnu",
        "-nostdlib",
        "-shared",
        "-fPIC",
        "-fuse-ld=lld",
    ]
    library = lab.build("call.so", "call.c", compiler="clang-16", flags=flags)
    stub = int(
        re.search(r"bl\s+(\w+)", lab.run("llvm-objdump-14", "-d", library).stdout)[1],
        16,
    )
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
        library,
        [place for address, size, _ in helpers for place in (address, address + size - 1)],
    )
    rows = [(row["symbol"], row["symbol_address"], row["samples"]) for row in lab.report("-l").rows]
    assert rows == [(None, hex(address), 2) for address, _, _ in helpers]
    assert f"[unnamed {helpers[0][0]:#x}]" in lab.run("opreport", "-l").stdout


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
def test_dropped_function_never_claims_live_code(lab, linker, compiler):
    need(f"ld.{linker}")
    flags = [
        "-O1",
        "-g",
        "-pie",
        "-ffunction-sections",
        "-Wl,--gc-sections",
        f"-fuse-ld={linker}",
    ]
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
    assert lab.annotation().share(symbol="physics::relax", line=line_of("spin.f90", "relax")) > 0.7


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


def remove_section_headers(lab, program):
    need("llvm-objcopy-16")
    lab.run("llvm-objcopy-16", "--strip-sections", program)


@pytest.mark.parametrize("flags", ["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv", "-m32"])
def test_without_section_headers_exported_functions_have_names_and_others_bounds(lab, flags):
    if flags == "-m32":
        need_package("g++-12-multilib")
    exported = [f"exported_{number}" for number in range(20)]
    (lab.folder / "few.c").write_text(
        "__attribute__((noipa)) static int hidden(int n) { return n * 7; }\n"
        + "".join(f"int {name}(int n) {{ return hidden(n) + 1; }}\n" for name in exported)
    )
    library = lab.build("few.so", "few.c", "-shared", "-fPIC", "-fno-ipa-icf", flags)
    symbols = lab.symbols(library)
    remove_section_headers(lab, library)
    lab.make_session(library, [symbols[name][0] + 1 for name in [*exported, "hidden"]])
    report = lab.report("-l")
    assert report.by("symbol") == dict.fromkeys([*exported, None], 1)
    assert report.top("symbol_address", symbol=None) == hex(symbols["hidden"][0])
    assert "\tret" in lab.run("opannotate", "-a", "-i", "exported_3").stdout


@needs_x86
def test_signal_trampoline_has_its_name(lab):
    need_package("libc6-dbg")
    (lab.folder / "signal.c").write_text(
        "#include <signal.h>\n"
        "void handler(int n) { for (volatile long i = 0; i < 100000000; i++); }\n"
        "int main(void) { signal(SIGUSR1, handler); return raise(SIGUSR1); }\n"
    )
    lab.record("-g", lab.build("signal", "signal.c"))
    assert ";__restore_rt;handler " in lab.run("opreport", "--format=folded").stdout


def test_ocaml_is_demangled(lab):
    need("ocamlopt")
    lab.run("ocamlopt", "-g", shutil.copy(WORKLOADS / "spin.ml", lab.folder), "-o", "spin")
    lab.record("-g", "./spin")
    stacks = lab.run("opreport", "--format=folded").stdout
    assert re.search(r";Spin\.entry;Spin\.\+\|_\d+;Spin\.fib_\d+", stacks)
    assert lab.report("-l", "--demangle=none").top("symbol").startswith("camlSpin")


def test_pascal_is_demangled(lab):
    need("fpc")
    lab.run("fpc", "-g", shutil.copy(WORKLOADS / "spin.pas", lab.folder))
    lab.record("./spin")
    assert lab.report("-l").top("symbol") == "SPIN.TENGINE.CHURN(LONGINT, DOUBLE)"
    assert lab.report("-l", "--demangle=short").top("symbol") == "SPIN.TENGINE.CHURN"


def test_ada_is_demangled_and_the_c_beside_it_is_not(lab):
    need("gnatmake")
    (lab.folder / "plain.c").write_text("void plain__c(void) {}\n")
    lab.build("plain.o", "plain.c", "-c")
    lab.run(
        "gnatmake",
        "-g",
        shutil.copy(WORKLOADS / "spin.adb", lab.folder),
        "-largs",
        "plain.o",
    )
    symbols = lab.symbols("spin")
    starts = [symbols[name][0] for name in symbols if re.match("_ada_spin|spin__|plain__", name)]
    lab.make_session(lab.folder / "spin", starts)
    assert set(lab.report("-l").by("symbol")) == {
        "spin",
        "spin.engine.churn",
        "plain__c",
    }


def test_each_languages_names_are_demangled_and_no_name_of_c(lab):
    names = {
        "camlStdlib__List__map_482": "Stdlib.List.map_482",
        "camlStdlib__List.map_482": "Stdlib.List.map_482",
        "camlStdlib__Set$add_17": "Stdlib.Set.add_17",
        "camlMain.two__words$27_9": "Main.two__words'_9",
        "camlStdlib.$40_196": "Stdlib.@_196",
        "camlStdlib$$$5e$$5e_453": "Stdlib.^^_453",
        "_D4demo6Engine5churnMFiZl": "demo.Engine.churn(int)",
        "_Dmain": "D main",
        "__heat_flow_MOD_step_2d": "heat_flow::step_2d",
        "P$DEMO$_$OUTER$DOUBLE_$$_NESTED": "DEMO.OUTER.NESTED",
        "SYSTEM_$$_$assign$VARIANT$$COMP": "SYSTEM.assign(VARIANT)",
        "SYSTEM_$$_UNPACK$crc4742DF27": "SYSTEM.UNPACK(...)",
    }
    plain = "caml_alloc camlCase_2 camlA__b shapes__grow _ada_x _Done _D3 __SET_MOD_BITS __a_MOD_B"
    names |= {name: name for name in plain.split()}
    (lab.folder / "names.c").write_text(
        "int shapes_E;\n"
        + "".join(
            f'int f{n}(void) __asm__("{name}"); int f{n}(void) {{ return {n}; }}\n'
            for n, name in enumerate(names)
        )
    )
    library = lab.build("names.so", "names.c", "-shared", "-fPIC")
    symbols = lab.symbols(library)
    lab.make_session(library, [symbols[name][0] for name in names])
    assert lab.report("-l").by("symbol") == Counter(names.values())
