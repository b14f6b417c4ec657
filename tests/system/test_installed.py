"""What an installed program is expected to do: install, complete, show progress, end quietly."""

import os
import pty
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest
from support import SOURCE, need

BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"


def test_installed_programs_do_the_main_job_and_uninstall_leaves_nothing(lab):
    root = lab.folder / "root"
    make = ["make", "-C", os.environ["OPSAMPLE_BUILD"], f"DESTDIR={root}"]
    lab.run(*make, "install")
    (operf,) = root.glob("**/bin/operf")
    lab.run(SOURCE / "tests/try-installed", operf.parent)
    for program in operf.parent.iterdir():
        assert (operf.parents[1] / "share/man/man1" / f"{program.name}.1").exists()
        assert (operf.parents[1] / "share/bash-completion/completions" / program.name).exists()
    lab.run(*make, "uninstall")
    assert [path for path in root.rglob("*") if not path.is_dir()] == []


def completions(lab, line):
    need(BASH_COMPLETION)
    words = re.findall(r"[=:]|[^=: ]+", line) + ([""] if line.endswith(" ") else [])
    script = f"""source {BASH_COMPLETION}; source {SOURCE}/completion/opctl; compopt() {{ :; }}
        COMP_LINE=$0 COMP_POINT=${{#0}} COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _opsample "$1"; printf '%s\\n' "${{COMPREPLY[@]}}" """
    return set(lab.run("bash", "-c", script, line, *words).stdout.splitlines())


@pytest.mark.parametrize(
    "line, expected",
    [
        ("opctl --sta", {"--start", "--start-daemon", "--status", "--stack-size="}),
        ("opcontrol --event=page-f", {"page-faults"}),
        ("operf -g -e cpu-clock,major", {"cpu-clock,major-faults"}),
        ("ophelp task-c", {"task-clock"}),
        ("opreport --format f", {"flamegraph", "folded"}),
        ("opreport -l session:be", {"before", r"be\ \$\(touch\ made\)"}),
        ("opannotate -s --diff before aft", {"after"}),
        ("opreport --session-dir=other session:", {"elsewhere"}),
        ("operf --frequency=99 -e cpu-clock oparch", {"oparchive"}),
    ],
)
def test_bash_completes_options_events_and_sessions(lab, line, expected):
    for name in ("session/before", "session/be $(touch made)", "session/after", "other/elsewhere"):
        (lab.folder / name).parent.mkdir(exist_ok=True)
        (lab.folder / f"{name}.db").touch()
    assert completions(lab, line) == expected
    assert not (lab.folder / "made").exists()


def on_a_terminal(lab, *command):
    """Starts the command in the foreground of a terminal of its own, and returns that."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    lab.start("setsid", "--ctty", "--wait", *command, env={"TERM": "xterm"}, **streams)
    os.close(theirs)
    return os.fdopen(ours, "rb", buffering=0)


def test_slow_report_shows_progress_only_on_a_terminal_and_takes_it_back(lab):
    lab.record(lab.build("work", "named.c"), 100)
    with closing(sqlite3.connect(lab.database, isolation_level=None)) as obstacle:
        obstacle.executescript("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE")
        piped = lab.start(
            "opreport", "--format=csv", "-o", "rows", stderr=subprocess.PIPE, env={"TERM": "xterm"}
        )
        terminal = on_a_terminal(lab, "opreport", "--format=csv")
        shown = terminal.read(200)
        time.sleep(0.2)
    with terminal, suppress(OSError):
        while part := terminal.read(4096):
            shown += part
    assert re.match(
        rb"\r[^\n]*opreport: reading the samples \([1-9] s\)[^\n]*\r\x1b\[Kevent,", shown
    )
    assert piped.communicate()[1] == ""


@pytest.mark.parametrize("is_ignored", [False, True])
@pytest.mark.parametrize(
    "command", ["opreport -d", "opannotate -s ./work -x", "opctl --sessions", "ophelp"]
)
def test_closed_pipe_ends_a_program_quietly(lab, command, is_ignored):
    lab.record(lab.build("work", "named.c"), 50)
    reader, writer = os.pipe()
    os.close(reader)
    program = lab.start(
        *command.split(), stdout=writer, stderr=subprocess.PIPE, restore_signals=not is_ignored
    )
    os.close(writer)
    assert not re.search("error|pipe", program.communicate()[1])
    assert program.returncode == (128 + signal.SIGPIPE if is_ignored else -signal.SIGPIPE)
