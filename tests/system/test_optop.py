"""The live view, in a real terminal."""

import os
import re
import signal
import subprocess
import time

import pytest
from stacks import CHAIN_FLAGS
from support import need, needs_root


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, lab):
        self.lab = lab
        self.temporary = lab.folder / "tmp"
        self.temporary.mkdir()
        lab.env |= {"TMPDIR": str(self.temporary), "LANG": "C.UTF-8"}
        self.tmux("new-session", "-d", "-x", 100, "-y", 24, "sh")

    def tmux(self, *words):
        socket = self.lab.folder / "tmux"
        return self.lab.run("tmux", "-f", "/dev/null", "-S", socket, *words).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def expect(self, pattern, absent=None):
        deadline = time.monotonic() + 30
        while True:
            screen = self.tmux("capture-pane", "-p")
            if re.search(pattern, screen, re.M) and not (absent and re.search(absent, screen)):
                return screen
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)

    def child(self):
        shell = self.tmux("display", "-p", "#{pane_pid}").strip()
        return int(self.lab.run("pgrep", "-P", shell).stdout)


@pytest.fixture
def terminal(lab):
    need("tmux", "pgrep")
    terminal = Terminal(lab)
    yield terminal
    terminal.tmux("kill-server")


def endless(lab):
    return f"{lab.build('changing', 'changing.c', flags=CHAIN_FLAGS)} 10 30 100000"


def test_keys_lead_from_functions_to_callers_source_and_threads(lab, terminal):
    terminal.press(f"optop -e cpu-clock -i 200ms {endless(lab)}", "Enter")
    terminal.expect(r"function\n +\d+\.\d\d% +[\d.]+ s +changing +delay$")
    terminal.press("Space")
    paused = terminal.expect(r"^\[paused\] Functions")
    time.sleep(0.6)
    assert terminal.expect("") == paused

    terminal.press("Enter")
    callers = terminal.expect(r"Callers of delay(.|\n)*function_2\n.*function_1$")
    assert 60 < float(re.search(r"([\d.]+)% .*function_2", callers)[1]) < 90
    terminal.press("Enter")
    terminal.expect(r"Callers of function_2(.|\n)*Called from:\n.* main\nCalls:\n.* delay$")
    terminal.press("f", "s")
    terminal.expect(r"Source of delay(.|\n)*^ *\d\d+\.\d\d% .* 7 +BURN\(ms\)")
    terminal.press("Left", "Enter", "s")
    terminal.expect(r"Source of function_2(.|\n)*\d\d\.\d\d% +15 +delay\(ms\)")
    terminal.press("Left")
    terminal.press("Left", "/", "MAIN_", "Enter")
    terminal.expect(r"\[filter: MAIN_\]", absent=r"\bdelay\b")
    terminal.press("Left", "u")
    terminal.expect(r"\[user space hidden\]", absent=r"\bdelay\b")
    terminal.press("k", "i")
    terminal.expect(r"\[kernel hidden\] Images(.|\n)*/changing$", absent="vmlinux")
    terminal.press("t")
    terminal.expect(r"Threads\n.*\n100\.00% .* \d+ changing")
    terminal.press("p", "Enter")
    terminal.expect(r"Functions in \d+ changing(.|\n)*delay$")
    terminal.press("?")
    terminal.expect("Escape +clear the filter")


def test_own_code_has_the_cost_of_its_libraries_and_its_rows_open(lab, terminal):
    program = lab.build("own_lines", "own_lines.cpp", compiler="g++")
    terminal.press(f"optop -e cpu-clock -i 200ms {program} 100000 0", "Enter")
    terminal.expect(r"_Executor")
    terminal.press("o")
    terminal.expect(r"\[own code\](.|\n)*^ *\d\d+\.\d\d% .*std::regex_search", absent="_Executor")
    terminal.press("Enter")
    terminal.expect(r"Callers of (.|\n)* main$")


def test_resize_redraws_at_any_size(lab, terminal):
    terminal.press(f"optop -e cpu-clock {endless(lab)}", "Enter")
    terminal.expect("delay$")
    for width, height in [(30, 8), (2, 1), (140, 40)]:
        terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.expect(rf"\A(.*\n){{{height - 1}}}f")
    terminal.expect("delay$")


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGABRT])
def test_terminal_is_given_back_on_any_exit(lab, terminal, ending):
    # Nothing is typed ahead, which would leave a bare prompt to be taken for the one after optop.
    terminal.expect("[#$]$")
    terminal.press("ulimit -c 0; stty -g >before; echo earlier", "Enter")
    terminal.expect(r"^earlier\n[#$]$")
    terminal.press(f"optop -e cpu-clock {endless(lab)}", "Enter")
    terminal.expect("delay$", absent="earlier")
    terminal.press(ending) if isinstance(ending, str) else os.kill(terminal.child(), ending)
    terminal.expect(r"earlier$(.|\n)*[#$]$", absent="q: quit")
    terminal.press("stty -g | cmp - before && echo same $((6 * 7))", "Enter")
    terminal.expect("^same 42")
    if ending != signal.SIGABRT:
        assert list(terminal.temporary.iterdir()) == []
        lab.run("pgrep", "-f", f"^{lab.folder}/changing", status=1)


def test_snapshots_follow_the_last_seconds_and_end_with_the_command(lab):
    program = lab.build("phases", "phases.c", "-pthread")
    text = lab.run("optop", "-e", "cpu-clock", "-w", "500ms", "-i", "500ms", program, 2200).stdout
    snapshots = text.strip().split("\n\n")
    assert "\x1b" not in text and len(snapshots) >= 4
    assert "phase_a" in snapshots[0] and "phase_b" not in snapshots[0]
    assert "phase_b" in snapshots[-2] and "phase_a" not in snapshots[-2]


def test_closed_pipe_ends_it_quietly(lab):
    (lab.folder / "tmp").mkdir()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = f"optop -e cpu-clock -i 100ms {endless(lab)}".split()
    optop = lab.start(*command, env={"TMPDIR": str(lab.folder / "tmp")}, **pipes)
    optop.stdout.readline()
    optop.stdout.close()
    assert optop.wait(30) == 0 and "error" not in optop.stderr.read()
    assert list((lab.folder / "tmp").iterdir()) == []


@needs_root
def test_running_daemon_is_read_and_left_running(lab):
    lab.start(*endless(lab).split())
    lab.run("opctl", "--start")
    result = lab.run("optop", "-n", 3, "--group-by=process")
    assert f"using {lab.database}" in result.stderr and "/changing" in result.stdout
    assert "Daemon running" in lab.run("opctl", "--status").stdout
    lab.run("opctl", "--shutdown")
    assert "no daemon" in lab.refusal("optop", "--session-dir", lab.session)
