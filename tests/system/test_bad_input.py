"""Each mistake gets one message with its cure, and a status that is not zero."""

import os
import shutil
import sqlite3

import pytest
from support import ALICE, needs_root, sysctl


@pytest.mark.parametrize(
    "command, status, words",
    [
        ("opctl --start --event=cpu-clok", 2, "did you mean cpu-clock?"),
        ("operf -e nonsense true", 2, "--list-events"),
        ("operf -e page-faults:0 true", 2, "whole number from 1"),
        ("opctl --dump", 1, "opctl --start"),
        ("opctl --start --stop", 2, "one at a time"),
        ("opctl --dump -F 10", 2, "settings go alone"),
        ("opctl --setup", 2, "nothing to do"),
        ("opctl --save=a/b", 2, "cannot name a session"),
        ("opctl --save=current", 2, "another name"),
        ("opctl --frequency=fast", 2, "whole number"),
        ("opctl --vmlinux=/nowhere", 1, "--vmlinux=auto"),
        ("operf --cpu=4095 true", 1, "is not online"),
        ("operf", 2, "say what to profile"),
        ("operf --duration=soon true", 2, "such as 10s"),
        ("opreport", 1, "operf COMMAND"),
        ("opreport --symbol", 2, "did you mean --symbols?"),
        ("opreport sesion:old", 2, "did you mean session:"),
        ("ocount -e task-clock:u true", 2, "leave out its modifier"),
        ("opreport -t", 2, "needs a value"),
        ("opreport --sort=size", 2, "sample, image"),
        ("opreport -X", 2, "--format=json"),
        ("opannotate", 2, "--source"),
    ],
)
def test_wrong_command_is_refused_with_the_cure(lab, command, status, words):
    assert words in lab.refusal(*command.split(), status=status)


@needs_root
def test_no_permission_names_the_smallest_change(lab):
    if sysctl("perf_event_paranoid") < 1:
        pytest.skip("needs kernel.perf_event_paranoid at 1 or more")
    lab.give_to(ALICE)
    assert "perf_event_paranoid=0" in lab.refusal("opctl", "--start", user=ALICE)
    assert "sudo" in lab.refusal("operf", "--pid", os.getpid(), user=ALICE)


def test_event_asked_for_by_name_is_never_swapped(lab):
    if lab.run("ophelp", "--get-default-event").stdout == "cycles\n":
        pytest.skip("needs a machine without hardware counters")
    assert "--event=cpu-clock" in lab.refusal("operf", "-e", "cycles", "true")
    assert lab.run("operf", "true").stderr.count("cpu-clock timer") == 1


@needs_root
def test_second_daemon_on_one_session_is_refused(lab):
    lab.run("opctl", "--start")
    for command in (["opctl", "--start"], ["opctl", "--start-daemon"], ["operf", "touch", "ran"]):
        assert "opctl --shutdown" in lab.refusal(*command)
    assert not (lab.folder / "ran").exists()
    assert lab.run("opctl", "--status").stdout.startswith("Daemon running")


def test_empty_session_and_image_without_samples(lab):
    lab.record(lab.build("work", "named.c"), "100")
    unused = lab.build("unused", "ratio.c")
    for tool in (["opreport", "-l"], ["opannotate", "-s"]):
        assert "has no samples" in lab.refusal(*tool, unused)
        assert "did you mean work" in lab.refusal(*tool, "worc")
    assert "one of current" in lab.refusal("opreport", "session:other")
    lab.run("opctl", "--reset")
    assert "has no samples" in lab.refusal("opreport")
    assert not list((lab.session / "images").iterdir())


@pytest.mark.parametrize("kind", ["text", "other database", "newer", "cut short", "fifo"])
def test_file_that_is_no_session_is_refused_and_left_alone(lab, kind):
    lab.record(lab.build("work", "named.c"), "50")
    lab.run("opctl", "--save=good")
    for file in lab.session.glob("current.db*"):
        file.unlink()
    if kind in ("newer", "cut short"):
        shutil.copy(lab.session / "good.db", lab.database)
    if kind in ("newer", "other database"):
        connection = sqlite3.connect(lab.database)
        connection.executescript("PRAGMA user_version = 99; CREATE TABLE t (x)")
        connection.close()
    elif kind == "text":
        lab.database.write_text("not a database\n" * 100)
    elif kind == "fifo":
        os.mkfifo(lab.database)
    else:
        os.truncate(lab.database, 9000)
    words = {"newer": "upgrade opsample", "cut short": "is damaged", "fifo": "not a regular file"}
    before = None if kind == "fifo" else lab.database.read_bytes()
    for command in (["opreport"], ["opannotate", "-s"], ["operf", "true"], ["opctl", "--reset"]):
        assert words.get(kind, "is not an opsample session") in lab.refusal(*command)
    assert kind == "fifo" or lab.database.read_bytes() == before


def test_changed_image_never_gets_the_new_files_names(lab):
    lab.record(lab.build("work", "named.c", "-DNAME=old_name"), "100")
    lab.build("work", "named.c", "-DNAME=new_name")
    assert lab.report("-l", "./work").top("symbol") == "old_name"
    shutil.rmtree(lab.session / "images")
    report = lab.report("-l", "./work")
    assert [row["symbol"] for row in report.where(image="work")] == [None]
    assert "has changed" in report.stderr


def test_missing_debug_info_and_missing_source_are_told_apart(lab):
    lab.record(lab.build("bare", "named.c", flags=["-O2"]), "100")
    assert "build it with -g" in lab.refusal("opannotate", "-s", "-x", "./bare")
    lab.record(lab.build("churn", "malloc_loop.c", flags=["-O2"]))
    assert "build it with -g" in lab.run("opannotate", "-s", "./churn", status=1).stderr
    lab.record(lab.build("moved", "named.c", f"-ffile-prefix-map={os.sep}=/nowhere/"), "100")
    assert "--search-dirs" in lab.refusal("opannotate", "-s", "-x", "./moved")


def test_broken_settings_file_names_its_line(lab):
    lab.run("opctl", "-F", "100")
    (lab.session / "settings.conf").write_text("frequency = 100\n\nevent = cpu-clok\n")
    assert "settings.conf, line 3: unknown event" in lab.refusal("opctl", "--start")


def test_a_report_never_overwrites_a_session_that_it_reads(lab):
    program = lab.build("ratio", "ratio.c")
    for _ in range(2):
        lab.record(program, 2)
    total = lab.report().total
    (lab.folder / "link").symlink_to(lab.database)
    for options in (
        ["-o", lab.database],
        ["-o", "link", "--format=json"],
        ["-o", lab.database, "--sql", "SELECT 1"],
        ["-o", lab.database.with_name("previous.db"), "--diff"],
    ):
        assert "the session itself" in lab.refusal("opreport", *options, status=2)
    assert lab.report().total == total and lab.report("session:previous").total > 0
