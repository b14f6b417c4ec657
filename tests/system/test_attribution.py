"""Real programs whose right answer is known, under the real daemon."""

import math
import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from support import (
    BENCH_WORKLOADS,
    PYTHON,
    assert_share,
    line_of,
    need,
    need_package,
    needs_root,
    wait_until,
)


@needs_root
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("placement", ["-pie", "-no-pie"])
def test_time_split_one_to_three_is_reported_so(lab, level, placement):
    program = lab.build("ratio", "ratio.c", flags=["-g", level, placement])
    lab.run("opctl", "--start")
    lab.run(program)
    lab.run("opctl", "--dump")

    assert lab.report().samples(application=program, image=program) > 800
    functions = lab.report("-l", "./ratio")
    quarter, rest = functions.samples(symbol="quarter"), functions.samples(symbol="three_quarters")
    assert_share(quarter, quarter + rest, 0.25)
    assert quarter + rest > 0.9 * functions.own_total
    lines = lab.annotation("./ratio")
    for name, samples in [("quarter", quarter), ("three_quarters", rest)]:
        assert lines.samples(file="ratio.c", line=line_of("ratio.c", name)) > 0.95 * samples

    lab.run("opctl", "--reset")
    lab.run("opctl", "--shutdown")
    assert lab.query("SELECT count(*) FROM images WHERE path LIKE '%/ratio'") == [(0,)]


@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_listing_puts_samples_beside_the_hot_line(lab, compiler, dwarf):
    lab.record(lab.build("work", "named.c", compiler=compiler, flags=["-O2", dwarf]))
    listing = lab.run("opannotate", "-s", "./work").stdout
    samples = lab.report("-l").samples(symbol="work")
    hot = re.search(r"^ *(\d+) +[\d.]+ :  BURN\(ms\)", listing, re.M)
    assert int(hot[1]) > 0.95 * samples > 200
    assert re.search(rf"void NAME\(double ms\) {{ /\* work total: +{samples} ", listing)


def test_endless_loop_is_charged_to_its_library_function_and_line(lab):
    library = lab.build("libspin.so", "endless_library.c", "-shared", "-fPIC")
    lab.record("--duration=0.7", lab.build("main", "endless_main.c", str(library)))
    loop = line_of("endless_library.c", "loop")
    assert lab.report().share(application="main", image=library) > 0.9
    assert lab.annotation().share(image=library, symbol="spin_for_ever", line=loop) > 0.9


def test_glibc_internals_are_named_by_its_debug_file_and_never_without_it(lab):
    need_package("libc6-dbg")
    need_package("glibc-source")
    lab.record(lab.build("churn", "malloc_loop.c"))
    named = lab.report("-d", "-g")
    assert named.share(symbol="_int_malloc") > 0.1
    assert named.top("file", symbol="_int_malloc") == "malloc/malloc.c"

    archive = next(Path("/usr/src/glibc").glob("glibc-*.tar.xz"))
    lab.run(
        "tar",
        "xf",
        archive,
        "--strip-components=1",
        "--occurrence",
        f"{archive.name[:-7]}/malloc/malloc.c",
    )
    (lab.folder / "glibc").mkdir()
    (lab.folder / "malloc").rename(lab.folder / "glibc/malloc")
    assert "--search-dirs" in lab.run("opannotate", "-s").stderr
    listing = lab.run("opannotate", "-s", "--search-dirs=glibc").stdout
    assert re.search(r"_int_malloc \(mstate av, size_t bytes\).*", listing)
    assert f"_int_malloc total: {named.samples(symbol='_int_malloc'):6}" in listing

    (lab.folder / "empty").mkdir()
    bare = lab.report("-d", "--debug-dirs=empty")
    hidden = {row["address"] for row in named.where(symbol="_int_malloc")}
    rows = [row for row in bare.where(image="libc.so.6") if row["address"] in hidden]
    assert len(rows) == len(hidden)
    assert all(row["symbol"] is None and "stripped" in row["reason"] for row in rows)
    assert bare.samples(symbol="malloc") == named.samples(symbol="malloc") > 0


@needs_root
def test_kernel_functions_are_named_from_kallsyms(lab):
    reader = lab.start("cat", "/dev/zero", stdout=subprocess.DEVNULL)
    lab.record("--system-wide", "--duration=1")
    report = lab.report("-l", f"tgid:{reader.pid}")
    assert re.search("read_zero|clear_user|rep_stos", report.top("symbol"))
    assert report.top("image") == "vmlinux"
    assert lab.query(f"SELECT count(*) FROM symbols WHERE name = '{report.top('symbol')}'") == [
        (1,)
    ]


@needs_root
def test_no_vmlinux_holds_every_kernel_sample(lab):
    reader = lab.start("cat", "/dev/zero", stdout=subprocess.DEVNULL)
    lab.record("--system-wide", "--no-vmlinux", "--duration=0.7")
    assert lab.report(f"tgid:{reader.pid}").top("image") == "no-vmlinux"
    kernel = lab.query("SELECT DISTINCT path FROM images WHERE kind IN ('kernel', 'module', 'bpf')")
    assert kernel == [("no-vmlinux",)]
    assert lab.query("SELECT count(*) FROM symbols") == [(0,)]


@needs_root
def test_python_started_earlier_has_the_leading_functions_of_perf(lab):
    need("perf", PYTHON)
    need_package("python3.11-dbg")
    python = lab.start(PYTHON, BENCH_WORKLOADS / "interpreter.py", "1000")
    time.sleep(0.3)
    lab.run("opctl", "--start", "--event=cpu-clock")
    lab.run(
        *"perf record -o perf.data -N --no-bpf-event -e cpu-clock -F 997 -p".split(),
        python.pid,
        "sleep",
        "3",
    )
    lab.run("opctl", "--shutdown")

    theirs = Counter()
    script = lab.run("perf", "script", "-i", "perf.data", "-F", "ip,sym,dso").stdout
    for name in re.findall(rf"^ *\w+ (\w+)\S* \({PYTHON}\)", script, re.M):
        theirs[name] += 1
    ours = lab.report("-l", f"tgid:{python.pid}").by("symbol", image=PYTHON)
    assert ours.most_common(1)[0][0] in dict(theirs.most_common(3))
    for name in {name for counts in (ours, theirs) for name, _ in counts.most_common(8)}:
        pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
        deviation = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        assert abs(ours[name] / ours.total() - theirs[name] / theirs.total()) < 5 * deviation, name


def test_stored_plus_lost_is_the_kernels_own_count(lab):
    def faults_so_far():
        return int(Path(f"/proc/{program.pid}/stat").read_text().split()[9])

    program = lab.start(
        lab.build("faults", "faults.c"), "50000", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    program.stdout.readline()
    wait_until(lambda: Path(f"/proc/{program.pid}/stat").read_text().split()[2] == "S")
    lab.run("opctl", "--start", "--event=page-faults:1", "--ring-size=4K", f"--pid={program.pid}")
    daemon, before = lab.daemon_pid(), faults_so_far()
    os.kill(daemon, signal.SIGSTOP)
    print(file=program.stdin, flush=True)
    program.stdout.readline()
    os.kill(daemon, signal.SIGCONT)
    lab.run("opctl", "--shutdown")

    report = lab.report()
    assert report.event["lost"] > 40000
    assert (
        report.total + report.event["lost"] == report.event["counted"] == faults_so_far() - before
    )
    assert [loss["cause"] for loss in report.event["losses"]] == ["ring_full"]
    assert "--ring-size" in report.stderr
    assert f"{report.event['lost']} lost" in lab.run("opreport").stdout


@needs_root
def test_rows_idle_and_filtered_are_what_is_stored_in_every_report(lab):
    program = lab.build("ratio", "ratio.c")
    lab.record("-e", "page-faults:3", "--system-wide", "sh", "-c", f"{program} 10; sleep 0.3")
    stored = dict(lab.query("SELECT event, sum(samples) FROM samples GROUP BY event"))
    choices = [
        "",
        "-l",
        "-d",
        "-g",
        "--idle",
        "-l -t 5",
        "-t 50",
        "ratio",
        "-x ratio",
        "-i quarter",
        "cpu:0",
    ]
    choices += ["--group-by=thread,cpu", "--lines", "--inline", "event:page-faults", "-l -m lib"]
    reports = [lab.report(*words.split()) for words in choices]
    reports += [
        lab.annotation(*words.split()) for words in ["", "ratio", "-t 20", "--exclude-file=*.c"]
    ]
    for report in reports:
        for event in report.events:
            assert event["samples"] + event["idle"] + event["filtered"] == stored[event["name"]]
    assert reports[0].event["filtered"] == reports[4].event["idle"] == 0
    assert reports[4].total == reports[0].total + reports[0].event["idle"]
    assert reports[5].event["filtered"] > 0


@needs_root
def test_idle_time_is_stated_and_left_out(lab):
    lab.record("--system-wide", "--duration=1")
    idle = lab.query("SELECT coalesce(sum(samples), 0) FROM samples WHERE idle")[0][0]
    if idle == 0:
        pytest.skip("no CPU was idle")
    assert lab.report("--idle").samples(application="[idle]") == idle
    assert f"{idle} idle" in lab.run("opreport", status=None).stdout
