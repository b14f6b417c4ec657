"""Running commands, and setting their costs side by side."""

import json
import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

WORKLOADS = Path(__file__).resolve().parent / "workloads"
PYTHON = f"/usr/bin/python3.11 {WORKLOADS}/interpreter.py"
COMPILE = f"g++ -O2 -g -o templates {WORKLOADS}/templates.cpp"
# perf at its best: no copies for its cache, and no thread that watches for BPF programs.
PERF_RECORD = "perf record -q -N --no-bpf-event -e cpu-clock -F 997 -o perf.data"
OPERF = "operf -e cpu-clock"
RUNS = 5


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def median(measure: Callable[[], float], runs: int = RUNS) -> float:
    return statistics.median(measure() for _ in range(runs))


def cpu_nanoseconds(pid: int) -> int:
    """From the clock that clock_getcpuclockid() gives. It also has the threads that have ended."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def figure(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:.3g}"


def compared(what: str, ours: float, peer: float, unit: str, most: float) -> str:
    """A row whose target is a ratio of at most `most`."""
    verdict = "met" if ours / peer <= most else "MISSED"
    figures = f"{figure(ours)} {unit} | {figure(peer)} {unit} | {ours / peer:.3f}"
    return f"| {what} | {figures} | ≤ {most:.3g} | {verdict} |"


def bounded(what: str, ours: float, unit: str, most: float) -> str:
    verdict = "met" if ours <= most else "MISSED"
    return f"| {what} | {figure(ours)} {unit} | | | ≤ {most:g} {unit} | {verdict} |"


class Bench:
    """A scratch folder, with the build's programs on the path and no debuginfod."""

    def __init__(self, build: Path, folder: Path, release: Path | None = None) -> None:
        self.build = build
        self.release = release  # a build of the last release, where that is the peer
        self.folder = folder
        self.env = {
            "PATH": f"{build}/bin:{os.environ['PATH']}",
            "HOME": str(folder),
            "OPSAMPLE_SESSION_DIR": str(folder / "session"),
        }

    def start(self, command: str) -> "subprocess.Popen[bytes]":
        with open(self.folder / "output", "wb") as output, open(
            self.folder / "errors", "wb"
        ) as errors:
            return subprocess.Popen(
                command.split(),
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
            )

    def run(self, command: str) -> Cost:
        began = time.perf_counter()
        process = self.start(command)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            raise SystemExit(f"{command} failed:\n{(self.folder / 'errors').read_text()}")
        return Cost(
            time.perf_counter() - began,
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss / 1024,
        )

    def small(self, command: str) -> Cost:
        """For a command that may need less memory than this script, whose peak it would inherit."""
        cost = self.run(f"/usr/bin/time -f %M -o peak {command}")
        return replace(cost, megabytes=int((self.folder / "peak").read_text()) / 1024)

    def output(self, command: str) -> str:
        self.run(command)
        return (self.folder / "output").read_text(errors="replace")

    def event(self, options: str = "") -> dict[str, Any]:
        first: dict[str, Any] = json.loads(self.output(f"opreport --format=json {options}"))[
            "events"
        ][0]
        return first

    def seconds(self, command: str, runs: int = RUNS) -> float:
        return median(lambda: self.run(command).seconds, runs)

    def first(self, command: str) -> Cost:
        """With no cache of opsample's own."""
        shutil.rmtree(self.folder / ".cache", ignore_errors=True)
        return self.run(command)

    def new_session(self, command: str) -> Cost:
        shutil.rmtree(self.folder / "session", ignore_errors=True)
        return self.small(command)

    @contextmanager
    def beside(self, command: str, copies: int = 1) -> Iterator[list["subprocess.Popen[bytes]"]]:
        """A load that is no child of what is measured, so that its own cost is left out."""
        processes = [self.start(command) for _ in range(copies)]
        try:
            yield processes
        finally:
            for process in processes:
                process.kill()
                process.wait()

    def system_wide(self, *tools: tuple[str, str]) -> list[Cost]:
        """For each recorder and its report: what both cost, with the recorder's memory.

        The tools take turns, so that a slow minute of the machine falls on all of them.
        """
        costs: list[list[Cost]] = [[] for _ in tools]
        for _ in range(RUNS):
            for (recorder, report), taken in zip(tools, costs):
                with self.beside(f"{PYTHON} 1000"):
                    recorded = self.new_session(f"{recorder} sleep 10")
                cpu_seconds = recorded.cpu_seconds + self.first(report).cpu_seconds
                taken.append(replace(recorded, cpu_seconds=cpu_seconds))
        return [sorted(taken, key=lambda cost: cost.cpu_seconds)[RUNS // 2] for taken in costs]

    def daemon_microseconds(self, options: str) -> float:
        """The warm daemon's CPU time for each sample, with every CPU running Python."""

        def reading() -> tuple[int, int]:
            status = self.output("opctl --status")
            pid, samples, idle = re.findall(r"pid (\d+)[\s\S]*reset: (\d+) \(and (\d+)", status)[0]
            return cpu_nanoseconds(int(pid)), int(samples) + int(idle)

        shutil.rmtree(self.folder / "session", ignore_errors=True)
        with self.beside(f"{PYTHON} 1000", len(os.sched_getaffinity(0))):
            self.run(f"opctl --start -e cpu-clock -F 10000 {options}")
            try:
                time.sleep(5)
                before = reading()
                time.sleep(5)
                after = reading()
            finally:
                self.run("opctl --shutdown")
        return (after[0] - before[0]) / (after[1] - before[1]) / 1000
