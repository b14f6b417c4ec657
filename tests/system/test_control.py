"""opctl's actions and settings, and operf's targets."""

import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from support import ALICE, needs_root, open_files, sysctl, wait_until


def stored(lab, database=None):
    return lab.query("SELECT coalesce(sum(samples), 0) FROM flat_counts", database)[0][0]


@needs_root
def test_paused_daemon_samples_only_between_start_and_stop(lab):
    before, during, after = (lab.build(name, "named.c") for name in ("before", "during", "after"))
    assert "Daemon started." in lab.run("opcontrol", "--start-daemon").stdout
    assert lab.run("opctl", "--status").stdout.startswith("Daemon paused: pid ")
    lab.run(before, "100")
    # It began during the pause, so its mappings must have been followed then.
    running = lab.start(during, "100000")
    assert lab.run("opctl", "--start").stdout == "Profiler running.\n"
    time.sleep(0.3)
    assert lab.run("opctl", "--stop").stdout == "Stopping profiling.\n"
    running.kill()
    lab.run(after, "100")
    assert lab.run("opctl", "-h").stdout.endswith("Killing daemon.\n")
    report = lab.report("-l")
    assert report.samples(image=during, symbol="work") > 50
    assert report.samples(image=before) == report.samples(image=after) == 0
    assert lab.run("opctl", "--stop").stderr == "Daemon not running\n"


@needs_root
def test_dump_makes_every_earlier_sample_readable(lab):
    program = lab.build("faults", "faults.c")
    lab.run("opctl", "--start", "--event=page-faults:1")
    for done in range(1, 4):
        lab.run(program, "500", input="\n")
        lab.run("opctl", "--dump")
        by_address = lab.report("-d", "-i", "main", program).by("address")
        assert max(by_address.values()) == 500 * done


@needs_root
@pytest.mark.parametrize("live", [True, False])
def test_save_moves_the_session_to_one_self_contained_file(lab, live):
    program = lab.build("work", "named.c")
    lab.run("opctl", "--start")
    lab.run(program, "200")
    if not live:
        lab.run("opctl", "--shutdown")
    lab.run("opctl", "--save=first try")
    assert "already a session" in lab.refusal("opctl", "--save=first try")
    lab.run("opctl", "--reset")
    program.unlink()
    assert lab.report("-l", "session:first try").samples(symbol="work") > 150
    assert lab.query("SELECT count(*) FROM by_image WHERE image LIKE '%/work'") == [(0,)]
    assert [file.name for file in lab.session.glob("first try*")] == ["first try.db"]
    assert re.search(r"^first try .* the whole system", lab.run("opctl", "--sessions").stdout, re.M)


@needs_root
def test_samples_after_a_reset_are_named_again(lab):
    lab.start(lab.build("work", "named.c"), "100000")
    lab.run("opctl", "--start")
    time.sleep(0.2)
    assert lab.run("opctl", "--reset").stdout == "Signalling daemon... done\n"
    time.sleep(0.3)
    lab.run("opctl", "--shutdown")
    (lab.folder / "work").unlink()
    assert lab.report("-l").samples(symbol="work") > 50


@needs_root
def test_deleted_session_fails_the_dump_and_a_deleted_folder_ends_the_daemon(lab):
    lab.run("opctl", "--start")
    daemon = Path(f"/proc/{lab.daemon_pid()}/exe")
    lab.database.unlink()
    assert "was deleted" in lab.refusal("opctl", "--dump")
    # The daemon may still be copying programs into the folder, so it can take several tries.
    wait_until(lambda: shutil.rmtree(lab.session, ignore_errors=True) or not lab.session.exists())
    wait_until(lambda: not daemon.exists())


def test_deleted_library_keeps_its_names_after_a_reset(lab):
    library = lab.build("libspin.so", "endless_library.c", "-shared", "-fPIC")
    lab.run(
        "opctl",
        "--start",
        "--pid",
        lab.start(lab.build("main", "endless_main.c", str(library))).pid,
    )
    time.sleep(0.3)
    library.unlink()
    daemon = lab.daemon_pid()
    wait_until(lambda: not any("libspin" in file for file in open_files(daemon).values()))
    lab.run("opctl", "--reset")
    time.sleep(0.2)
    lab.run("opctl", "--shutdown")
    assert lab.report("-l").top("symbol") == "spin_for_ever"


@needs_root
def test_session_survives_kill_9_and_the_daemon_starts_again(lab):
    lab.start(lab.build("work", "named.c"), "100000")
    lab.run("opctl", "--start")
    time.sleep(3)
    os.kill(lab.daemon_pid(), signal.SIGKILL)
    killed = time.time_ns()
    assert lab.query("PRAGMA integrity_check") == [("ok",)]
    assert killed - lab.query("SELECT max(ended_ns) FROM slices")[0][0] < 2e9
    before = lab.report("-l").samples(symbol="work")
    assert before > 300
    lab.run("opctl", "--start")
    time.sleep(0.2)
    lab.run("opctl", "--shutdown")
    assert len(lab.report("-l").where(symbol="work")) == 1
    assert lab.report("-l").samples(symbol="work") > before
    assert lab.query("SELECT sum(samples) FROM totals") == lab.query(
        "SELECT sum(samples) FROM counts"
    )


@needs_root
def test_blocked_store_does_not_stall_the_draining(lab):
    lab.run(
        "opctl", "--start", "--event=cpu-clock", "--ring-size=32K"
    )  # less than a second's worth
    blocker = sqlite3.connect(lab.database, isolation_level=None)
    blocker.execute("BEGIN IMMEDIATE")
    lab.run(lab.build("work", "named.c"), "2500")
    assert "Lost samples: 0" in lab.run("opctl", "--status").stdout
    blocker.close()
    lab.run("opctl", "--shutdown")
    assert lab.report("-l").samples(symbol="work") > 2200


@needs_root
def test_silent_and_garbled_clients_block_nobody(lab):
    lab.run("opctl", "--start")
    clients = [socket.socket(socket.AF_UNIX) for _ in range(4)]
    for client, words in zip(clients, [b"", b"\x10\0", b"\xff" * 64, b"\x10\0\0\0\1" + b"\0" * 15]):
        client.connect(str(lab.session / "control.sock"))
        client.send(words)
    assert lab.run("opctl", "--status").stdout.startswith("Daemon running")
    lab.run("opctl", "--shutdown")


@needs_root
def test_status_shows_events_counts_size_and_cost(lab):
    lab.run("opctl", "--start", "-e", "cpu-clock", "-F", "499", "--cpu=0")
    time.sleep(0.2)
    status = lab.run("opctl", "--status").stdout
    for line in ["Event 0: cpu-clock, 499 samples a second", "CPUs sampled: 1", "Lost samples: 0"]:
        assert line in status
    assert re.search(r"Daemon cost: .* resident\nStore size: \d+ KiB", status)
    lab.run("opctl", "--deinit")
    assert lab.query("SELECT DISTINCT cpu FROM counts") == [(0,)]


def test_settings_persist_and_lists_are_replaced(lab):
    lab.run(
        "opctl",
        "--setup",
        "-e",
        "page-faults:10",
        "-e=CPU_CLK_UNHALTED:100000:0:1:0",
        "--no-vmlinux",
    )
    lab.run("opctl", "--image", "a b,c#d", "--separate=kernel")
    assert lab.run("opctl", "--status").stdout.splitlines()[:7] == [
        "Daemon not running",
        f"Session-dir: {lab.session}",
        "Event 0: page-faults:10:0:1:1",
        "Event 1: cycles:100000:0:1:0, kernel only",
        "Separate options: library kernel",
        "vmlinux file: none",
        "Image filter: a b,c#d",
    ]
    lab.run("opctl", "--event=default", "--image=all")
    status = lab.run("opctl", "--status").stdout
    assert (
        "Event 0" not in status
        and "Image filter: none" in status
        and "vmlinux file: none" in status
    )


@needs_root
def test_image_filter_keeps_only_that_program_and_counts_the_rest(lab):
    wanted, other = lab.build("wanted", "named.c"), lab.build("other", "named.c")
    lab.run("opctl", "--start", "--image=./wanted")
    lab.run(wanted, "200")
    lab.run(other, "200")
    lab.run("opctl", "--shutdown")
    report = lab.report()
    assert set(report.by("application")) == {str(wanted)}
    assert report.event["filtered"] > 150


@needs_root
def test_deep_session_folder_still_has_a_socket(lab):
    folder = lab.folder / ("x" * 100) / ("y" * 100)
    lab.run("opctl", "--start", "--session-dir", folder)
    assert "Killing daemon." in lab.run("opctl", "--shutdown", "--session-dir", folder).stdout


def test_operf_passes_on_the_status_and_says_what_to_type(lab):
    program = lab.build("work", "named.c")
    result = lab.run("operf", "sh", "-c", f"{program} 50; echo -l; exit 7", status=7)
    assert result.stdout == "-l\n"
    assert str(lab.database) in result.stderr and "`opreport -l`" in result.stderr
    lab.run("operf", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)


def test_operf_keeps_the_previous_session_or_appends(lab):
    first, second = (lab.build(name, "named.c", f"-DNAME={name}") for name in ("first", "second"))
    lab.record(first, "100")
    lab.record(second, "100")
    assert lab.report("-l", "session:previous").top("symbol") == "first"
    assert lab.report("-l").samples(symbol="first") == 0
    lab.refusal("operf", "no-such-program", status=127)
    lab.refusal("operf", "--pid=2147483647")
    lab.record("--append", first, "100")
    assert {"first", "second"} <= set(lab.report("-l").by("symbol"))
    both = lab.report("-l", "session:current,previous")
    assert len(both.where(symbol="first")) == 1
    assert both.total == stored(lab) + stored(lab, lab.session / "previous.db")


@pytest.mark.parametrize("attached", [True, False])
def test_ctrl_c_leaves_a_whole_session(lab, attached):
    command = [lab.build("work", "named.c"), "100000"]
    target = ["--pid", lab.start(*command).pid] if attached else command
    operf = lab.start("operf", *target, stderr=subprocess.PIPE, start_new_session=True)
    while "Profiler started" not in operf.stderr.readline():
        assert operf.poll() is None
    time.sleep(0.4)
    os.killpg(operf.pid, signal.SIGINT)
    assert operf.wait(20) == (0 if attached else 128 + signal.SIGINT)
    assert lab.report("-l").share(symbol="work") > 0.8
    assert lab.query("SELECT sum(samples) FROM totals") == lab.query(
        "SELECT sum(samples) FROM counts"
    )


def test_operf_on_a_pid_ends_with_the_process(lab):
    program = lab.start(lab.build("work", "named.c"), "600")
    lab.record("--pid", program.pid)
    assert set(lab.report("--group-by=process").by("pid")) == {program.pid}


def test_daemon_ends_when_operf_is_killed(lab):
    operf = lab.start("operf", "--pid", lab.start(lab.build("work", "named.c"), "100000").pid)
    wait_until(lambda: (lab.session / "control.sock").exists())
    operf.kill()
    wait_until(lambda: not (lab.session / "control.sock").exists())


@needs_root
def test_own_command_needs_no_root(lab):
    if sysctl("perf_event_paranoid") != 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2")
    lab.give_to(ALICE)
    plain = {"user": ALICE, "env": {"OPSAMPLE_SESSION_DIR": None}}
    assert "user space only" in lab.run("operf", lab.build("work", "named.c"), **plain).stderr
    report = lab.report("-l", **plain)
    assert report.share(symbol="work") > 0.9
    assert "oprofile_data/current.db" in report.stderr
