"""What the tests of call stacks share."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

CHAIN_FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls"]


def need_bpf(lab):
    """Skips only where BPF can't be expected, so that a refusal by the verifier is a failure."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    version = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if version < (5, 18) or not Path("/sys/kernel/btf/vmlinux").exists():
        pytest.skip("needs Linux 5.18 with BTF")
    if refusal := re.search(
        "has no BPF programs|doesn't allow BPF", lab.run("opctl", "--check").stdout
    ):
        pytest.skip(f"needs BPF: {refusal[0]}")


def unwind_by(lab, unwinder):
    """The option that chooses it."""
    if unwinder in ("bpf", "both"):
        need_bpf(lab)
    return f"--unwind={unwinder}"


by_each_unwinder = pytest.mark.parametrize("unwinder", ["bpf", "cfi"])


def endings(lab, *options):
    return Counter(lab.report("--children", *options).event["stacks"])


def build_chains(lab, *flags):
    return lab.build("chains", "chains.c", flags=[*CHAIN_FLAGS, *flags])


def folded(lab, *options, **more):
    """Samples by stack, root first."""
    stacks = Counter()
    for line in lab.run("opreport", "--format=folded", *options, **more).stdout.splitlines():
        path, samples = line.rsplit(" ", 1)
        stacks[tuple(path.split(";"))] += int(samples)
    return stacks


def ending_in(stacks, leaf):
    return Counter({path: samples for path, samples in stacks.items() if path[-1] == leaf})


def whole_share(lab, *options):
    counts = endings(lab, *options)
    return counts["whole"] / counts.total()
