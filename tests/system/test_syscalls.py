"""operf --syscalls: exact counts, the right targets, and the line that made a call."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from pages import follow, write_page
from support import (
    ALICE,
    PYTHON,
    SOURCE,
    SQLITE_QUERY,
    line_of,
    need,
    needs_root,
    needs_x86,
    wait_until,
)
from terminals import on_a_terminal, without_colours

pytestmark = needs_root
BY_TARGET = ("--syscalls", "--group-by=syscall,target")


def table(lab, *options):
    """The calls, errors and bytes of each call and target; files go by their path in the lab."""
    report = lab.report(*BY_TARGET, *options)
    assert report.event["lost"] == 0
    return {
        (row["syscall"], row["target"] and row["target"].removeprefix(f"{lab.folder}/")): (
            row["calls"],
            row["errors"],
            row["bytes"],
        )
        for row in report.rows
    }


def python(lab, script, *options, **more):
    return lab.record("--syscalls", *options, PYTHON, "-Sc", script, **more)


@pytest.mark.parametrize("bits", ["-m64", pytest.param("-m32", marks=needs_x86)])
def test_known_calls_are_counted_exactly_at_their_targets(lab, bits):
    narrow = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]
    program = lab.build("calls", "known_calls.c", *narrow * (bits == "-m32"))
    port = int(lab.record("--syscalls", program).stdout)
    found = table(lab)
    server = f"tcp:127.0.0.1:{port}"
    expected = {
        ("write", "first"): (1013, 13, 100_000),
        ("write", "second"): (300, 0, 2100),
        ("write", "third"): (25, 0, 25_000),
        ("write", "renamed"): (2, 0, 6),
        ("write", None): (11, 11, 0),
        ("close", "first"): (1, 0, 0),
        ("connect", server): (1, 0, 0),
        ("sendto", server): (50, 0, 10_000),
        ("recvfrom", server): (9, 9, 0),
        ("sendmmsg", server): (1, 0, 430),
        ("accept", f"tcp-listen:127.0.0.1:{port}"): (1, 0, 0),
        ("execve", None): (1, 0, 0),
    } | {("write", f"dir_{letter}/same"): (1, 0, ord(letter)) for letter in "abc"}
    assert {key: found.get(key) for key in expected} == expected
    assert (50, 0, 10_000) in [sums for key, sums in found.items() if key[0] == "recvfrom"]
    assert (6, 0, 300) in [sums for key, sums in found.items() if str(key[1]).startswith("pipe:[")]
    assert (("mmap2", None) in found) == (bits == "-m32")

    calls = lab.report("--syscalls")
    assert calls.where(syscall="write")[0]["errors_by_name"] == [{"name": "EBADF", "calls": 24}]
    assert calls.where(syscall="openat")[0]["outcomes"] == "17 ENOENT"
    assert all(
        row["p50_ns"] <= row["p99_ns"] <= row["max_ns"] <= row["weight"] for row in calls.rows
    )
    assert re.search(
        r" 59 +9 +9.77KiB .* recvfrom +9 EAGAIN\n", lab.run("opreport", "--syscalls").stdout
    )
    assert b"nobody must record" not in lab.database.read_bytes()


@pytest.mark.parametrize("name", ["tar", "sqlite", "gcc"])
def test_counts_are_those_of_strace(lab, name):
    need("strace", "sqlite3")
    command = {
        "tar": ["tar", "cf", "headers.tar", "-C", "/usr/include", "linux"],
        "sqlite": ["sqlite3", ":memory:", SQLITE_QUERY.replace("2000000", "30000")],
        "gcc": ["gcc", "-S", "-o", "/dev/null", SOURCE / "tests/workloads/known_calls.c"],
    }[name]
    # Without this, the number of calls for memory depends on the addresses.
    command = ["setarch", "-R", *command]
    lab.run("strace", "-fc", "-U", "name,calls,errors", "-o", "counts", *command)
    rows = [line.split() + ["0"] for line in (lab.folder / "counts").read_text().splitlines()[2:-2]]
    lab.record("--syscalls", *command)
    ours = {row["syscall"]: (row["calls"], row["errors"]) for row in lab.report("--syscalls").rows}
    theirs = {row[0]: (int(row[1]), int(row[2])) for row in rows}
    # The C library draws random numbers again if it doesn't like them.
    assert ours | {"getrandom": 0} == theirs | {"getrandom": 0}


@needs_x86
@pytest.mark.parametrize("name, header", [("Amd64", "unistd_64.h"), ("I386", "unistd_32.h")])
def test_names_are_those_of_the_kernels_headers(name, header):
    source = (SOURCE / "daemon/bpf/kernel_names.h").read_text()
    ours, number = {}, 0
    for part in (name, "Common"):
        for word in re.findall(r"\w+", re.search(f"k{part}Calls =(.*?);", source, re.S)[1]):
            if not word.isdigit():
                ours[number] = word
            number = int(word) if word.isdigit() else number + 1
    text = next(Path("/usr/include").glob(f"*/asm/{header}")).read_text()
    theirs = {int(number): word for word, number in re.findall(r"__NR_(\w+) (\d+)", text)}
    assert {number: ours.get(number) for number in theirs} == theirs


@pytest.fixture(scope="module")
def slow(shared_lab):
    shared_lab.record("--syscalls", shared_lab.build("slow", "slow_calls.c", "-pthread"))
    return shared_lab


def time_at(report, mark):
    rows = report.where(file="slow_calls.c", line=line_of("slow_calls.c", mark))
    return sum(row["weight"] for row in rows)


def test_slow_call_is_at_its_line_and_quick_ones_share_their_time_fairly(slow):
    calls = slow.report("--syscalls")
    (read,) = calls.where(syscall="read")
    assert read["max_ns"] > 200e6 and read["unfinished"] == 1 and read["errors"] == 0
    for options in (["--own-code"], []):
        lines = slow.report("--syscalls", "--lines", *options)
        assert lines.event["weight"] == calls.event["weight"]
        assert time_at(lines, "slow") == read["max_ns"] and time_at(lines, "forever") > 0
    (write,) = calls.where(syscall="write")
    assert 0.95 < (time_at(lines, "often") + time_at(lines, "seldom")) / write["weight"] <= 1
    # A call in which the thread is preempted is long, so the times are less steady than the counts.
    samples = slow.report("--syscalls", "-l").by("symbol")
    share = samples["write_seldom"] / (samples["write_seldom"] + samples["write_often"])
    assert abs(share - 0.25) < 5 * (0.25 * 0.75 / samples["write_often"]) ** 0.5
    assert time_at(slow.annotation("--syscalls"), "slow") == read["max_ns"]
    folded = slow.run("opreport", "--syscalls", "--format=folded").stdout
    assert re.search(r";main;wait_for_answer;\S*read", folded)


def test_table_fits_a_terminal_and_refuses_what_it_cannot_select(slow):
    shown = without_colours(on_a_terminal(slow, "opreport", *BY_TARGET, columns=80))
    assert re.search(r"400000 .* write +/dev/null", shown) and "1 unfinished" in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert "exact counts" in slow.refusal("opreport", *BY_TARGET, "--focus=main", status=2)
    assert "operf --io" in slow.refusal("opreport", "--io")
    assert slow.run("opreport", "--syscalls", "--format=csv").stdout.startswith(
        "event,syscall,calls"
    )


def test_page_leads_from_the_slowest_call_to_its_line(slow, page):
    page.open(write_page(slow))
    follow(page, "#tab-io")
    assert "Sockets and pipes" in page.each(".lanes .lane span")
    follow(page, "[aria-label='Slowest calls'] button", "Sockets and pipes")
    assert page.each("[aria-label='Slowest calls'] td.call")[0] == "read"
    assert any("main slow_calls.c:" in text for text in page.each("[aria-label='Stack'] td"))
    follow(page, "[aria-label='Slowest calls'] td.place a")
    assert "line:slow" in page.each("#source tr.linked")[0]


def test_python_line_that_makes_the_calls_is_named(lab):
    (lab.folder / "app.py").write_text("import time\nfor _ in range(30):\n    time.sleep(0.02)\n")
    lab.record("--syscalls", PYTHON, "app.py")
    top = lab.report("--syscalls", "--own-code", "--lines").rows[0]
    assert (os.path.basename(top["file"]), top["line"]) == ("app.py", 3) and top["weight"] > 0.4e9


def test_every_kind_of_target_has_its_name(lab):
    script = """if True:
        import os, socket as s
        for family, address in ((s.AF_UNIX, 'door'), (s.AF_UNIX, f'\\0opsample{os.getpid()}')):
            listener = s.create_server(address, family=family)
            client = s.socket(family); client.connect(address); client.send(b'1')
        pair = s.socketpair(); pair[0].send(b'1')
        udp = s.socket(type=s.SOCK_DGRAM); udp.bind(('127.0.0.1', 0))
        udp.sendto(b'22', udp.getsockname()); udp.connect(udp.getsockname()); udp.send(b'333')
        os.write(os.memfd_create('scratch'), b'1'); os.eventfd_write(os.eventfd(0), 1)
        os.write(os.open(b'odd\\n\\x1b[31m=\\xff', os.O_CREAT | os.O_WRONLY), b'1')
        for depth in range(8): os.mkdir('d' * 200); os.chdir('d' * 200)
        os.write(os.open('deep', os.O_CREAT | os.O_WRONLY), b'1')
        """
    python(lab, script)
    targets = [target or "" for call, target in table(lab) if call in ("sendto", "write")]
    patterns = [r"unix:door", r"unix:@opsample\d+", r"unix:\[\d+\]", r"udp:127.0.0.1:\d+", r""]
    patterns += [r"memfd:scratch", r"\[eventfd\]", "odd\n.*\ufffd", r"\.\.\.(/d{200})+/deep"]
    assert [one for one in patterns if not any(re.fullmatch(one, t) for t in targets)] == []
    assert "odd\\x0a\\x1b[31m" in lab.run("opreport", *BY_TARGET).stdout


def test_refused_connection_has_its_peer_and_a_zombie_has_no_call(lab):
    script = """if True:
        import os, socket as s, time
        closed = s.socket(); closed.bind(('127.0.0.1', 0))
        print(closed.getsockname()[1], flush=True)
        s.socket().connect_ex(closed.getsockname()); s.socket(s.AF_UNIX).connect_ex('nobody')
        os.fork() or os._exit(0)
        time.sleep(9)"""
    port = int(python(lab, script, "--duration=1s").stdout)
    found = table(lab)
    assert found["connect", f"tcp:127.0.0.1:{port}"] == found["connect", "unix:nobody"] == (1, 1, 0)
    assert ("exit_group", None) not in found and found["clock_nanosleep", None] == (1, 0, 0)


def test_files_of_programs_that_are_left_out_do_not_use_up_the_bound(lab):
    lab.run("opctl", "--start", "-e", "cpu-clock", "--syscalls", "--image=dd")
    lab.run(PYTHON, "-Sc", "for n in range(11000): open(f'file{n}', 'w')")
    lab.run("dd", "if=/dev/zero", "of=mine", "count=3")
    lab.run("opctl", "--shutdown")
    assert table(lab)["write", "mine"] == (3, 0, 1536)


def test_targets_past_the_bound_share_a_row_and_leave_room_for_files(lab):
    script = """if True:
        import os
        for _ in range(12000):
            a, b = os.pipe(); os.write(b, b'abc'); os.close(a); os.close(b)
        os.write(os.open('last', os.O_CREAT | os.O_WRONLY), b'1')"""
    python(lab, script)
    writes = {target: sums for (call, target), sums in table(lab).items() if call == "write"}
    assert writes.pop("last") == (1, 0, 1) and writes["[other pipes]"][0] >= 2000
    assert len(writes) <= 10_001 and sum(calls for calls, _, _ in writes.values()) == 12000


def test_many_threads_that_share_descriptors_lose_nothing(lab):
    script = """if True:
        import os, threading
        def work(n):
            for _ in range(300):
                file = os.open(f'file{n}', os.O_CREAT | os.O_WRONLY)
                os.pwrite(file, b'x' * n, 0); os.close(file)
        for n in range(1, 101): threading.Thread(target=work, args=[n]).start()"""
    python(lab, script)
    writes = {target: sums for (call, target), sums in table(lab).items() if call == "pwrite64"}
    assert writes == {f"file{n}": (300, 0, 300 * n) for n in range(1, 101)}


def test_calls_are_selected_by_time_and_process_and_compared(lab):
    copy = "dd if=/dev/zero of=/dev/null bs=1 status=none count="
    lab.record("--syscalls", "sh", "-c", f"{copy}100")
    lab.record("--syscalls", "sh", "-c", f"{copy}500; sleep 2; {copy}200000")
    key = ("write", "/dev/null")
    first, second = (500, 0, 500), (200_000, 0, 200_000)
    copiers = lab.report("--syscalls", "--group-by=process").where(process="dd")
    assert [table(lab, f"--pid={row['pid']}")[key] for row in copiers] == [second, first]
    assert key not in table(lab, "--process=sleep")
    assert (table(lab, "--until=1.5s")[key], table(lab, "--since=1.5s")[key]) == (first, second)
    compared = json.loads(lab.run("opreport", "--diff", *BY_TARGET, "--format=json").stdout)["rows"]
    (row,) = [row for row in compared if (row["syscall"], row["target"]) == key]
    assert (row["old_samples"], row["samples"]) == (100, 200_500)
    assert re.search(r"\* .* write +/dev/null", lab.run("opreport", "--diff", *BY_TARGET).stdout)


def test_calls_are_selected_by_cgroup(lab):
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if "perf_event" in m[3]] or [
        m[1] for m in mounts if m[2] == "cgroup2"
    ]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("needs a writable cgroup hierarchy")
    group = Path(roots[0], lab.folder.name)
    group.mkdir()
    copy = "dd if=/dev/zero of=out bs=1 status=none count="
    try:
        lab.record("--syscalls", "sh", "-c", f"{copy}70; echo $$ > {group}/cgroup.procs; {copy}30")
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()
    assert table(lab, f"--cgroup={group.name}")["write", "out"] == (30, 0, 30)


def test_daemon_counts_the_whole_system_through_dumps_pauses_and_resets(lab):
    script = (
        "import os, sys\nf = os.open('log', os.O_CREAT | os.O_WRONLY)\nfor line in sys.stdin:\n"
    )
    script += "  for _ in range(int(line)): os.write(f, b'ab')\n  print(flush=True)"
    writer = lab.start(PYTHON, "-Sc", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def write(times):
        print(times, file=writer.stdin, flush=True)
        writer.stdout.readline()

    def written():
        lab.run("opctl", "--dump")
        return table(lab, f"--pid={writer.pid}")["write", "log"][0]

    write(1)
    lab.run("opctl", "--start", "-e", "cpu-clock", "--syscalls")
    for total in (1000, 2000, 3000):
        write(1000)
        assert written() == total
    lab.run("opctl", "--stop")
    (blocked,) = lab.report("--syscalls", f"--pid={writer.pid}").where(syscall="read")
    assert blocked["unfinished"] == 1
    write(77)
    lab.run("opctl", "--start")
    write(5)
    assert written() == 3005
    lab.run("opctl", "--reset")
    write(9)
    assert written() == 9
    lab.run("opctl", "--shutdown")


def test_what_a_stopped_daemon_cannot_take_is_counted_as_lost(lab):
    script = """if True:
        import os, sys
        print(flush=True); sys.stdin.readline()
        for n in range(9000): os.close(os.open(f'file{n}', os.O_CREAT))
        print(flush=True); sys.stdin.readline()"""
    python(lab, script, input="\n\n")
    whole = lab.report("--syscalls").event
    options = ["-e", "cpu-clock", "--syscalls", "--ring-size=128K"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    recorder = lab.start("operf", *options, PYTHON, "-Sc", script, **pipes)
    recorder.stdout.readline()
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    recorder.stdout.readline()
    os.kill(daemon, signal.SIGCONT)
    recorder.communicate("\n")
    short = lab.report("--syscalls")
    assert whole["lost"] == 0 and "system calls: the kernel's ring was full" in short.stderr
    assert abs(short.total + short.event["lost"] - whole["samples"]) < 5


def test_counts_stay_exact_while_old_slices_are_dropped(lab):
    script = "import os, time\nfor _ in range(400): os.getppid(); time.sleep(0.01)"
    python(lab, script, "--keep=1s", "--callgraph=0")
    report = lab.report("--syscalls")
    kept = Counter({row["syscall"]: row["calls"] for row in report.rows})
    python(lab, script)
    assert 0 < kept["getppid"] < 400
    assert kept.total() + report.event["lost"] == lab.report("--syscalls").total


def test_without_the_privilege_it_says_so_and_keeps_the_last_session(lab):
    lab.give_to(ALICE)
    lab.record("sleep", "0.1", user=ALICE)
    before = lab.database.read_bytes()
    for option in ("--syscalls", "--io"):
        refusal = lab.refusal("operf", option, "touch", "ran", user=ALICE)
        assert f"cannot record with {option}: BPF needs root" in refusal and "sudo" in refusal
    assert lab.database.read_bytes() == before and not (lab.folder / "ran").exists()
    assert "operf --syscalls" in lab.refusal("opreport", "--syscalls", user=ALICE)
    if shutil.which("unshare"):
        inside = [
            "unshare",
            "--pid",
            "--fork",
            "--mount-proc",
            "operf",
            "-d",
            "other",
            "--syscalls",
        ]
        assert "pid namespace" in lab.refusal(*inside, "true")
