"""Sessions that are made up, so that every figure in them is known exactly.

Their code is real: a program with debug information, a package's library without, and a kernel with
saved names. What an address is comes from binutils, and not from the programs under test.
"""

import hashlib
import re
import shutil
import sqlite3
from collections import Counter, namedtuple
from contextlib import closing

from support import WORKLOADS, need

MS, SECOND = 10**6, 10**9
STATES = {"running": 0, "runnable": 1, "lock": 2, "disk": 3, "sleep": 5, "unknown": 8}
EVENTS = {"cpu-clock": ("ns", "samples"), "cycles": ("events", "samples")}
EVENTS |= {"page-faults": ("events", "samples"), "off-cpu": ("ns", "waits")}
ODD_NAMES = ['a;b <c>&"d", e', "operator()", "operator|", "=SUM(1)", "线程池", "cut\udce6\udcb1"]
KERNEL_NAMES = ["schedule", "copy_page", "do_syscall"]

Frame = namedtuple("Frame", "name file line is_inlined")
# Its frames begin with the function that was really called.
Site = namedtuple("Site", "image offset frames")
Thread = namedtuple("Thread", "pid process tid name application", defaults=["shapes"])
MAIN_THREAD = Thread(100, "shapes", 100, "shapes")
# Its sites begin at the root.
Sample = namedtuple(
    "Sample",
    "sites samples weight event thread second state is_cut",
    defaults=[1, MS, "cpu-clock", MAIN_THREAD, 0, "running", False],
)


def as_text(name):
    return name.encode(errors="surrogateescape").decode(errors="replace")


def costing(code, milliseconds, *frames, **more):
    """A sample for each millisecond. Each frame is a site, or a function's name."""
    sites = [code.sites[frame][0] if isinstance(frame, str) else frame for frame in frames]
    return Sample(sites, milliseconds, milliseconds * MS, **more)


class Code:
    """Builds the files, and has a list of sites for each function's name."""

    def __init__(self, lab, names=ODD_NAMES):
        need("addr2line", "objdump")
        self.lab = lab
        self.sites = {}
        for name in ("shapes.c", "shapes.h"):
            shutil.copy(WORKLOADS / name, lab.folder)
        (lab.folder / "site-packages").mkdir(exist_ok=True)
        source = lab.folder / "odd.c"
        body = "(volatile long* p) { for (int i = 0; i < *p; ++i) *p += %d; return *p; }\n"
        source.write_text("".join(f"long odd{n}" + body % n for n in range(len(names))))
        program = lab.build("shapes", lab.folder / "shapes.c")
        library = lab.build(
            "site-packages/libodd.so",
            source,
            flags=["-O2", "-shared", "-fPIC", "-fvisibility=hidden"],
        )
        self.add_sites(program, "shapes", "first|second|descend|inner|outer|main", {})
        renamed = {f"odd{n}": name for n, name in enumerate(names)}
        self.add_sites(library, "libodd.so", r"odd\d+", renamed)
        changes = [f"--redefine-sym={old}={new}" for old, new in renamed.items()]
        lab.run("objcopy", *changes, library)
        self.paths = {"shapes": program, "libodd.so": library}
        self.paths["other"] = shutil.copy(program, lab.folder / "other")
        for index, name in enumerate(KERNEL_NAMES):
            frames = (Frame(name, None, None, False),)
            self.sites[name] = [Site("vmlinux", 100 * index + n, frames) for n in range(3)]

    def add_sites(self, file, image, functions, renamed):
        headers = self.lab.run("readelf", "-lW", file).stdout
        offset, start = re.search(r"LOAD +(\w+) (\w+) .* R E", headers).groups()
        listing = self.lab.run("objdump", "-d", "--no-show-raw-insn", file).stdout
        instructions = [int(word, 16) for word in re.findall(r"^ +(\w+):\t", listing, re.M)]
        for symbol, (address, size) in self.lab.symbols(file).items():
            if not re.fullmatch(functions, symbol):
                continue
            name = as_text(renamed.get(symbol, symbol))
            inside = [at for at in instructions if address <= at < address + size]
            told = self.lab.run("addr2line", "-aif", "-e", file, *map(hex, inside)).stdout
            self.sites[name] = []
            for at, chain in zip(inside, re.split(r"^0x\w+\n", told, flags=re.M)[1:]):
                found = re.findall(r"(.*)\n(?:.*/(.*):(\d+))?.*\n", chain)[::-1]
                frames = tuple(
                    Frame(
                        inlined if depth else name, file or None, int(line or 0) or None, depth > 0
                    )
                    for depth, (inlined, file, line) in enumerate(found)
                )
                self.sites[name].append(Site(image, at - int(start, 16) + int(offset, 16), frames))

    def stack(self, *names):
        return [self.sites[name][0] for name in names]

    def write(self, samples, name="current", with_stacks=True):
        self.lab.session.mkdir(exist_ok=True)
        self.lab.run("opctl", "--reset")
        with closing(sqlite3.connect(self.lab.database)) as store, store:
            Writer(self, store, with_stacks).write(samples)
        if name != "current":
            for file in self.lab.session.glob(f"{name}.db*"):
                file.unlink()
            self.lab.run("opctl", f"--save={name}")


class Writer:
    def __init__(self, code, store, with_stacks):
        self.code, self.store, self.with_stacks = code, store, with_stacks
        self.ids = {}

    def row(self, table, *values):
        """The id of the row with these values, which is added if it is new. Bytes are text."""
        if (table, values) not in self.ids:
            marks = ", ".join("CAST(? AS TEXT)" if isinstance(v, bytes) else "?" for v in values)
            added = self.store.execute(f"INSERT INTO {table} VALUES (NULL, {marks})", values)
            self.ids[table, values] = added.lastrowid
        return self.ids[table, values]

    def image(self, name):
        if name not in self.ids:
            path = self.code.paths.get(name)
            contents = hashlib.sha256(path.read_bytes()).hexdigest() if path else ""
            notes = self.code.lab.run("readelf", "-n", path).stdout if path else ""
            build_id = re.search(r"Build ID: (\w+)|$", notes)[1] or ""
            kind = "elf" if path else "kernel"
            self.ids[name] = self.row(
                "images", kind, str(path or name), build_id, contents, "", "", None
            )
        return self.ids[name]

    def write(self, samples):
        seconds = 1 + max(sample.second for sample in samples)
        self.row(
            "runs",
            0,
            seconds * SECOND,
            seconds * SECOND,
            "host",
            "6.1",
            "x",
            "CPU",
            1,
            2,
            "./shapes",
            "",
        )
        for second in range(seconds):
            self.row("slices", 1, second * SECOND, (second + 1) * SECOND, 0)
        for index, name in enumerate(KERNEL_NAMES):
            self.store.execute(
                "INSERT INTO symbols VALUES (?, ?, 100, ?)",
                (self.image("vmlinux"), 100 * index, name),
            )
        events = {
            name: self.row("events", 1, name, unit, 0, 997, 1, 1, 0, 0, 0, kind)
            for name, (unit, kind) in EVENTS.items()
            if any(sample.event == name for sample in samples)
        }
        counts, weights = Counter(), Counter()
        for sample in samples:
            pid, process, tid, name, application = sample.thread
            process = self.row("processes", 1, pid, process, self.image(application), 0, None, None)
            thread = self.row("threads", process, tid, name.encode(errors="surrogateescape"), "")
            frames = [
                self.row("frames", self.image(site.image), site.offset) for site in sample.sites
            ]
            stack = 0
            if self.with_stacks:
                stack = self.row("stacks", None, None, "depth_limit" if sample.is_cut else "whole")
                for frame in frames[:-1]:
                    stack = self.row("stacks", stack, frame, None)
            key = (
                sample.second + 1,
                events[sample.event],
                thread,
                STATES[sample.state],
                0,
                frames[-1],
                stack,
            )
            counts[key] += sample.samples
            weights[key] += sample.weight
        rows = [(*key, counts[key], weights[key]) for key in counts]
        self.store.executemany("INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
