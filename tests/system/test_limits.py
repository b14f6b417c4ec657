"""--max-size and --keep."""

import datetime
import re
import time
from pathlib import Path

from stacks import CHAIN_FLAGS, folded
from support import needs_root, read_each

pytestmark = needs_root
LIMIT = 16 << 20


def size_of(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return sum(read_each(files, lambda file: file.stat().st_size).values())


def taken(lab):
    """The samples that the daemon has counted."""
    counts = re.search(r"reset: (\d+) \(and (\d+)", lab.run("opctl", "--status").stdout)
    return int(counts[1]) + int(counts[2])


def assert_sound(lab):
    assert lab.query("PRAGMA integrity_check") == [("ok",)]
    assert lab.query("PRAGMA foreign_key_check") == []
    by_process = (
        "SELECT event_id, process_id, frame_id, sum(samples), sum(weight) FROM {} GROUP BY 1, 2, 3"
    )
    assert lab.query(by_process.format("flat_counts")) == lab.query(
        by_process.format("counts JOIN threads ON id = thread_id")
    )


def test_old_detail_is_merged_to_fit_and_no_total_changes(lab):
    wander = lab.build("wander", "wander.c", flags=CHAIN_FLAGS)
    # Only these two, so that what else runs on the machine does not set the pace.
    lab.run("opctl", "--start", "-e", "cpu-clock", "-c", "--max-size=16M", "--image=work,wander")
    lab.run(lab.build("work", "named.c"), 300)
    lab.run("opctl", "--dump")
    early = lab.report("-l").samples(symbol="work")
    deadline = time.monotonic() + 240
    while not lab.query("SELECT 1 FROM slices WHERE detail = 4"):
        lab.run(wander, 500)
        assert size_of(lab.session) <= LIMIT and time.monotonic() < deadline
    for _ in range(6):  # the stacks that were given up are removed meanwhile
        # By the clock: a busy machine can leave any time between this run and the recording's end.
        last_run = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lab.run(wander, 500)
        assert size_of(lab.session) <= LIMIT
    lab.run("opctl", "--stop")

    report = lab.report("-l", "--idle")
    assert report.total + report.event["filtered"] == taken(lab)
    assert report.samples(symbol="work") == early > 200
    assert_sound(lab)
    assert lab.report("--group-by=thread,symbol").by("thread", symbol="work") == {"[exited]": early}
    assert "exited threads are one" in lab.report("--group-by=thread").stderr
    assert "exited threads are one" in lab.report("--process=work").stderr
    assert "callers were given up for --max-size" in lab.report("--tree").stderr
    assert {path for path in folded(lab, "./work") if path[-1] == "work"} == {
        ("[truncated]", "work")
    }
    recent = folded(lab, "./wander", f"--since={last_run}")
    assert max(recent, key=recent.get)[0] == "_start"


def test_samples_older_than_keep_are_dropped_and_counted(lab):
    lab.run("opctl", "--start", "-e", "cpu-clock", "--keep=2s")
    lab.run(lab.build("early", "named.c", "-DNAME=early"), 300)
    lab.run(lab.build("late", "named.c", "-DNAME=late"), 5000)
    lab.run("opctl", "--stop")
    report = lab.report("-l", "--idle")
    assert "early" not in report.by("symbol") and report.samples(symbol="late") > 0
    assert report.total + report.event["lost"] == taken(lab)
    assert "were dropped for --keep" in report.stderr
    assert_sound(lab)
    lab.run("opctl", "--shutdown")
    lab.record("--append", lab.folder / "early", 100)
    assert lab.report("-l").samples(symbol="early") > 50
    lab.run("opreport", "--timeline")


def test_copies_are_limited_but_for_those_of_saved_sessions(lab):
    def padded(number):
        program = lab.build(f"work{number}", "named.c", f"-DNAME=work{number}")
        with open(program, "ab") as file:
            file.write(bytes(3 << 20))
        return program

    lab.record(saved := padded(0), 100)
    lab.run("opctl", "--save=kept")
    saved.unlink()
    before = size_of(lab.session / "images")
    lab.record("--max-size=16M", "sh", "-c", ";".join(f"{padded(n)} 100" for n in range(1, 7)))
    assert size_of(lab.session / "images") - before <= LIMIT / 2
    assert lab.report("-l", "session:kept").top("symbol") == "work0"
    assert {f"work{n}" for n in range(1, 7)} <= set(lab.report("-l").by("symbol"))


def test_each_content_is_copied_once_among_many_files_of_equal_sizes(lab):
    original = lab.build("work", "named.c").read_bytes()
    contents = [original + bytes([n % 2]) * (n // 2 + 1) for n in range(140)]
    for number, content in enumerate(contents):
        (lab.folder / f"job{number}").write_bytes(content)
        (lab.folder / f"job{number}").chmod(0o755)

    def record_and_list_copies():
        lab.record("sh", "-c", "for job in ./job*; do $job 4; done")
        hashes = lab.query("SELECT content_hash FROM images WHERE path GLOB '*/job*'")
        return {name: (lab.session / "images" / name).stat().st_ino for (name,) in hashes if name}

    first, second = record_and_list_copies(), record_and_list_copies()
    both = first.keys() & second.keys()
    assert len(both) > 100 and all(first[name] == second[name] for name in both)
    assert {(lab.session / "images" / name).read_bytes() for name in both} <= set(contents)


def test_limits_that_would_erase_by_mistake_are_refused(lab):
    assert "at least 16M" in lab.refusal("opctl", "--max-size=500", status=2)
    assert "with its unit" in lab.refusal("opctl", "--keep=7", status=2)
    assert lab.run("opctl", "--keep=1.5").stderr.count("for only 1.5 s") == 1
    assert "for only 6 min" in lab.run("opctl", "--keep=6M").stderr
    assert "for only" not in lab.run("opctl", "--keep=7d", "--max-size=none").stderr
    assert "Size limit: none\nSamples kept for: 168" in lab.run("opctl", "--status").stdout
