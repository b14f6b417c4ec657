"""What the system tests share: the programs under test, workloads, and sampling statistics."""

import hashlib
import json
import math
import os
import re
import shutil
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
WORKLOADS = SOURCE / "tests/workloads"
BENCH_WORKLOADS = SOURCE / "bench/workloads"
PYTHON = "/usr/bin/python3.11"
SQLITE_QUERY = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2000000) "
    "SELECT count(DISTINCT i % 99991) FROM n"
)
# Accounts that need not exist.
ALICE, BOB = 64001, 64002

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
# Recent kernels refuse a user's request for the kernel's call chains, and perf then gives up.
PERFS_CHAINS = [] if os.geteuid() == 0 else ["--user-callchains"]
needs_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs an x86-64 machine")


def need(*things):
    """Skips the test unless each program or absolute path is there."""
    for thing in things:
        if not (Path(thing).exists() if thing.startswith("/") else shutil.which(thing)):
            pytest.skip(f"needs {thing}")


def need_package(name):
    need("dpkg-query")
    state = subprocess.run(["dpkg-query", "-Wf", "${db:Status-Status}", name], capture_output=True)
    if not state.stdout.startswith(b"installed"):
        pytest.skip(f"needs the package {name}")


def python_of_version(version):
    """One of those that scripts/install-packages takes from conda-forge."""
    program = SOURCE / f"tests/tools/python{version}/bin/python{version}"
    if not program.exists():
        pytest.skip(f"needs Python {version}, which is installed where there is micromamba")
    return program


def sysctl(name):
    return int(Path("/proc/sys/kernel", name).read_text())


def line_of(source, mark):
    """The number of the line that ends with `// line:MARK`."""
    lines = (WORKLOADS / source).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"line:{mark}"))


def assert_share(count, total, expected):
    """Within five standard deviations, which chance exceeds once in two million runs."""
    assert total >= 100
    assert abs(count / total - expected) <= 5 * math.sqrt(expected * (1 - expected) / total)


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def read_each(paths, read):
    """What `read` gives for each path. One that has gone since it was listed is left out."""
    values = {}
    for path in paths:
        with suppress(FileNotFoundError, ProcessLookupError):
            values[path] = read(path)
    return values


def open_files(pid):
    """What each descriptor of a running process refers to."""
    targets = read_each(Path(f"/proc/{pid}/fd").iterdir(), os.readlink)
    return {int(link.name): target for link, target in targets.items()}


class Report:
    """A JSON report. Loading one checks that its rows add up."""

    def __init__(self, result):
        document = json.loads(result.stdout)
        assert document["format_version"] == 1
        self.events, self.rows, self.stderr = (
            document["events"],
            document["rows"],
            result.stderr,
        )
        for event in self.events:
            rows = [row for row in self.rows if row["event"] == event["name"]]
            assert sum(row["samples"] for row in rows) == event["samples"]
            assert sum(row["weight"] for row in rows) == event["weight"]
        self.event = self.events[0]
        self.total = self.event["samples"]

    def where(self, **wanted):
        """The rows with these values; a path may be given as its base name."""

        def has(row, key, value):
            if key in ("image", "application", "file") and row[key] and value:
                return str(value) in (row[key], os.path.basename(row[key]))
            return row[key] == value

        return [row for row in self.rows if all(has(row, *item) for item in wanted.items())]

    def samples(self, **wanted):
        return sum(row["samples"] for row in self.where(**wanted))

    @property
    def own_total(self):
        """Without interrupts and readings of the clock, whose cost is the machine's affair."""
        return sum(
            row["samples"] for row in self.rows if row.get("image") not in ("vmlinux", "[vdso]")
        )

    def share(self, **wanted):
        return self.samples(**wanted) / self.own_total

    def by(self, key, **wanted):
        counts = Counter()
        for row in self.where(**wanted):
            counts[row[key]] += row["samples"]
        return counts

    def top(self, key, **wanted):
        return self.by(key, **wanted).most_common(1)[0][0]


class Lab:
    """A scratch folder in which the programs run, with a session folder of its own."""

    def __init__(self, programs, folder):
        self.folder = folder
        self.session = folder / "session"
        self.database = self.session / "current.db"
        self.background = []
        self.env = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "HOME": str(folder / "home"),
            "OPSAMPLE_SESSION_DIR": str(self.session),
        } | {key: value for key, value in os.environ.items() if key.endswith("SAN_OPTIONS")}

    def options(self, user=None, env=None, **more):
        identity = {} if user is None else {"user": user, "group": user, "extra_groups": []}
        merged = {
            key: value for key, value in (self.env | (env or {})).items() if value is not None
        }
        return {"cwd": self.folder, "env": merged} | identity | more

    def run(self, *command, status=0, text=True, **options):
        decoding = {"errors": "surrogateescape"} if text else {}
        result = subprocess.run(
            list(map(str, command)),
            capture_output=True,
            timeout=300,
            **decoding,
            **self.options(**options),
        )
        assert status is None or result.returncode == status, result.stderr
        return result

    def refusal(self, *command, status=1, **options):
        """The one error that a command fails with."""
        result = self.run(*command, status=status, **options)
        errors = [line for line in result.stderr.splitlines() if ": error: " in line]
        assert len(errors) == 1 and result.stdout == "", result
        return errors[0]

    def start(self, *command, **options):
        process = subprocess.Popen(list(map(str, command)), text=True, **self.options(**options))
        self.background.append(process)
        return process

    def build(self, name, *arguments, compiler="gcc", flags=("-O2", "-g")):
        need(compiler)
        words = [WORKLOADS / word if (WORKLOADS / word).is_file() else word for word in arguments]
        self.run(compiler, *flags, f"-I{WORKLOADS}", "-o", self.folder / name, *words)
        return self.folder / name

    def build_go(self, name, source, *flags):
        need("go")
        cache = Path(os.environ["OPSAMPLE_BUILD"], "test-results/go")
        self.run("go", "build", *flags, "-o", name, source, env={"GOCACHE": str(cache)})
        return self.folder / name

    def record(self, *arguments, **options):
        return self.run("operf", "-e", "cpu-clock", *arguments, **options)

    def report(self, *arguments, **options):
        return Report(self.run("opreport", "--format=json", *arguments, **options))

    def annotation(self, *arguments, **options):
        return Report(self.run("opannotate", "-s", "--format=json", *arguments, **options))

    def symbols(self, program):
        """The address and size of each function."""
        table = re.findall(
            r": (\w+) +(\w+) FUNC .* \d+ (\S+)$",
            self.run("readelf", "-sW", program).stdout,
            re.M,
        )
        return {name: (int(address, 16), int(size, 0)) for address, size, name in table}

    def make_session(self, program, addresses):
        """A session with one sample at each of the program's addresses, for exact answers."""
        headers = self.run("readelf", "-lnW", program, status=None).stdout
        offset, start = re.search(r"LOAD +(\w+) (\w+) .* R E", headers).groups()
        build_id = re.search(r"Build ID: (\w+)|$", headers)[1] or ""
        contents = hashlib.sha256(Path(program).read_bytes()).hexdigest()
        shutil.rmtree(self.session, ignore_errors=True)
        self.session.mkdir()
        self.run("opctl", "--reset")
        with closing(sqlite3.connect(self.database)) as store, store:
            store.executescript(
                """INSERT INTO runs VALUES (1, 0, 0, 0, '', '', '', '', 0, 1, '', '');
                INSERT INTO events VALUES (1, 1, 'cpu-clock', 'ns', 1, 0, 1, 1, 0, 0, 0, 'samples');
                INSERT INTO processes VALUES (1, 1, 1, '', 1, 0, NULL, NULL);
                INSERT INTO threads VALUES (1, 1, 1, '', '');
                INSERT INTO slices VALUES (1, 1, 0, 0, 0)"""
            )
            store.execute(
                "INSERT INTO images VALUES (1, 'elf', ?, ?, ?, '', '', NULL)",
                (str(program), build_id, contents),
            )
            offsets = [[address - int(start, 16) + int(offset, 16)] for address in addresses]
            store.executemany("INSERT INTO frames VALUES (NULL, 1, ?)", offsets)
            store.execute("INSERT INTO counts SELECT 1, 1, 1, 0, 0, id, 0, 1, 1 FROM frames")

    def assembly(self, *arguments, **options):
        return Report(self.run("opannotate", "-a", "--format=json", *arguments, **options))

    def change_session(self, sql):
        with closing(sqlite3.connect(self.database)) as store, store:
            store.execute(sql)

    def give_to(self, user):
        os.chown(self.folder, user, user)

    def daemon_pid(self):
        return int(self.run("opctl", "--status").stdout.splitlines()[0].rsplit(" ", 1)[1])

    def query(self, sql, database=None):
        with closing(
            sqlite3.connect(f"file:{database or self.database}?mode=ro", uri=True)
        ) as store:
            return store.execute(sql).fetchall()
