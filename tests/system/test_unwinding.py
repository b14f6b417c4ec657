"""Stacks are whole and right, or marked as cut."""

import os
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from stacks import (
    build_chains,
    by_each_unwinder,
    ending_in,
    folded,
    unwind_by,
    whole_share,
)
from support import (
    ALICE,
    BENCH_WORKLOADS,
    PERFS_CHAINS,
    PYTHON,
    SQLITE_QUERY,
    WORKLOADS,
    assert_share,
    need,
    need_package,
    needs_root,
    needs_x86,
    sysctl,
)

FOR_32_BITS = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]
FRAME_POINTERS = ["-fno-omit-frame-pointer"]


def assert_split(stacks):
    leaves = ending_in(stacks, "leaf")
    tails = Counter()
    for path, samples in leaves.items():
        tails[path[path.index("main") :]] += samples
    first, second = (("main", name, "delay", "leaf") for name in ("function_1", "function_2"))
    assert set(tails) == {first, second}
    assert_share(tails[first], tails.total(), 0.25)


@pytest.mark.parametrize(
    "user", [None, pytest.param(ALICE, marks=needs_root)], ids=["as is", "without root"]
)
def test_shared_callee_is_split_between_its_callers(lab, user):
    if user and sysctl("perf_event_paranoid") > 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2 or less")
    if user:
        lab.give_to(user)
    lab.record("-g", build_chains(lab), "split", user=user)
    stacks = folded(lab, user=user)
    assert_split(stacks)
    assert {path[0] for path in ending_in(stacks, "leaf")} == {"_start"}


@needs_root
def test_kernel_stack_is_joined_to_the_user_stack(lab):
    lab.start("cat", "/dev/zero", stdout=subprocess.DEVNULL)
    lab.run("opctl", "--start", "--callgraph")
    time.sleep(0.7)
    lab.run("opctl", "--shutdown")
    path = ";".join(folded(lab, "cat").most_common(1)[0][0])
    assert re.match(r"\[cat\+0x\w+\];__libc_start_main;.*;read;.*sys_read;.*read_zero", path)
    assert re.search(
        r"cat +\[cat\+[\s\S]* read\n[\s\S]* read_zero\n",
        lab.run("opreport", "--tree", "cat").stdout,
    )


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["-static"],
        ["-fno-asynchronous-unwind-tables"],
        pytest.param(FOR_32_BITS, marks=needs_x86),
    ],
    ids=["plain", "static", "debug_frame", "32-bit"],
)
@pytest.mark.parametrize(
    "way, chain",
    [
        ("qsort", r"main;(qsort;)?(\w*qsort_r;)?((\w*sort\w*|\[libc[^;]*);)+compare"),
        ("signal", r"main;interrupted;[^;]+;handler"),
        ("realigned", "main;realigned"),
        ("recurse 50", "main" + ";recurse" * 50),
    ],
    ids=["qsort", "signal", "realigned", "recursion"],
)
@by_each_unwinder
def test_stack_is_whole_and_is_the_known_chain(lab, flags, way, chain, unwinder):
    if "-m32" in flags:
        need_package("g++-12-multilib")
    lab.record(unwind_by(lab, unwinder), build_chains(lab, *flags), *way.split())
    leaves = ending_in(folded(lab, "--no-inline"), "leaf")
    assert leaves.total() > 200
    for path in leaves:
        assert re.fullmatch(rf"_start;__libc_start_main;[^;]+;{chain};delay;leaf", ";".join(path))


@pytest.mark.parametrize("way, known", [("big", {"big_frame"}), ("recurse 2000", {"recurse"})])
def test_stack_deeper_than_its_copy_is_right_as_far_as_it_goes_and_marked(lab, way, known):
    lab.record("--unwind=cfi", build_chains(lab), *way.split())
    (path,) = ending_in(folded(lab), "leaf")
    assert (path[0], set(path[1:-2]), path[-2]) == ("[truncated]", known, "delay")
    result = lab.run("opreport", "--tree")
    assert "--stack-size=64K" in result.stderr and re.search(
        r"; \d\.\d% of the stacks are whole", result.stdout
    )


def test_copy_that_stops_at_an_untouched_page_names_a_cure_that_works(lab):
    lab.record("--unwind=cfi", build_chains(lab, "-fno-stack-clash-protection"), "sparse")
    assert "-fstack-clash-protection" in lab.run("opreport", "--tree").stderr
    lab.record("--unwind=cfi", build_chains(lab, "-fstack-clash-protection"), "sparse")
    assert whole_share(lab, "-i", "leaf") == 1


def test_larger_copy_reaches_deeper(lab):
    lab.record("--unwind=cfi", "--stack-size=64K", build_chains(lab), "recurse", "900")
    assert whole_share(lab, "-i", "leaf") == 1


@by_each_unwinder
def test_depth_limit_cuts(lab, unwinder):
    lab.record(unwind_by(lab, unwinder), "--callgraph", "3", build_chains(lab), "recurse", "9")
    assert set(ending_in(folded(lab), "leaf")) == {("[truncated]", "recurse", "delay", "leaf")}


@pytest.mark.parametrize("program", ["python", "sqlite3", "xz", "cc1plus"])
def test_distribution_programs_have_whole_stacks(lab, program):
    command, image, least = {
        "python": (
            [PYTHON, BENCH_WORKLOADS / "interpreter.py", "3"],
            "python3.11",
            0.99,
        ),
        "sqlite3": (["sqlite3", ":memory:", SQLITE_QUERY], "sqlite3", 0.99),
        "xz": (["xz", "-T2", "--block-size=1MiB", "-3", "-fk", "input"], "xz", 0.99),
        "cc1plus": (
            ["g++", "-O2", "-g", "-c", BENCH_WORKLOADS / "templates.cpp"],
            "cc1plus",
            0.97,
        ),
    }[program]
    need(command[0], PYTHON)
    (lab.folder / "input").write_bytes(Path(PYTHON).read_bytes())
    lab.record("--unwind=cfi", *command)
    assert lab.report(image).total > 300
    assert whole_share(lab, image) >= least


@needs_root
def test_vfork_is_unwound_and_no_stack_bytes_reach_the_disk(lab):
    secret = lab.record("-g", lab.build("spawner", "spawner.c")).stdout
    through = [path for path in folded(lab, "--no-inline").elements() if "vfork" in path]
    assert len(through) > 20
    assert {path[path.index("vfork") - 2 : path.index("vfork")] for path in through} == {
        ("main", "spawn")
    }
    assert not any(
        secret.encode() in file.read_bytes() for file in lab.session.rglob("*") if file.is_file()
    )


@needs_x86
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_stacks_through_the_plt_and_the_vdso_are_whole(lab, linker):
    need(f"ld.{linker}")
    lab.record(
        "-g",
        "--duration=0.2",
        lab.build(
            "stuck",
            "stuck_in_plt.c",
            "-O0",
            "-fno-pie",
            "-no-pie",
            f"-fuse-ld={linker}",
        ),
    )
    path = folded(lab).most_common(1)[0][0]
    assert (path[0], path[-2]) == ("_start", "main") and re.match(r"stuck@plt|\[stuck\+", path[-1])
    lab.record("-g", lab.build("calls", "library_calls.c", f"-fuse-ld={linker}"), "clock")
    assert whole_share(lab, "lib-image:[vdso]") == 1


def test_frame_pointers_get_the_leafs_caller_from_cfi(lab):
    lab.record("--unwind=fp", build_chains(lab, *FRAME_POINTERS), "split")
    assert_split(folded(lab))


def test_frame_pointers_are_not_followed_through_code_that_has_none(lab):
    lab.record("--unwind=fp", build_chains(lab, *FRAME_POINTERS), "qsort")
    for path in ending_in(folded(lab, "--no-inline"), "leaf"):
        assert re.fullmatch(
            r"\[truncated\];((\w*sort\w*|\[libc[^;]*|\[skipped caller\]|main|__libc\w*);)+"
            "compare;delay;leaf",
            ";".join(path),
        )
        assert path[-4] != "main"
    assert "operf -g" in lab.run("opreport", "--tree").stderr


def test_generated_code_is_unwound_by_its_frame_pointers(lab):
    need("java", "javac")
    lab.run("javac", "-d", ".", WORKLOADS / "Spin.java")
    options = [
        "+UnlockDiagnosticVMOptions",
        "+DumpPerfMapAtExit",
        "+PreserveFramePointer",
        "-Inline",
    ]
    lab.record("-g", "--runtime-flags=no", "java", *(f"-XX:{option}" for option in options), "Spin")
    os.remove(f"/tmp/perf-{lab.report('--group-by=process').top('pid')}.map")
    path = folded(lab, "--no-inline").most_common(1)[0][0]
    assert "Spin.hotMethod" in path[-1] and "start_thread" in path
    assert 'class="box jit' in lab.run("opreport", "--format=flamegraph", "--no-inline").stdout


@needs_root
def test_overloaded_daemon_skips_unwinding_and_counts_it(lab):
    # Sharing one CPU with a burst of faults, at the lowest priority, it finds the ring full.
    cpu = {min(os.sched_getaffinity(0))}
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, cpu)}
    program = lab.build("faults", "faults.c")
    lab.run(
        "opctl",
        "--start",
        "--callgraph",
        "--event=page-faults:1",
        "--ring-size=1M",
        **pinned,
    )
    os.sched_setscheduler(lab.daemon_pid(), os.SCHED_IDLE, os.sched_param(0))
    lab.run(program, "300000", input="\n", **pinned)
    lab.run("opctl", "--shutdown")
    assert lab.report("--children").event["stacks"]["overload"] > 0


def perfs_user_stacks(lab):
    """Each sample's file offsets, innermost first, where perf reached the program's entry point."""
    listing = lab.run(
        *"perf script -i perf.data --no-inline --max-stack=1000 -F ip,sym,dso".split()
    ).stdout
    for block in listing.strip().split("\n\n"):
        frames = re.findall(r"^\s*(\w+) (.*) \((.*)\)$", block, re.M)
        if frames and frames[-1][1] == "_start" and "/ld-" not in frames[-1][2]:
            yield tuple(
                (path, int(address, 16))
                for address, _, path in frames
                if not path.startswith("[kernel")
            )


def imported_user_stacks(lab):
    frames = {
        id: (kind, path, offset)
        for id, kind, path, offset in lab.query(
            "SELECT f.id, kind, path, offset FROM frames f JOIN images i ON i.id = image_id"
        )
    }
    nodes = {
        id: (parent, frame)
        for id, parent, frame in lab.query("SELECT id, parent_id, frame_id FROM stacks")
    }
    for leaf, node, samples in lab.query("SELECT frame_id, stack_id, samples FROM counts"):
        chain = [frames[leaf]]
        while nodes[node][0]:
            node, frame = nodes[node]
            chain.append(frames[frame])
        yield from [
            tuple((path, offset) for kind, path, offset in chain if kind != "kernel")
        ] * samples


def test_imported_stacks_have_perfs_addresses_wherever_perfs_are_whole(lab):
    need("perf", PYTHON)
    command = [PYTHON, BENCH_WORKLOADS / "interpreter.py", "2"]
    lab.run(
        *"perf record -q -N -e cpu-clock -F 997 --call-graph=dwarf -o perf.data".split(),
        *PERFS_CHAINS,
        *command,
    )
    lab.run("opctl", "--import=perf.data")
    theirs = Counter(perfs_user_stacks(lab))
    assert theirs.total() > 300
    assert not theirs - Counter(imported_user_stacks(lab))


def test_imported_frame_pointers_mark_the_caller_that_they_skip(lab):
    need("perf")
    lab.run(
        *"perf record -q -N -e cpu-clock -F 997 -g -o perf.data".split(),
        *PERFS_CHAINS,
        build_chains(lab, *FRAME_POINTERS),
        "split",
    )
    lab.run("opctl", "--import=perf.data")
    assert {path[-4:] for path in ending_in(folded(lab), "leaf")} == {
        ("main", name, "[skipped caller]", "leaf") for name in ("function_1", "function_2")
    }
