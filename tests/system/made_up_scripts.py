"""Made-up sessions with code objects. The program `shapes` plays a renamed runtime."""

import sqlite3
import time
from collections import namedtuple
from contextlib import closing

from made_up import Site, Writer
from support import SOURCE

# Each of `lines` is (offset, depth, name, file, line). Without a language, the row is missing.
CodeObject = namedtuple(
    "CodeObject",
    "language name file first_line lines address code",
    defaults=[(), None, b""],
)


def bytecode(name, file, first_line, line):
    """A site at that line of a Python function."""
    lines = tuple((2 * n, 0, "", "", n) for n in range(first_line, line + 1))
    return Site(CodeObject("python", name, str(file), first_line, lines), 2 * line, ())


def at(code_object, offset=0):
    return Site(code_object, offset, ())


class ScriptWriter(Writer):
    def image(self, name):
        if not isinstance(name, CodeObject):
            return super().image(name)
        if name not in self.ids:
            path = name.file if name.address is None else "anon (tgid:100)"
            image = self.ids[name] = self.store.execute(
                "INSERT INTO images VALUES (NULL, 'code', ?, '', '', '', '', NULL)", [path]
            ).lastrowid
            if name.language:
                self.store.execute(
                    "INSERT INTO code_objects VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (image, *name[:4], name.address, name.code),
                )
                self.store.executemany(
                    "INSERT INTO code_lines VALUES (?, ?, ?, ?, ?, ?)",
                    [(image, *line) for line in name.lines],
                )
        return self.ids[name]


def write_scripts(code, samples, with_stacks=True):
    """Its recording begins now, and so after the scripts were written."""
    lab = code.lab
    lab.session.mkdir(exist_ok=True)
    lab.run("opctl", "--reset")
    now = time.time_ns()
    with closing(sqlite3.connect(lab.database)) as store, store:
        store.executescript((SOURCE / "libsample/store/code_tables.sql").read_text())
        ScriptWriter(code, store, with_stacks).write(samples)
        store.execute("UPDATE runs SET machine = 'x86_64'")
        for table in ("runs", "slices"):
            store.execute(
                f"UPDATE {table} SET started_ns = started_ns + ?1, ended_ns = ended_ns + ?1", [now]
            )
    # A file's time is that of the last tick, and an edit must seem later than the recording.
    time.sleep(0.02)
