"""What a release's programs say of its stored sessions, and which options they take.

Run as a program, with a release's programs on PATH, it writes those answers into a folder of
tests/fixtures/. test_released.py asks today's programs the same questions.
"""

import json
import os
import re
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

PROGRAMS = ["opctl", "operf", "ocount", "ophelp", "oparchive", "opreport", "optop", "opannotate"]
FLAT = [
    "opreport",
    "opreport -l",
    "opreport -l --format=json",
    "opreport --lines --format=csv",
    "opreport --timeline --format=json",
    "opannotate -s --format=json demo",
]
STACKS = ["opreport -c", "opreport --tree", "opreport --format=folded"]
WAITS = ["opreport --threads", "opreport --threads --format=json", "opreport --wall -l"]
QUESTIONS = {
    "waits": [*FLAT, *STACKS, *WAITS, "opreport -l --event=page-faults", "opreport --diff -l"],
    "archive": [*FLAT, *STACKS, "opannotate -s"],
    "import": [*FLAT, *STACKS],
    "aged": [*FLAT, "opreport --children", "opreport --group-by=thread,cpu --format=csv"],
}
VIEWS = ["by_image", "by_process", "lost", "samples", "flat_counts"]


def unpack(fixtures, session, folder):
    with tarfile.open(fixtures / f"{session}.tar.xz") as packed:
        packed.extractall(folder)


def ask(question, session, folder, path):
    where = f"archive:{session}" if session == "archive" else f"--session-dir={session}"
    environment = {"PATH": path, "HOME": str(folder), "TZ": "UTC"}
    result = subprocess.run(
        [*question.split(), where], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    text = result.stdout.replace(str(folder), "FOLDER")
    return json.loads(text) if "--format=json" in question else text.splitlines()


def view_totals(database):
    """Each view's columns and rows, with the sums of the columns that count something."""
    totals = {}
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as store:
        for view in VIEWS:
            columns = [column[1] for column in store.execute(f"PRAGMA table_info({view})")]
            sums = [name for name in columns if name in ("samples", "weight", "duration_ns")]
            row = store.execute(f"SELECT sum({'), sum('.join(sums)}) FROM {view}").fetchone()
            totals[view] = {"columns": columns, "sums": dict(zip(sums, row))}
        for view in ("by_image", "lost"):
            totals[view]["rows"] = sorted(map(list, store.execute(f"SELECT * FROM {view}")))
    return totals


def options_in(help_text):
    """Each long option with its letter, and whether it needs a value."""
    found = re.findall(r"^ {2,6}(?:(-.), )?(--[\w-]+)(=?)", help_text, re.M)
    return {name: {"letter": letter, "needs_value": bool(sign)} for letter, name, sign in found}


def spelled(spelling, option):
    """Arguments that make a program read the option and then end."""
    return ["--version", spelling, *["1"] * option["needs_value"]]


def accepted_options(program):
    def run(*arguments):
        return subprocess.run([program, *arguments], capture_output=True, text=True)

    options = options_in(run("--help").stdout)
    for name, option in options.items():
        prefixes = [name[:length] for length in range(3, len(name))]
        accepted = (
            prefix
            for prefix in prefixes
            if sum(other.startswith(prefix) for other in options) == 1
            and run(*spelled(prefix, option)).returncode == 0
        )
        option["shortest"] = next(accepted, name)
    return options


def write_answers(fixtures):
    for session, questions in QUESTIONS.items():
        with tempfile.TemporaryDirectory() as folder:
            unpack(fixtures, session, folder)
            answers = {
                "reports": {
                    question: ask(question, session, folder, os.environ["PATH"])
                    for question in questions
                },
                "views": view_totals(Path(folder, session, "current.db")),
            }
        (fixtures / f"{session}.json").write_text(json.dumps(answers, indent=1) + "\n")
    options = {program: accepted_options(program) for program in PROGRAMS}
    (fixtures / "options.json").write_text(json.dumps(options, indent=1) + "\n")


if __name__ == "__main__":
    write_answers(Path(sys.argv[1]))
