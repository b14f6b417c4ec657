"""Recording on an emulated arm64 board, with its PMU, and reading the sessions here."""

import base64
import io
import json
import re
import shutil
import tarfile

import pytest
from board import BOARD, SELF_TEST, SYSROOT, WITH_COUNTERS, run_on_board
from hardware import assert_loop_is_counted, assert_split_by_both_events
from stacks import ending_in, folded, whole_share
from support import assert_share, need

SEND_SESSIONS = """
find /session/images -size +100k -exec rm {} +
echo BEGIN; tar cz session | base64; echo END"""
ON_BOARD = "--image-path=root"


def make_root(lab, has_python):
    root = lab.folder / "root"
    for folder in ("bin", "libexec/opsample", "lib"):
        (root / folder).mkdir(parents=True)
    flags = ["-O2", "-g", "-fno-optimize-sibling-calls", "-mbranch-protection=standard"]
    for name in ("chains", "counted_loops", "kernel_hash", "heap_steps", "known_calls"):
        lab.build(f"root/{name}", f"{name}.c", compiler="aarch64-linux-gnu-gcc", flags=flags)
    for module in ("af_alg", "algif_hash", "wp512"):
        shutil.copy(next(SYSROOT.glob(f"lib/modules/*/kernel/crypto/{module}.ko")), root)
    programs = [f"bin/{name}" for name in ("opctl", "operf", "ocount", "ophelp")]
    programs += [f"libexec/opsample/{name}" for name in ("opsampled", "opsample-self-test")]
    programs.append("libexec/opsample/libopsample-heap.so")
    needed = [shutil.copy(BOARD / name, root / name) for name in programs]
    if has_python:
        shutil.copytree(SYSROOT / "usr/lib/python3.11", root / "usr/lib/python3.11", symlinks=True)
        needed.append(shutil.copy(SYSROOT / "usr/bin/python3.11", root / "bin"))
    for file in needed:
        for name in re.findall(r"NEEDED.*\[(.*)\]", lab.run("readelf", "-d", file).stdout):
            if not (root / "lib" / name).exists():
                needed.append(
                    shutil.copy(next(SYSROOT.glob(f"**/aarch64-linux-gnu/{name}")), root / "lib")
                )


def boot(lab, processor, script):
    """Runs the script on the board, brings its sessions here, and returns what it printed."""
    if not (BOARD / "bin/operf").exists():
        pytest.skip("needs scripts/build-arm64 to have been run")
    need("aarch64-linux-gnu-gcc")
    make_root(lab, has_python="python3.11" in script)
    console = run_on_board(lab, processor, script + SEND_SESSIONS)
    packed = re.search(r"BEGIN(.*)END", console, re.S)
    assert packed, console
    tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed[1]))).extractall(lab.folder)
    return console[: packed.start()]


COUNTERS = """
opctl --start && /counted_loops 40000000 && opctl --save=default
insmod af_alg.ko; insmod algif_hash.ko; insmod wp512.ko; /kernel_hash && opctl --save=module
echo 0 > /sys/devices/system/cpu/cpu1/online; echo 1 > /sys/devices/system/cpu/cpu1/online
opctl --dump && taskset 2 /counted_loops 20000000 && opctl --save=hotplug && opctl --shutdown
operf -e '{cycles:4100003,instructions:4100003}' /counted_loops 80000000 && opctl --save=both
ocount --format=json -e instructions:u /counted_loops 10000000
ocount --format=json -e instructions:u,r8,r8:u,cpu/event=8/,cpu/event=8/u \\
    -e cpu/event=17/,cpu/event=17/u,r11,r11:u /counted_loops 20000000
operf -e L1-dcache-load-misses true
ophelp
"""


def test_boards_counters_modules_and_cpus(lab):
    console = boot(lab, WITH_COUNTERS, COUNTERS)
    assert "Using default event: cycles" in console, console
    (error,) = re.findall("error: .*", console)
    assert "cannot sample L1-dcache-load-misses: its PMU has no such event" in error
    assert re.search(r"Hardware events:\s+cycles .*\s+instructions ", console)

    functions = lab.report("-l", "session:default", ON_BOARD, "counted_loops")
    assert_share(functions.samples(symbol="quarter"), functions.total, 0.25)
    assert_split_by_both_events(lab, "session:both", ON_BOARD)
    listing = lab.run(
        "opannotate",
        "-a",
        "session:both",
        ON_BOARD,
        "--objdump=aarch64-linux-gnu-objdump",
    )
    assert "b.ne" in listing.stdout

    hashing = lab.report("-l", "session:module", "kernel_hash")
    assert hashing.share(image="wp512") > 0.8 and hashing.top("symbol").startswith("wp512_")
    assert (
        lab.report("-l", "session:hotplug", "cpu:1", ON_BOARD).samples(symbol="three_quarters") > 80
    )

    alone, shared = re.findall(r'^\{"format_version".*', console, re.M)
    assert_loop_is_counted(alone, 10**7)
    row = json.loads(shared)["rows"][0]
    assert row["running_share"] < 0.95 and row["count"] == pytest.approx(8 * 2 * 10**7, rel=0.2)


def test_self_test_passes_on_the_boards_counters(lab):
    script = f"mkdir /session; {SELF_TEST}; echo status $?"
    console = boot(lab, WITH_COUNTERS, script)
    for check in ("Sampling", "Shares", "Stacks", "Kernel names"):
        assert re.search(rf"^{check} +ok +cycles: ", console, re.M), console
    assert re.search(r"^Counting +ok +instructions:u: .*; page-faults:u: ", console, re.M)
    assert re.search(r"^Names +skipped +opreport is not installed", console, re.M)
    assert "status 0" in console and " lost " not in console


STACKS = """
for way in split qsort signal coroutine; do
  operf -e cpu-clock --unwind=both /chains $way && opctl --save=$way
done
operf --unwind=fp /chains split && opctl --save=fp
operf --unwind=cfi /chains coroutine && opctl --save=copied
operf --off-cpu --unwind=bpf /chains split && opctl --save=bpf
"""


PYTHON_THREADS = """
cat > /app.py <<END_OF_SCRIPT
import _thread
def lines(done):
    for turns in range(5_000, 15_000, 100):
        sum(range(turns))
        sum(range(turns)), sum(range(turns)), sum(range(turns))
    done.release()
locks = [_thread.allocate_lock() for _ in range(2)]
for lock in locks: lock.acquire()
lines(locks[0])
_thread.start_new_thread(lines, (locks[1],))
locks[1].acquire()
END_OF_SCRIPT
operf -e cpu-clock --unwind=bpf python3.11 -S /app.py
"""


def test_boards_python_has_its_lines_in_each_thread(lab):
    console = boot(lab, "-cpu cortex-a57", PYTHON_THREADS)
    assert "error" not in console, console
    stacks = folded(lab, "--frames=script", ON_BOARD)
    assert stacks["<module>", "lines"] > 100 and stacks[("lines",)] > 100
    lines = lab.report("--lines", "--frames=script", ON_BOARD).by("line", file="app.py")
    assert_share(lines[4], lines[4] + lines[5], 0.25)


HEAP = """
operf -e cpu-clock --heap=1 /heap_steps <<END_OF_STEPS
keep 50
drop 20
END_OF_STEPS
"""


def test_boards_allocations_are_charged_to_their_line_with_whole_stacks(lab):
    console = boot(lab, "-cpu max,pauth-impdef=on", HEAP)
    assert "error" not in console and "warning" not in console, console
    live = folded(lab, "--event=heap-live", ON_BOARD)
    assert [size for path, size in live.items() if path[-2:] == ("main", "keep")] == [300_000]
    assert whole_share(lab, "--event=heap-live", ON_BOARD, "-i", "keep") == 1


CALLS = """
ip link set lo up; mkdir /work; cd /work
operf -e cpu-clock --io /known_calls; cd /
"""


def test_boards_system_calls_have_their_own_names_and_their_targets(lab):
    console = boot(lab, "-cpu max,pauth-impdef=on", CALLS)
    assert "error" not in console and "warning" not in console, console
    rows = lab.report("--syscalls", "--group-by=syscall,target").rows
    found = {
        (row["syscall"], row["target"]): (row["calls"], row["errors"], row["bytes"]) for row in rows
    }
    assert found["write", "/work/first"] == (1013, 13, 100_000)
    assert found["write", "/work/dir_b/same"] == (1, 0, ord("b"))
    assert found["dup3", "/work/third"] == found["renameat", None] == (1, 0, 0)
    assert [
        sums for (call, target), sums in found.items() if call == "sendmmsg" and "tcp:" in target
    ] == [(1, 0, 430)]
    assert any("use_files" in path for path in folded(lab, "--syscalls", ON_BOARD))


def test_boards_stacks_unwind_through_signed_return_addresses(lab):
    console = boot(lab, "-cpu max,pauth-impdef=on", STACKS)
    assert "error" not in console, console
    # A short run may be over before an emulated daemon has taught the kernel.
    compared = re.findall(r"(\d+) stacks? were unwound both ways, and (\d+) of", console)
    assert sum(int(both) for both, _ in compared) > 100, console
    assert {differing for _, differing in compared} == {"0"}, console
    # A coroutine's stack lies far below the libraries that it returns to.
    for session in ("coroutine", "copied"):
        assert whole_share(lab, f"session:{session}", ON_BOARD, "-i", "leaf") == 1
    for session in ("split", "fp"):
        leaves = ending_in(folded(lab, f"session:{session}", ON_BOARD), "leaf")
        assert {path[-4:] for path in leaves} == {
            ("main", f"function_{n}", "delay", "leaf") for n in (1, 2)
        }
        assert_share(
            sum(n for path, n in leaves.items() if "function_1" in path),
            leaves.total(),
            0.25,
        )
    for session, chain in [
        ("qsort", r"main;.*;compare"),
        ("signal", "main;interrupted;[^;]+;handler"),
    ]:
        leaves = ending_in(folded(lab, f"session:{session}", ON_BOARD), "leaf")
        assert leaves and all(
            re.fullmatch(rf"_start;.*;{chain};delay;leaf", ";".join(path)) for path in leaves
        )
