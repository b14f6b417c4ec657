"""Command lines: they tell processes apart, are never guessed, and leave only on request."""

import released
from support import SOURCE, assert_share, needs_root


def test_runs_of_one_program_are_told_apart(lab):
    lab.build("work", "named.c")
    shell = lab.record("sh", "-c", "echo $$; ./work 300 a.cpp; ./work 100 'b c.cpp'").stdout
    commands = lab.report("--group-by=command", "work").by("command")
    first, second = commands["./work 300 a.cpp"], commands["./work 100 b c.cpp"]
    assert_share(first, first + second, 0.75)
    assert "./work 300 a.cpp" in lab.run("opreport", "--group-by=command").stdout
    parents = lab.query("SELECT DISTINCT parent_pid FROM processes WHERE command LIKE '%a.cpp'")
    assert parents == [(int(shell.split()[0]),)]


def test_process_of_a_few_milliseconds_has_its_own_or_none(lab):
    lab.build("work", "named.c")
    script = "for i in $(seq 100); do ./work 4 $i & echo $! $i; wait; done"
    told = dict(map(str.split, lab.record("sh", "-c", script).stdout.split("\n")[:100]))
    rows = lab.query("SELECT pid, command FROM processes WHERE name = 'work'")
    assert all(command in (None, f"./work 4 {told[str(pid)]}") for pid, command in rows)
    assert sum(command is not None for _, command in rows) > 50


def test_each_program_of_a_process_keeps_its_own(lab):
    lab.build("work", "named.c")
    loop = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; exec ./work 100"
    lab.record("sh", "-c", loop)
    report = lab.report("--group-by=command,application")
    assert set(report.by("command", application="work")) == {"./work 100"}
    assert report.samples(command=f"sh -c {loop}") > 10


@needs_root
def test_process_that_was_running_before_has_one_too(lab):
    work = lab.start(lab.build("work", "named.c"), 600_000, "earlier")
    lab.record("--system-wide", "--duration=300ms")
    assert lab.report("--group-by=command").samples(command=" ".join(work.args)) > 50


def test_long_one_is_cut_and_odd_text_stays_text(lab):
    lab.record(lab.build("work", "named.c"), 100, "\x1b[2J=1+1", "é" * 5000)
    (command,) = filter(None, lab.report("--group-by=command").by("command"))
    assert command.endswith("éé...") and 4090 < len(command.encode()) <= 4099
    assert "\x1b" not in lab.run("opreport", "--group-by=command").stdout


def test_they_can_be_turned_off(lab):
    lab.record("--command-lines=no", lab.build("work", "named.c"), 100, "hunter2")
    assert set(lab.report("--group-by=command").by("command")) == {None}
    assert b"hunter2" not in lab.database.read_bytes()


def test_archive_and_page_have_them_only_on_request(lab):
    # The recorded command itself is the session's title, and is shown anyway.
    (lab.folder / "script").write_text("./work 100 hunter2")
    lab.build("work", "named.c")
    lab.record("sh", "script")
    lab.run("oparchive", "-o", "plain")
    lab.run("oparchive", "-o", "full", "--command-lines")
    assert b"hunter2" not in (lab.folder / "plain/current.db").read_bytes()
    assert "./work 100 hunter2" in lab.report("--group-by=command", "archive:full").by("command")
    assert "hunter2" not in lab.run("opreport", "--format=html").stdout


def test_session_of_the_first_format_has_none(lab):
    released.unpack(SOURCE / "tests/fixtures/format-1", "import", lab.folder)
    assert set(lab.report("--group-by=command", "--session-dir=import").by("command")) == {None}
