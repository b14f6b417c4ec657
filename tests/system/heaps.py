"""What the tests of --heap share."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import line_of

LIVE, PEAK = "--event=heap-live", "--event=heap-peak"
BYTES, CALLS = "--event=heap-allocated", "--event=heap-allocations"
KEEPS_FRAMES = ("-O2", "-g", "-fno-optimize-sibling-calls")


def library(name):
    found = sorted(Path("/usr/lib").glob(f"*-linux-gnu/{name}"))
    if not found:
        pytest.skip(f"needs {name}")
    return str(found[0])


def weights(report, key="symbol", **wanted):
    sums = Counter()
    for row in report.where(**wanted):
        sums[row[key]] += row["weight"]
    return sums


def at_line(report, source, mark):
    """The samples and the weight."""
    rows = report.where(file=source, line=line_of(source, mark))
    return sum(row["samples"] for row in rows), sum(row["weight"] for row in rows)


def assert_estimate(estimate, truth, distance):
    """Within five standard deviations: a sum's variance is at most itself times the distance."""
    assert abs(estimate - truth) <= 5 * (truth * distance) ** 0.5


def verdicts(lab, *options):
    """Each function's, in the order of the report."""
    rows = lab.report("--leaks", *options).rows
    return {row["symbol"]: row["verdict"] for row in rows}


def daemons_heap(lab):
    return json.loads(lab.run("opctl", "--status", "--format=json").stdout)["daemon"]["heap"]


def service_variables(lab):
    """As `opctl --status` gives them."""
    (line,) = [line for line in lab.run("opctl", "--status").stdout.splitlines() if "LD_" in line]
    return dict(word.split("=", 1) for word in line.split() if "=" in word)


class Steps:
    """heap_steps.c, running."""

    def __init__(self, lab, *before, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        program = lab.build("steps", "heap_steps.c")
        self.process = lab.start(*before, program, **pipes, **options)
        self.do("keep 0")

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)

    def do(self, line):
        self.ask(line)
        assert self.process.stdout.readline() == "done\n"

    def end(self):
        self.process.stdin.close()
        return self.process.wait(60)


def kept_bytes(lab, *options, event=LIVE):
    """Of heap_steps.c."""
    result = lab.run("opreport", "--format=json", "-l", event, *options, status=None)
    if "no sampled block is live" in result.stderr:
        return 0
    assert result.returncode == 0, result.stderr
    return sum(
        row["weight"] for row in json.loads(result.stdout)["rows"] if row["symbol"] == "keep"
    )
