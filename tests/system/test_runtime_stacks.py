"""Stacks through code whose frames CFI doesn't describe, or not in the usual place."""

import os
import re

import pytest
from stacks import (
    CHAIN_FLAGS,
    build_chains,
    by_each_unwinder,
    ending_in,
    endings,
    folded,
    unwind_by,
    whole_share,
)
from support import WORKLOADS, need, needs_x86, python_of_version

GO_ROOT = r"runtime\.goexit[^;]*;runtime\.main;main\.main"
C_ROOT = r"_start;__libc_start_main;[^;]+;main"


def paths_to(lab, leaf, *options):
    leaves = ending_in(folded(lab, "--no-inline", *options), leaf)
    assert leaves.total() > 100
    return {";".join(path) for path in leaves}


def assert_all_match(pattern, paths):
    assert [path for path in paths if not re.fullmatch(pattern, path)] == []


@pytest.fixture(scope="module")
def go_programs(shared_lab):
    for name, flags in [("plain", ""), ("without_dwarf", "-w"), ("stripped", "-s -w")]:
        shared_lab.build_go(name, WORKLOADS / "stacks.go", f"-ldflags={flags}")
    return shared_lab


@pytest.mark.parametrize("unwinder", ["bpf", "cfi", "fp"])
@pytest.mark.parametrize("program", ["plain", "without_dwarf", "stripped"])
def test_go_stack_is_whole_at_goexit_and_has_no_invented_caller(go_programs, program, unwinder):
    lab = go_programs
    lab.record(unwind_by(lab, unwinder), f"./{program}", "plain")
    assert_all_match(
        rf"{GO_ROOT};main\.outer;main\.middle;main\.inner", paths_to(lab, "main.inner")
    )
    assert "-fasynchronous" not in lab.run("opreport", "--tree", "--focus=main.inner").stderr


@pytest.mark.parametrize("unwinder", ["bpf", "fp"])
def test_c_function_has_its_go_callers(go_programs, unwinder):
    lab = go_programs
    lab.record(unwind_by(lab, unwinder), "./plain", "cgo")
    chain = rf"{GO_ROOT};main\.viaC;main\._Cfunc_c_work[^;]*;([^;]*(cgocall|skipped)[^;]*;)+c_work"
    assert_all_match(chain, paths_to(lab, "c_work"))


@by_each_unwinder
def test_work_on_gos_system_stack_has_its_goroutine_or_a_cut(go_programs, unwinder):
    lab = go_programs
    lab.record(unwind_by(lab, unwinder), "./plain", "systemstack")
    through = [";".join(path) for path in folded(lab, "--no-inline").elements()]
    through = [path for path in through if "runtime.callers.func1" in path]
    root = rf"{GO_ROOT};main\.tracer;([^;]*([cC]allers|skipped)[^;]*;)+"
    root = root if unwinder == "bpf" else r"\[truncated\];(\[skipped caller\];)?"
    assert len(through) > 100
    if unwinder == "bpf":  # the first copies, and Go's assembly, leave a few without their callers
        cut = [path for path in through if path.startswith("[truncated];runtime.systemstack")]
        assert len(cut) < len(through) / 20
        through = set(through) - set(cut)
    assert_all_match(rf"{root}runtime\.systemstack[^;]*;runtime\.callers\.func1.*", set(through))
    assert unwinder == "bpf" or endings(lab)["other_stack"] >= len(through)


@pytest.mark.parametrize("unwinder", ["bpf", "cfi"])
def test_node_is_unwound_through_its_builtins_to_main(lab, unwinder):
    need("node")
    lab.record(unwind_by(lab, unwinder), "node", "--perf-basic-prof", WORKLOADS / "spin.js")
    os.remove(f"/tmp/perf-{lab.report('--group-by=process').top('pid')}.map")
    path = ";".join(folded(lab, "--no-inline").most_common(1)[0][0])
    assert re.search(r"__libc_start_main;.*;node::Start.*Execution::Call.*hotScript", path)
    assert whole_share(lab) > 0.95


@by_each_unwinder
def test_pythons_perf_trampolines_are_passed(lab, unwinder):
    script = "def spin():\n    for _ in range(30_000_000): pass\ndef outer(): spin()\nouter()"
    lab.record(unwind_by(lab, unwinder), python_of_version("3.12"), "-X", "perf", "-c", script)
    os.remove(f"/tmp/perf-{lab.report('--group-by=process').top('pid')}.map")
    path = ";".join(folded(lab, "--no-inline").most_common(1)[0][0])
    assert re.search(r"__libc_start_main;.*;py::outer:.*;py::spin:", path)
    assert whole_share(lab) > 0.97


@needs_x86
@by_each_unwinder
def test_program_that_bolt_has_rewritten_is_whole(lab, unwinder):
    need("llvm-bolt-16")
    build_chains(lab, "-gdwarf-4", "-no-pie", "-fno-reorder-blocks-and-partition", "-Wl,-q")
    (lab.folder / "profile").write_text("no_lbr cpu-clock:u:\n1 leaf 0 100\n")
    lab.run("llvm-bolt-16", "chains", "-o", "bolted", "-data", "profile")
    lab.record(unwind_by(lab, unwinder), "./bolted", "recurse", 2)
    assert_all_match(f"{C_ROOT};recurse;recurse;delay;leaf", paths_to(lab, "leaf"))


def test_handler_on_its_own_stack_has_the_interrupted_callers(lab):
    lab.record(
        unwind_by(lab, "bpf"),
        build_chains(lab, "-fno-omit-frame-pointer"),
        "sigaltstack",
    )
    assert_all_match(f"{C_ROOT};interrupted;[^;]+;handler;delay;leaf", paths_to(lab, "leaf"))


def test_handler_on_its_own_stack_is_cut_with_that_reason_where_only_one_is_copied(lab):
    lab.record("--unwind=cfi", build_chains(lab), "sigaltstack")
    assert set(endings(lab, "-i", "leaf")) == {"other_stack"}
    assert "--stack-size" not in lab.run("opreport", "--tree", "--focus=leaf").stderr


@by_each_unwinder
def test_coroutine_is_whole_at_its_start(lab, unwinder):
    lab.record(unwind_by(lab, unwinder), build_chains(lab), "coroutine")
    assert_all_match(r"[^;]+;coroutine;delay;leaf", paths_to(lab, "leaf"))
    assert whole_share(lab, "-i", "leaf") == 1


@by_each_unwinder
def test_static_musl_program_is_whole_from_main(lab, unwinder):
    program = lab.build("musl", "chains.c", compiler="musl-gcc", flags=[*CHAIN_FLAGS, "-static"])
    lab.record(unwind_by(lab, unwinder), program, "recurse", 2)
    assert_all_match(r"([^;]+;)+main;recurse;recurse;delay;leaf", paths_to(lab, "leaf"))
    assert whole_share(lab, "-i", "leaf") == 1


@by_each_unwinder
def test_debug_frame_is_found_in_a_separate_file(lab, unwinder):
    program = build_chains(lab, "-fno-asynchronous-unwind-tables")
    lab.run("objcopy", "--only-keep-debug", program, "chains.debug")
    lab.run("objcopy", "--strip-debug", "--add-gnu-debuglink=chains.debug", program)
    lab.record(unwind_by(lab, unwinder), program, "recurse", 2)
    assert_all_match(f"{C_ROOT};recurse;recurse;delay;leaf", paths_to(lab, "leaf"))
