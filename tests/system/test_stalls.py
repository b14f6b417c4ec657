"""A file system that hangs or fails holds up nothing else, and every passing fault heals."""

import hashlib
import json
import os
import resource
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import fuse
import pytest
from stacks import CHAIN_FLAGS
from support import need, needs_root, needs_x86, wait_until

pytestmark = needs_root
START = ("opctl", "--start", "-e", "cpu-clock", "--callgraph")


def status(lab):
    return json.loads(lab.run("opctl", "--status", "--format=json").stdout)


def dumped(lab, *options):
    assert lab.start("opctl", "--dump").wait(20) == 0
    return lab.report("-l", *options)


def start_from(lab, path):
    # Through a shell: this process serves the file, and so must not wait for its exec.
    process = lab.start("sh", "-c", f"exec {path} 600000")
    wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == f"{path.name}\n")
    return process


def threads_of(pid):
    return {int(name) for name in os.listdir(f"/proc/{pid}/task")}


@contextmanager
def overlay_of(lab, lower):
    merged, empty = lab.folder / "merged", lab.folder / "empty"
    merged.mkdir()
    empty.mkdir()
    options = f"lowerdir={lower}:{empty}"
    if lab.run("mount", "-t", "overlay", "-o", options, "none", merged, status=None).returncode:
        pytest.skip("needs to mount an overlay on FUSE")
    try:
        yield merged
    finally:
        lab.run("umount", "-cl", merged)


def assert_outlasts_a_hang(lab, server, program, hangs_on):
    second = lab.build("second", "named.c", "-DNAME=second")
    lab.run(*START)
    daemon = lab.daemon_pid()
    server.holds = lambda opcode, thread: opcode in hangs_on and thread in threads_of(daemon)
    first = start_from(lab, program)
    lab.run(second, 1500)

    during = dumped(lab)
    assert during.event["lost"] == 0
    assert during.samples(symbol="second") > 0.9 * 1500
    rows = during.where(image="program")
    assert rows and all("file system was not answering" in row["reason"] for row in rows)
    assert status(lab)["daemon"]["unanswered_files"] > 0

    server.holds = lambda opcode, thread: False
    wait_until(lambda: dumped(lab).samples(image="program", symbol="work") > 100)
    first.kill()
    assert status(lab)["daemon"]["unanswered_files"] == 0


@pytest.mark.parametrize("hangs_on", [range(100), [fuse.OPEN]], ids=["everything", "opening"])
def test_hung_mount_costs_only_the_names_of_its_own_code_and_only_for_that_time(lab, hangs_on):
    folder = lab.folder / "mount"
    with fuse.mounted(folder, 0, lab.build("plain", "named.c").read_bytes()) as server:
        assert_outlasts_a_hang(lab, server, folder / "program", hangs_on)


def test_hung_mount_under_an_overlay_is_no_worse(lab):
    folder = lab.folder / "mount"
    with fuse.mounted(folder, 0, lab.build("plain", "named.c").read_bytes()) as server:
        with overlay_of(lab, folder) as merged:
            assert_outlasts_a_hang(lab, server, merged / "program", range(100))


def test_daemon_starts_and_ends_beside_a_hung_mount(lab):
    folder = lab.folder / "mount"
    with fuse.mounted(folder, 0, lab.build("plain", "named.c").read_bytes()) as server:
        running = start_from(lab, folder / "program")
        server.holds = lambda opcode, thread: thread != running.pid
        for _ in range(2):
            assert lab.start(*START).wait(20) == 0
            time.sleep(0.3)
            assert lab.start("opctl", "--shutdown").wait(20) == 0
        assert lab.report("-l").samples(image="program", symbol=None) > 100


def test_read_error_gives_no_hash_of_a_part_and_the_copy_is_made_later(lab):
    contents = lab.build("plain", "named.c").read_bytes() + bytes(4 << 20)
    hashes = "SELECT content_hash FROM images WHERE path LIKE '%/program'"
    folder = lab.folder / "mount"
    with fuse.mounted(folder, 0, contents) as server:
        server.bad_from = 2 << 20
        lab.run(*START)
        start_from(lab, folder / "program")
        wait_until(lambda: dumped(lab).samples(image="program") > 100)
        assert lab.query(hashes) == [("",)]
        server.bad_from = len(contents)
        whole = hashlib.sha256(contents).hexdigest()
        wait_until(lambda: dumped(lab) and lab.query(hashes) == [(whole,)])


def endings_since(lab, began_ns, program):
    return dict(
        lab.query(
            f"""WITH RECURSIVE roots (id, ending) AS (
                  SELECT id, ending FROM stacks WHERE ending IS NOT NULL
                  UNION ALL
                  SELECT s.id, roots.ending FROM stacks s JOIN roots ON s.parent_id = roots.id)
                SELECT ending, sum(samples) FROM samples JOIN roots ON roots.id = stack_id
                WHERE process = '{program}' AND started_ns >= {began_ns} GROUP BY 1"""
        )
    )


def test_stacks_are_whole_again_after_a_time_without_descriptors(lab):
    need("taskset")
    lab.run(*START, "--image=late")
    daemon = lab.daemon_pid()
    program = lab.build("late", "named.c", flags=CHAIN_FLAGS)
    usual = resource.prlimit(daemon, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon, resource.RLIMIT_NOFILE, (3, usual[1]))
    lab.start(program, 600_000)
    time.sleep(1.5)
    resource.prlimit(daemon, resource.RLIMIT_NOFILE, usual)
    wait_until(lambda: dumped(lab).samples(symbol="work") > 0)

    healed = time.time_ns()
    time.sleep(1)
    dumped(lab)
    later = endings_since(lab, healed, "late")
    assert later["whole"] > 0.95 * sum(later.values())
    assert "no_unwind_info" not in endings_since(lab, 0, "late")


def test_burst_of_programs_under_a_low_descriptor_limit_is_named(lab):
    need("prlimit")
    program = lab.build("model", "named.c", flags=CHAIN_FLAGS)
    for number in range(300):
        shutil.copy(program, lab.folder / f"burst{number}")
    limit = 120 + 4 * os.cpu_count()
    lab.run("prlimit", f"--nofile={limit}", *START)
    lab.run("sh", "-c", "for program in ./burst*; do $program 4; done")
    rows = [row for row in dumped(lab).rows if "/burst" in row["image"]]
    assert len({row["image"] for row in rows}) > 280
    assert [row for row in rows if "open files" in row.get("reason", "")] == []
    assert sum(row["samples"] for row in rows if row["symbol"] == "work") > 600


@needs_x86
def test_growing_perf_maps_are_not_read_again_and_again(lab):
    program = lab.build("growing", "growing_map.c")
    lab.run("opctl", "--start", "-e", "cpu-clock", "--image=growing")
    daemon = lab.daemon_pid()
    maps = [Path(f"/tmp/perf-{lab.start(program).pid}.map") for _ in range(4)]

    def bytes_read():
        return int(Path(f"/proc/{daemon}/io").read_text().split()[1])

    def generated():
        return sum(name.startswith("generated_") for name in dumped(lab).by("symbol") if name)

    try:
        wait_until(lambda: all(file.exists() and file.stat().st_size > 7e6 for file in maps))
        time.sleep(0.5)
        named, before = generated(), bytes_read()
        wait_until(lambda: generated() > named + 20)
        assert bytes_read() - before < 7e6
    finally:
        for file in maps:
            file.unlink()
