"""Random samples, and the figures that follow from them by plain arithmetic."""

import random
from collections import Counter

from made_up import KERNEL_NAMES, ODD_NAMES, Sample, Thread, as_text

SECONDS = 4
NO_OWN_CODE = "[no own code]"


def random_samples(code, seed):
    chance = random.Random(seed)
    threads = [Thread(100, "shapes", 100, "main"), Thread(100, "shapes", 101, "io\udce7\udcba")]
    threads.append(Thread(200, "other", 200, "<other>", "other" if seed % 2 else "shapes"))
    events = [["cpu-clock"], ["cycles", "page-faults"], ["cpu-clock", "off-cpu"]][seed % 3]
    odd = list(map(as_text, ODD_NAMES))
    functions = [name for name in code.sites if name not in KERNEL_NAMES]
    samples = []
    for _ in range(chance.choice([8, 60, 250])):
        event = chance.choice(events)
        names = chance.choices(odd if chance.random() < 0.1 else functions, k=chance.randint(1, 5))
        if chance.random() < 0.3:
            names += names[-chance.randint(1, 2) :] * chance.randint(1, 3)
        if event == "off-cpu" or chance.random() < 0.25:
            names += chance.choices(KERNEL_NAMES, k=chance.randint(1, 2))
        count = chance.choice([1, 1, 3, 40, 2000])
        # A wait is far longer than the microsecond that some formats round to.
        period = 1003009 if event == "cpu-clock" else chance.choice([1, 17, 900, 250000])
        samples.append(
            Sample(
                sites=[chance.choice(code.sites[name]) for name in names],
                samples=count,
                weight=count * period * (1000 if event == "off-cpu" else 1),
                event=event,
                thread=chance.choice(threads),
                second=chance.randrange(SECONDS),
                state=chance.choice(["runnable", "lock", "disk", "sleep"])
                if event == "off-cpu"
                else "running",
                is_cut=chance.random() < 0.1,
            )
        )
    return samples


class Figures:
    """Of some samples of one event. Each sum is of weights, unless it is asked for `samples`."""

    def __init__(self, samples, inlines=False, own_code=False):
        self.all, self.inlines, self.own_code = samples, inlines, own_code
        self.weight = sum(sample.weight for sample in samples)
        self.samples = sum(sample.samples for sample in samples)
        self.has_groups = len({sample.thread.application for sample in samples}) > 1

    def sum_by(self, keys_of, field="weight"):
        """A sample counts once for each key that it has."""
        sums = Counter()
        for sample in self.all:
            for key in set(keys_of(sample)):
                sums[key] += getattr(sample, field)
        return sums

    def sites(self, sample):
        return [site for site in sample.sites if not self.own_code or site.image == "shapes"]

    def place(self, sample):
        """The site with the sample's own cost, if any. A wait's is in user space."""
        sites = self.sites(sample)
        if sample.state != "running":
            sites = [site for site in sites if site.image != "vmlinux"]
        return sites[-1] if sites else None

    def path(self, sample):
        frames = [frame for site in self.sites(sample) for frame in site.frames]
        names = [frame.name for frame in frames if self.inlines or not frame.is_inlined]
        return ("[truncated]",) * sample.is_cut + tuple(names or [NO_OWN_CODE])

    def group(self, sample):
        return (sample.thread.application,) * self.has_groups

    def own_function(self, sample):
        site = self.place(sample)
        return site.frames[-1 if self.inlines else 0].name if site else NO_OWN_CODE

    def own_line(self, sample):
        site = self.place(sample)
        return site and site.frames[-1].line and f"{site.frames[-1].file}:{site.frames[-1].line}"

    def destination(self, sample):
        if sample.state != "running":
            return sample.state
        leaf = sample.sites[-1]
        if leaf.image != "libodd.so":
            return "self" if leaf.image == "shapes" else "kernel"
        if not self.place(sample):
            return leaf.image
        elsewhere = [n for n, site in enumerate(sample.sites) if site.image != leaf.image]
        return sample.sites[elsewhere[-1] + 1].frames[0].name

    def functions(self, field="weight"):
        return self.sum_by(lambda sample: [self.own_function(sample)], field)

    def leaves(self, field="weight"):
        return self.sum_by(lambda sample: self.path(sample)[-1:], field)

    def inclusive(self):
        return self.sum_by(self.path)

    def lines(self):
        return self.sum_by(lambda sample: filter(None, [self.own_line(sample)]))

    def stacks(self, field="weight", inverted=False):
        step = -1 if inverted else 1
        return self.sum_by(lambda sample: [self.group(sample) + self.path(sample)[::step]], field)

    def tree(self, inverted=False):
        nodes = Counter()
        for path, weight in self.stacks(inverted=inverted).items():
            nodes.update({path[:end]: weight for end in range(1, len(path) + 1)})
        return nodes

    def callers(self, name):
        def edges(sample):
            path = self.group(sample) + self.path(sample)
            return [caller for caller, callee in zip(path, path[1:]) if callee == name]

        return self.sum_by(edges)

    def share(self, weight):
        return 100 * weight / self.weight
