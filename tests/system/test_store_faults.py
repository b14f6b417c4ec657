"""What may happen to a session while it is moved, migrated or left on a bad disk."""

import json
import os
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing, suppress
from subprocess import PIPE

import pytest
import released
from stacks import CHAIN_FLAGS
from support import SOURCE, need, needs_root, wait_until

FORMAT_1 = SOURCE / "tests/fixtures/format-1"


def layout_of(database):
    with closing(sqlite3.connect(database)) as store:
        things = store.execute("SELECT type, name FROM sqlite_master ORDER BY name").fetchall()
        columns = 'SELECT name, type, "notnull", pk FROM pragma_table_info(?)'
        return {thing: store.execute(columns, thing[1:]).fetchall() for thing in things}


def test_migrated_session_has_the_tables_of_a_new_one(lab):
    released.unpack(FORMAT_1, "waits", lab.folder)
    lab.record("--append", "-d", "waits", "true")
    lab.record("true")
    assert layout_of(lab.folder / "waits/current.db") == layout_of(lab.database)
    assert lab.query("PRAGMA user_version", lab.folder / "waits/current.db") == [(2,)]


@pytest.mark.parametrize("fault", [{}, {"THEN_DIE": "1"}], ids=["full disk", "kill -9"])
def test_samples_are_in_exactly_one_session_whichever_write_of_migrating_and_moving_fails(
    lab, fault
):
    shim = lab.build("shim.so", "fail_writes.c", "-shared", "-fPIC")
    folder = lab.folder / "import"

    def totals():
        asked = (
            lab.run("opreport", "--format=json", "--session-dir=import", name, status=None)
            for name in ("session:current", "session:kept")
        )
        return [json.loads(r.stdout)["events"][0]["samples"] if r.stdout else 0 for r in asked]

    released.unpack(FORMAT_1, "import", lab.folder)
    samples, _ = totals()
    seen = set()
    for writes in range(0, 1000, 3):
        shutil.rmtree(folder)
        released.unpack(FORMAT_1, "import", lab.folder)
        broken = {"LD_PRELOAD": str(shim), "WRITES_LEFT": str(writes)} | fault
        saving = lab.run("opctl", "--session-dir=import", "--save=kept", env=broken, status=None)
        now = totals()
        assert sorted(now) == [0, samples], writes
        assert lab.query("PRAGMA integrity_check", folder / "current.db") == [("ok",)]
        seen.add((lab.query("PRAGMA user_version", folder / "current.db")[0][0], now[1] > 0))
        if saving.returncode == 0:
            break
        if now[1] > 0:  # the next writer finishes the move
            lab.record("--append", "-d", "import", lab.build("work", "named.c"), 20)
            assert lab.report("-l", "--session-dir=import").samples(symbol="heavy") == 0
    assert seen == {(1, False), (2, False), (2, True)}


@needs_root
def test_status_keeps_its_counts_and_tells_when_saving_fails_on_a_full_disk(lab):
    lab.session.mkdir()
    options = "size=32M,mode=700"
    if lab.run("mount", "-t", "tmpfs", "-o", options, "none", lab.session, status=None).returncode:
        pytest.skip("needs to mount a tmpfs")
    try:
        lab.run("opctl", "--start", "-e", "cpu-clock")
        lab.run(lab.build("work", "named.c"), 500)
        lab.run("opctl", "--stop")
        before = json.loads(lab.run("opctl", "--status", "--format=json").stdout)
        with suppress(OSError):
            (lab.session / "filler").write_bytes(bytes(32 << 20))
        assert "full" in lab.refusal("opctl", "--save=kept")
        after = json.loads(lab.run("opctl", "--status", "--format=json").stdout)
        assert after["samples"] == before["samples"] > 400
        assert before["store_error"] is None and "full" in after["store_error"]
        assert "The store can't be written" in lab.run("opctl", "--status").stdout

        (lab.session / "filler").unlink()
        lab.run("opctl", "--save=kept")
        assert lab.report("session:kept").total == before["samples"]
        assert json.loads(lab.run("opctl", "--status", "--format=json").stdout)["samples"] == 0
    finally:
        lab.run("umount", "-l", lab.session)


def test_copy_with_a_flipped_bit_is_refused(lab):
    program = lab.build("work", "named.c", "-DNAME=intact")
    lab.record(program, 200)
    ((name,),) = lab.query("SELECT content_hash FROM images WHERE path LIKE '%/work'")
    copy = lab.session / "images" / name
    copy.write_bytes(copy.read_bytes().replace(b"intact\0", b"intacu\0"))
    assert lab.report("-l").samples(symbol="intact") > 100
    program.unlink()
    rows = lab.report("-l").where(image="work")
    assert rows and all("no intact copy" in row["reason"] for row in rows)


def test_appended_event_of_another_scope_is_another_event(lab):
    program = lab.build("work", "named.c")
    lab.run("operf", "-e", "cpu-clock:u", program, 200)
    in_kernel = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000")
    if lab.run("operf", "--append", "-e", "cpu-clock:k", *in_kernel, status=None).returncode:
        pytest.skip("needs permission to sample the kernel")
    report = lab.report()
    assert [event["name"] for event in report.events] == ["cpu-clock:u", "cpu-clock:k"]
    assert report.samples(event="cpu-clock:u", image="vmlinux") == 0
    by_view = dict(lab.query("SELECT event, sum(samples) FROM by_image GROUP BY 1"))
    assert by_view == {event["name"]: event["samples"] for event in report.events}


@needs_root
def test_size_limit_holds_though_the_daemon_is_restarted_again_and_again(lab):
    wander = lab.start(lab.build("wander", "wander.c", flags=CHAIN_FLAGS), 600_000)
    sizes = []
    deadline = time.monotonic() + 120
    while not sizes or lab.query("SELECT max(detail) FROM slices") < [(4,)]:
        assert time.monotonic() < deadline
        settings = ("-F", 4000, "--callgraph", "--max-size=16M", f"--pid={wander.pid}")
        lab.run("opctl", "--start", "-e", "cpu-clock", *settings)
        time.sleep(0.5)
        lab.run("opctl", "--shutdown")
        sizes.append(lab.database.stat().st_size)
        assert sizes[-1] <= 8 << 20, sizes


def test_status_has_the_size_of_the_whole_folder_beside_its_limit(lab):
    lab.record(lab.build("work", "named.c"), 50)
    (lab.session / "images" / ("0" * 64)).write_bytes(b"x" * (30 << 20))
    status = json.loads(lab.run("opctl", "--status", "--format=json").stdout)
    files = [file for file in lab.session.rglob("*") if file.is_file()]
    assert status["folder_bytes"] == pytest.approx(sum(f.stat().st_size for f in files), rel=0.02)
    assert (status["state"], status["daemon"], status["max_size_bytes"]) == (
        "stopped",
        None,
        1 << 30,
    )
    assert re.search(r"Folder size: 3\d.* MiB, limit 1", lab.run("opctl", "--status").stdout)


def test_every_descriptor_limit_that_is_too_low_is_named(lab):
    need("prlimit")
    refusals = 0
    for limit in range(7, 40 + 4 * os.cpu_count()):
        result = lab.run(
            "prlimit", f"--nofile={limit}", "operf", "-e", "cpu-clock", "true", status=None
        )
        if result.returncode == 0:
            break
        refusals += 1
        assert "ulimit" in result.stderr and "another folder" not in result.stderr, limit
    assert result.returncode == 0 and refusals > 5


def test_ageing_finds_the_losses_of_a_slice_by_an_index(lab):
    lab.record("true")
    plan = lab.query("EXPLAIN QUERY PLAN SELECT * FROM losses WHERE slice_id BETWEEN 1 AND 2")
    assert "USING INDEX" in plan[0][-1]


def test_full_ring_is_not_blamed_again_on_short_processes(lab):
    program = lab.build("work", "named.c")
    settings = ("--per-task", "--ring-size=16K", "-F", 10_000, "-e", "cpu-clock")
    recording = lab.start("operf", *settings, program, 2000, stderr=PIPE)
    wait_until(lambda: "Profiler started" in recording.stderr.readline())
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    time.sleep(1)
    os.kill(daemon, signal.SIGCONT)
    assert "could not be sampled" not in recording.communicate()[1]
    assert lab.query("SELECT cause FROM lost WHERE cause != 'throttled'") == [("ring_full",)]
