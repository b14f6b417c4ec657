"""Running a command on a terminal of its own."""

import fcntl
import os
import re
import struct
import subprocess
import termios
import unicodedata
from contextlib import suppress


def on_a_terminal(lab, *command, columns=80, rows=24, env=None, status=0):
    """What it prints. The command leads the terminal, as it would at a shell's prompt."""
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    process = subprocess.Popen(
        list(map(str, command)),
        preexec_fn=lambda: os.login_tty(theirs),
        **lab.options(env={"TERM": "xterm", "PAGER": "cat"} | (env or {})),
    )
    lab.background.append(process)
    os.close(theirs)
    output = b""
    with suppress(OSError):  # which is how a terminal tells of its end
        while chunk := os.read(ours, 1 << 16):
            output += chunk
    os.close(ours)
    assert process.wait() == status, output
    # Without the line of progress, which is drawn and taken back.
    return re.sub(r"\r(\x1b\[\?7l.*?\x1b\[\?7h|\x1b\[K)", "", output.decode()).replace("\r\n", "\n")


def without_colours(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def width_of(line):
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)
