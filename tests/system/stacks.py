"""What the tests of call stacks share."""

from collections import Counter

CHAIN_FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls"]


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
    endings = lab.report("--children", *options).event["stacks"]
    return endings.get("whole", 0) / sum(endings.values())
