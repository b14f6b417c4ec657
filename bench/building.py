"""The README's first command in a fresh copy of the source, on two CPUs.

The packages that it needs are already installed, so no download is timed.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import Bench, bounded, figure

SOURCE = Path(__file__).resolve().parents[1]


def rows(bench: Bench) -> Iterator[str]:
    for name in subprocess.check_output(["git", "ls-files"], cwd=SOURCE, text=True).splitlines():
        (bench.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SOURCE / name, bench.folder / name)
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    cost = bench.run(f"taskset -c {cpus} scripts/quickstart")
    yield bounded("`scripts/quickstart` on two CPUs", cost.seconds, "s", 240)
    programs = [*bench.folder.glob("build/bin/*"), *bench.folder.glob("build/libexec/opsample/*")]
    size = sum(program.lstat().st_size for program in programs)
    yield f"| the programs that it builds, unstripped | {figure(size / 1e6)} MB | | | | |"
