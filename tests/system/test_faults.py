"""What may happen to a daemon that is left running."""

import os
import random
import re
import resource
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

import fuse
import pytest
from stacks import CHAIN_FLAGS
from support import ALICE, SOURCE, Report, need, needs_root, open_files, read_each, wait_until

pytestmark = needs_root
STORED = "SELECT coalesce(sum(samples), 0) FROM counts"


def start_beside_work(lab, *options, **more):
    work = lab.start(lab.build("work", "named.c"), 600_000)
    lab.run("opctl", "--start", "-e", "cpu-clock", *options, **more)
    return work


def has_ended(pid):
    with suppress(OSError):
        threads = Path(f"/proc/{pid}/task").iterdir()
        states = read_each(threads, lambda thread: (thread / "stat").read_text())
        return all(") Z " in state for state in states.values())
    return True


def assert_still_names(lab, **options):
    """A program that starts now gets its own name."""
    later = lab.build("later", "named.c", "-DNAME=later")
    time.sleep(0.05)  # within a tick of its writing, a file is trusted only through its process
    lab.run(later, 200)
    lab.run("opctl", "--dump", **options)
    assert lab.report("-l").samples(symbol="later") > 100


def test_kill_9_at_any_moment_keeps_what_a_dump_acknowledged(lab):
    chance = random.Random(9)
    work = lab.start(lab.build("work", "named.c"), 600_000)
    for _ in range(50):
        lab.run("opctl", "--start", "-e", "cpu-clock", "--callgraph", f"--pid={work.pid}")
        daemon = lab.daemon_pid()
        time.sleep(chance.uniform(0, 0.05))
        lab.run("opctl", "--dump")
        ((acknowledged,),) = lab.query(STORED)
        writing = lab.start(
            "opctl", chance.choice(["--dump", "--stop"]), stdout=DEVNULL, stderr=DEVNULL
        )
        time.sleep(chance.uniform(0, 0.015))
        os.kill(daemon, signal.SIGKILL)
        writing.wait()
        wait_until(lambda: has_ended(daemon))
        assert lab.query("PRAGMA integrity_check") == [("ok",)]
        assert lab.query(STORED)[0][0] >= acknowledged
    assert (
        lab.report("--idle").total
        == lab.report("--idle", "--tree", "-t0").total
        == lab.query(STORED)[0][0]
    )


def test_sigterm_commits_and_ends_it(lab):
    start_beside_work(lab)
    daemon = lab.daemon_pid()
    time.sleep(0.4)
    sent = time.time_ns()
    os.kill(daemon, signal.SIGTERM)
    wait_until(lambda: has_ended(daemon))
    assert lab.query("SELECT ended_ns FROM runs")[0][0] >= sent
    assert lab.report("-l").samples(symbol="work") > 0


@pytest.fixture
def small_disk(lab):
    lab.session.mkdir()
    if lab.run(
        "mount", "-t", "tmpfs", "-o", "size=32M,mode=700", "none", lab.session, status=None
    ).returncode:
        pytest.skip("needs to mount a tmpfs")
    yield
    lab.run("umount", "-l", lab.session)


def test_sampling_goes_on_while_the_disk_is_full_and_writing_resumes(lab, small_disk):
    start_beside_work(lab)
    lab.run("opctl", "--dump")
    with suppress(OSError):
        (lab.session / "filler").write_bytes(bytes(32 << 20))
    lab.run(lab.build("during", "named.c", "-DNAME=during"), 1500)
    assert "disk is full" in lab.refusal("opctl", "--dump")
    (lab.session / "filler").unlink()
    lab.run("opctl", "--stop")
    report = lab.report("-l", "--idle")
    counts = re.search(r"reset: (\d+) \(and (\d+)", lab.run("opctl", "--status").stdout)
    assert report.total + report.event["lost"] == int(counts[1]) + int(counts[2])
    assert report.samples(symbol="during") > 1000


def test_reader_that_stays_blocks_nothing_and_cannot_make_the_log_outgrow_the_limit(lab):
    lab.start(lab.build("wander", "wander.c", flags=CHAIN_FLAGS), 600_000)
    lab.run("opctl", "--start", "-e", "cpu-clock", "--callgraph", "--max-size=16M")
    with closing(sqlite3.connect(lab.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        (seen,) = reader.execute(STORED).fetchone()
        time.sleep(0.2)
        lab.run("opctl", "--dump")
        assert lab.query(STORED)[0][0] > seen == reader.execute(STORED).fetchone()[0]
        wait_until(
            lambda: "close that program" in lab.run("opctl", "--dump", status=None).stderr, 120
        )
        assert Path(f"{lab.database}-wal").stat().st_size < 4 << 20
    assert_still_names(lab)


def test_resets_saves_and_reports_may_race(lab):
    start_beside_work(lab, "--callgraph")
    deadline = time.monotonic() + 3

    def repeat(command):
        results = []
        while time.monotonic() < deadline:
            results.append(lab.run(*command.format(len(results)).split(), status=None))
            time.sleep(0.03)
        return results

    commands = ["opctl --reset", "opctl --save=a{}", "opctl --save=b{}", "opctl --dump"]
    with ThreadPoolExecutor(5) as pool:
        *controls, reports = pool.map(repeat, [*commands, "opreport --children --format=json"])
    assert [result.stderr for results in controls for result in results if result.returncode] == []
    for result in reports:
        if result.returncode == 0:
            Report(result)
        else:
            assert re.search("has no samples|were idle|no samples match", result.stderr)
    assert lab.report("-l", "session:a*,b*").samples(symbol="work") > 0
    assert_still_names(lab)


def test_ten_seconds_of_sigstop_are_counted_as_lost(lab):
    work = start_beside_work(lab)
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    time.sleep(10)
    os.kill(daemon, signal.SIGCONT)
    work.kill()
    assert_still_names(lab)
    lab.run("opctl", "--stop")
    event = lab.report("--idle").event
    assert event["lost"] > 0
    # An idle CPU may take no timer interrupts, so the busy one gives the least.
    assert (
        0.9 * 10e9
        <= (event["samples"] + event["lost"]) * event["period"]
        <= 1.01 * event["counted"]
    )


def test_storm_of_forks_threads_and_mappings_leaves_no_descriptors_or_wrong_names(lab):
    storm = lab.build("storm", "storm.c", "-pthread")
    start_beside_work(lab, "--callgraph")
    descriptors = Path(f"/proc/{lab.daemon_pid()}/fd")
    before = len(list(descriptors.iterdir()))
    lab.run(storm, 2000)
    assert_still_names(lab)
    report = lab.report("-l")
    assert report.samples(application=storm) > 0 == report.samples(application=storm, symbol="work")
    wait_until(lambda: len(list(descriptors.iterdir())) <= before)


@pytest.mark.parametrize("spare", [0, 8])
def test_too_few_descriptors_are_named_or_outlived(lab, spare):
    start_beside_work(lab)
    daemon = lab.daemon_pid()
    lab.run("opctl", "--dump")
    usual = resource.prlimit(daemon, resource.RLIMIT_NOFILE)
    events = [number for number, file in open_files(daemon).items() if "perf_event" in file]
    resource.prlimit(daemon, resource.RLIMIT_NOFILE, (max(events) + spare, usual[1]))
    lab.run(lab.build("during", "named.c", "-DNAME=during"), 300)
    waiting = lab.start("opctl", "--dump", stderr=DEVNULL)
    time.sleep(0.3)
    resource.prlimit(daemon, resource.RLIMIT_NOFILE, usual)
    waiting.wait(30)
    assert_still_names(lab)
    rows = lab.report("-l").where(image="during")
    assert sum(row["samples"] for row in rows) > 200
    assert all(row["symbol"] or row["reason"] for row in rows)


def test_start_with_too_few_descriptors_names_the_limit(lab):
    need("prlimit")
    assert "ulimit -Hn" in lab.refusal("prlimit", "--nofile=11", "opctl", "--start")


@pytest.mark.parametrize("is_running_already", [False, True])
def test_another_users_fuse_file_system_cannot_hang_it(lab, is_running_already):
    folder = lab.folder / "theirs"
    with fuse.mounted(folder, ALICE, lab.build("plain", "named.c").read_bytes()):
        # Through a shell: this process serves the file, and so must not wait for its exec.
        theirs = lab.start(
            "sh", "-c", f"read go; exec {folder}/program 600000", user=ALICE, stdin=PIPE
        )
        for starts_daemon in (not is_running_already, is_running_already):
            if starts_daemon:
                assert lab.start("opctl", "--start", "-e", "cpu-clock", "--callgraph").wait(20) == 0
            else:
                theirs.stdin.close()
                wait_until(lambda: Path(f"/proc/{theirs.pid}/comm").read_text() == "program\n")
            time.sleep(0.3)
        assert lab.start("opctl", "--dump").wait(20) == 0
        assert_still_names(lab)
        rows = lab.report("-l").where(image="program")
        assert rows and all("another user's FUSE" in row["reason"] for row in rows)
        theirs.kill()


def unit():
    return (SOURCE / "daemon/opsample.service.in").read_text()


def test_systemd_accepts_the_unit(lab, programs):
    need("systemd-analyze")
    file = lab.folder / "opsample.service"
    file.write_text(unit().replace("@bindir@", str(programs)))
    assert "opsample.service" not in lab.run("systemd-analyze", "verify", "--man=no", file).stderr


@pytest.mark.parametrize("lacking", [None, "syslog", "sys_ptrace"])
def test_the_units_capabilities_stand_in_for_root(lab, lacking):
    need("setpriv")
    names = re.search("AmbientCapabilities=(.*)", unit())[1].lower().replace("cap_", "").split()
    granted = ",".join(f"+{name}" for name in names if name != lacking)
    service = [
        "setpriv",
        f"--reuid={ALICE}",
        f"--regid={ALICE}",
        "--clear-groups",
        f"--inh-caps={granted}",
        f"--ambient-caps={granted}",
    ]
    if lab.run(*service, "true", status=None).returncode:
        pytest.skip("needs those capabilities")
    lab.give_to(ALICE)
    work = lab.build("work", "named.c")
    work.chmod(0o700)
    lab.start(work, 600_000)
    started = lab.run(*service, "opctl", "--start", "-e", "cpu-clock")
    assert re.findall(r"CAP_(\w+)", started.stderr) == ([lacking.upper()] if lacking else [])
    assert_still_names(lab, user=ALICE)
    names = lab.report("-l", "--idle")
    if lacking != "sys_ptrace":  # newer kernels show the mappings to CAP_PERFMON too
        assert names.samples(symbol="work") > 0
    assert any(names.by("symbol", image="vmlinux")) == (lacking != "syslog")
