"""The vdso, BPF programs and generated code."""

import re
import subprocess
from pathlib import Path

import pytest
from support import ALICE, WORKLOADS, need, needs_root, needs_x86


@pytest.fixture(autouse=True)
def remove_perf_maps(lab):
    yield
    if lab.database.exists():
        for (path,) in lab.query("SELECT path FROM images WHERE path LIKE 'anon (tgid:%'"):
            Path(f"/tmp/perf-{re.search('[0-9]+', path)[0]}.map").unlink(missing_ok=True)


def share_named(lab, pattern, *options):
    report = lab.report("-l", *options)
    return (
        sum(count for name, count in report.by("symbol").items() if re.search(pattern, name or ""))
        / report.total
    )


def test_vdso_is_named_from_the_sessions_own_copy(lab):
    lab.record(lab.build("calls", "library_calls.c"), "clock")
    assert "clock_gettime" in lab.report("-l").top("symbol", image="[vdso]")


@needs_root
@pytest.mark.parametrize("loaded", ["before", "during"])
def test_bpf_program_is_named_after_it_has_been_unloaded(lab, loaded):
    program = lab.build("bpf", "bpf_loop.c")
    settings = [Path("/proc/sys/net/core", name) for name in ("bpf_jit_enable", "bpf_jit_kallsyms")]
    if lab.run(program, "1", status=None).returncode != 0 or any(
        file.read_text() != "1\n" for file in settings
    ):
        pytest.skip("needs a kernel that compiles BPF programs and lists them")
    if loaded == "before":
        running = lab.start(program, "100000", stdout=subprocess.PIPE)
        running.stdout.readline()
        lab.record("--pid", running.pid, "--duration=0.4")
        running.kill()
    else:
        lab.record(program, "300")
    assert share_named(lab, r"^bpf_prog_\w+_test_spin$", "lib-image:[bpf]") == 1
    assert lab.report().top("image") == "[bpf]"


@pytest.mark.parametrize("contained", [False, pytest.param(True, marks=needs_root)])
def test_node_functions_are_named_and_saved(lab, contained):
    need("node")
    command = [
        "node",
        "--perf-basic-prof",
        "--no-turbo-inlining",
        "-e",
        (WORKLOADS / "spin.js").read_text(),
    ]
    if contained:
        script = 'mount -t tmpfs none /tmp && exec "$@"'
        command = [
            "unshare",
            "--mount",
            "--pid",
            "--fork",
            "sh",
            "-c",
            script,
            "sh",
            *command,
        ]
    lab.record(*command)
    for file in Path("/tmp").glob("perf-%s.map" % lab.report("--group-by=process").top("pid")):
        file.unlink()
    assert share_named(lab, "hotScript") > 0.5


def test_java_methods_are_named_from_the_map_that_it_writes_at_exit(lab):
    need("java", "javac")
    lab.run("javac", "-d", ".", WORKLOADS / "Spin.java")
    lab.record("java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Spin")
    assert share_named(lab, r"Spin\.(hotMethod|main)") > 0.5


@needs_x86
@pytest.mark.parametrize(
    "text, name, words",
    [
        ("%1$lx 5 my <loop>; & more\n", "my <loop>; & more", None),
        ("\ufeff\r\n0X%1$lX\t0x5  loop \r\n%1$lx 5 loop", "loop", None),
        ("%1$lx 5 first\n%1$lx 10 second\n", None, "several functions"),
        (
            "what?\n%1$lx 5 loop\nzz 1 x\n",
            "loop",
            "2 lines that are not `START SIZE name`, the first at line 1",
        ),
        ("1000 5 elsewhere\n", None, "--perf-basic-prof"),
    ],
    ids=["plain", "as people save it", "ambiguous", "garbled", "no entry"],
)
def test_perf_map_gives_a_name_or_a_reason(lab, text, name, words):
    lab.record(lab.build("generated", "generated.c"), text)
    report = lab.report("-l")
    assert report.rows[0]["symbol"] == name and report.rows[0]["image"].startswith("anon (tgid:")
    assert report.stderr.count(words) == 1 if words else report.stderr == ""


@needs_x86
@needs_root
@pytest.mark.parametrize(
    "fault, words",
    [("chown %d" % ALICE, "another user"), ("touch -d yesterday", "older")],
)
def test_map_that_is_not_the_processs_own_is_not_believed(lab, fault, words):
    program = lab.build("generated", "generated.c")
    # The daemon sees the process start, and its map only after that has been changed.
    daemon = "-P $PPID opsampled"
    need("pkill")
    lab.record(
        "sh",
        "-c",
        f"(sleep 0.1; pkill -STOP {daemon}) & {fault} $({program} '%1$lx 5 loop'); "
        f"wait; pkill -CONT {daemon}",
    )
    (row,) = [row for row in lab.report("-l").rows if row["image"].startswith("anon")]
    assert row["symbol"] is None and words in row["reason"]


@needs_x86
def test_import_takes_names_from_the_map_and_says_that_they_are_unchecked(lab):
    need("perf")
    lab.run(
        *"perf record -q -N -e cpu-clock -o perf.data".split(),
        lab.build("generated", "generated.c"),
        "%1$lx 5 loop\n",
    )
    lab.run("opctl", "--import=perf.data")
    report = lab.report("-l")
    assert report.top("symbol") == "loop" and "could not be checked" in report.stderr


@needs_root
def test_vmlinux_must_be_the_running_kernel_and_hidden_addresses_give_one_bucket(lab):
    need("setpriv")
    assert "--vmlinux=auto" in lab.refusal(
        "operf", "--vmlinux", lab.build("work", "named.c"), "true"
    )
    reader = lab.start("cat", "/dev/zero", stdout=subprocess.DEVNULL)
    blind = ["setpriv", "--bounding-set=-syslog", "--inh-caps=-syslog"]
    if not lab.run(*blind, "head", "-c16", "/proc/kallsyms").stdout == "0" * 16:
        pytest.skip("needs a kernel that hides its addresses")
    result = lab.run(*blind, "operf", "-e", "cpu-clock", "--pid", reader.pid, "--duration=0.3")
    (row,) = lab.report("-d").where(image="vmlinux")
    assert row["symbol"] is None and "CAP_SYSLOG" in row["reason"] and "CAP_SYSLOG" in result.stderr


@needs_x86
@pytest.mark.parametrize("imported", [False, True], ids=["live", "imported"])
@pytest.mark.parametrize(
    "child, name, reason",
    [
        ("names", "in_child", ""),
        ("silent", None, "PID.map"),
        ("execs", None, "another program"),
    ],
)
def test_inherited_code_is_named_by_the_childs_own_map_alone(lab, imported, child, name, reason):
    program = lab.build("inherited", "inherited_code.c")
    if imported:
        need("perf")
        maps = lab.run(*"perf record -q -N -e cpu-clock -o perf.data".split(), program, child)
        lab.run("opctl", "--import=perf.data")
    else:
        maps = lab.record(program, child)
    for path in maps.stdout.split():
        Path(path).unlink()
    hottest = lab.report("-l").rows[0]
    assert hottest["symbol"] == name and hottest["image"].startswith("anon (tgid:")
    assert name or reason in hottest["reason"]
