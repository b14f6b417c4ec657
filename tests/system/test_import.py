"""perf.data files, with perf itself as the oracle."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest
from stacks import whole_share
from support import BENCH_WORKLOADS, PERFS_CHAINS, PYTHON, SQLITE_QUERY, WORKLOADS, need, needs_root

RECORD = "perf record -q -N --no-bpf-event -F 997".split()
MAPPING = re.compile(r"PERF_RECORD_MMAP2? (-?\d+)/-?\d+: \[(\w+)\((\w+)\) @ (\w+).*?\]: \S+ (.*)")


@pytest.fixture(autouse=True)
def perf_is_installed():
    need("perf")


def record(lab, *arguments):
    lab.run(*RECORD, "-o", "perf.data", *arguments)
    return lab.folder / "perf.data"


def perfs_counts(lab):
    """Samples by event, image and file offset, worked out from perf's own listing."""
    listing = lab.run(
        *"perf script -i perf.data --show-mmap-events --show-task-events -F pid,event,ip".split()
    )
    counts, mappings, kernel = Counter(), {}, 0
    for line in listing.stdout.splitlines():
        if found := MAPPING.search(line):
            pid, start, size, offset = (int(number, 0) for number in found.groups()[:4])
            kernel = offset if found[5].startswith("[kernel.kallsyms]") else kernel
            mappings.setdefault(pid, []).insert(0, (start, size, offset, found[5]))
        elif found := re.search(r"PERF_RECORD_FORK\((\d+):\d+\):\((\d+):", line):
            mappings[int(found[1])] = list(mappings.get(int(found[2]), []))
        elif found := re.search(r"PERF_RECORD_COMM exec: .*:(\d+)/", line):
            mappings[int(found[1])] = []
        elif "PERF_RECORD" not in line:
            pid, event, address = line.split()
            event, address = re.match(r"[\w-]+", event)[0], int(address, 16)
            place = ("vmlinux", address - kernel if kernel else 0)
            for start, size, offset, path in mappings.get(int(pid), []):
                if start <= address < start + size:
                    place = (path, address - start + offset)
                    break
            counts[event, *place] += 1
    return counts


def imported_counts(lab):
    rows = lab.query("SELECT event, image, offset, sum(samples) FROM samples GROUP BY 1, 2, 3")
    return Counter(
        {(event, image, offset % 2**64): samples for event, image, offset, samples in rows}
    )


def test_real_programs_have_perfs_counts_at_every_offset(lab):
    need(PYTHON, "g++", "sqlite3")
    script = f"{PYTHON} {BENCH_WORKLOADS}/interpreter.py 2 & sqlite3 :memory: '{SQLITE_QUERY}'; "
    record(
        lab,
        "-e",
        "cpu-clock",
        "sh",
        "-c",
        script + f"g++ -O1 -c {BENCH_WORKLOADS}/templates.cpp; wait",
    )
    assert "warning" not in lab.run("opctl", "--import", "perf.data").stderr
    counts = imported_counts(lab)
    assert counts == perfs_counts(lab)
    assert {"python3.11", "cc1plus"} <= {os.path.basename(image) for _, image, _ in counts}
    assert lab.report("-l").samples(symbol="sqlite3VdbeExec") > 50


@pytest.mark.parametrize(
    "form", ["several events", "zstd", "piped", "piped zstd", "build IDs in mappings"]
)
def test_every_form_of_the_file_has_perfs_counts(lab, form):
    events = ["-e", "cpu-clock"] + (["-e", "page-faults/period=2/"] if form != "zstd" else [])
    options = events + ["-z"] * ("zstd" in form) + ["--buildid-mmap"] * ("mappings" in form)
    command = ["sh", "-c", f"{lab.build('ratio', 'ratio.c')} 8 >/dev/null; /bin/true"]
    if "piped" in form:
        stream = lab.run(*RECORD, "-o", "-", *options, *command, text=False).stdout
        (lab.folder / "perf.data").write_bytes(stream)
        lab.run("opctl", "--import=-", input=stream, text=False)
    else:
        lab.run("opctl", "--import", record(lab, *options, *command))
    assert imported_counts(lab) == perfs_counts(lab)
    report = lab.report("-l")
    assert report.top("symbol", event="cpu-clock") == "three_quarters"
    assert ("ratio: the recording has no build ID" in report.stderr) == (
        "piped" in form or "zstd" in form
    )


@needs_root
def test_system_wide_file_names_the_kernel_and_earlier_processes(lab):
    reader = lab.start("cat", "/dev/zero", stdout=subprocess.DEVNULL)
    lab.run("opctl", "--import", record(lab, "-a", "-e", "cpu-clock", "sleep", "0.5"))
    report = lab.report("-l", f"tgid:{reader.pid}")
    assert re.search("read_zero|clear_user|rep_stos", report.top("symbol"))
    assert report.top("application") == os.path.realpath(shutil.which("cat"))
    assert [event["name"] for event in report.events] == ["cpu-clock"]


def test_file_of_a_killed_perf_gives_what_was_written(lab):
    program = lab.build("work", "named.c")
    perf = lab.start(
        *RECORD,
        "-e",
        "cpu-clock",
        "-m",
        "2",
        "-o",
        "perf.data",
        program,
        "100000",
        start_new_session=True,
    )
    time.sleep(2)
    os.killpg(perf.pid, signal.SIGKILL)
    assert (
        lab.run("opctl", "--import", "perf.data").stderr.count(
            "warning: perf.data breaks off at byte"
        )
        == 1
    )
    report = lab.report("-l")
    assert report.samples(symbol="work") > 100 and "could not be checked" in report.stderr


def test_names_come_only_from_the_recorded_build(lab):
    program = lab.build("work", "named.c", "-DNAME=recorded")
    record(lab, "-e", "cpu-clock", program)
    (lab.folder / "kept").mkdir()
    shutil.copy(program, lab.folder / "kept")
    lab.build("work", "named.c", "-DNAME=rebuilt")
    lab.run("opctl", "--import", "perf.data")
    assert set(lab.report("-l").by("symbol", image=program)) == {None}
    assert lab.report("-l", "--image-path=kept").top("symbol") == "recorded"


def test_build_replaced_during_the_recording_does_not_get_the_later_ones_names(lab):
    lab.build("prog", "named.c", "-DNAME=aaaa")
    lab.build("next", "named.c", "-DNAME=bbbb")
    record(lab, "-e", "cpu-clock", "sh", "-c", "./prog 400; mv next prog; ./prog 100")
    lab.run("opctl", "--import", "perf.data")
    names = lab.report("-l").by("symbol", image="prog")
    assert names[None] > 3 * names["bbbb"] > 0


def test_losses_are_counted_once(lab):
    program = lab.build("faults", "faults.c")
    script = f"kill -STOP $PPID; echo | {program} 20000; kill -CONT $PPID; sleep 0.2"
    lab.run(
        *"perf record -q -N --no-bpf-event -e page-faults -c 1 -m 16 -o perf.data sh -c".split(),
        script,
    )
    lab.run("opctl", "--import", "perf.data")
    event = lab.report().event
    assert event["lost"] > 10000 and 20000 < event["samples"] + event["lost"] < 21000


def test_corrupt_file_gives_what_can_be_read_and_one_warning(lab):
    # perf writes ring after ring, so on two CPUs the cut could take the samples' mapping.
    cpu = min(os.sched_getaffinity(0))
    program = lab.build("work", "named.c")
    lab.run("taskset", "-c", cpu, *RECORD, "-o", "perf.data", "-e", "cpu-clock", program)
    data = (lab.folder / "perf.data").read_bytes()
    start, size = (int.from_bytes(data[at : at + 8], "little") for at in (40, 48))
    middle = start + size * 2 // 3
    (lab.folder / "broken.data").write_bytes(data[:middle] + bytes(200) + data[middle + 200 :])
    warning = re.findall(
        r"warning: broken.data breaks off at byte (\d+)",
        lab.run("opctl", "--import=broken.data").stderr,
    )
    assert len(warning) == 1 and abs(int(warning[0]) - middle) < 200
    assert 100 < lab.report("-l").samples(symbol="work") < 250

    chance = random.Random(1)
    for _ in range(40):
        garbled = bytearray(data[: chance.choice([len(data), chance.randrange(len(data))])])
        for _ in range(10):
            garbled[
                chance.randrange(min(len(garbled), chance.choice([400, 2000, 10**9])))
            ] = chance.randrange(256)
        (lab.folder / "broken.data").write_bytes(garbled)
        result = lab.run("opctl", "--import=broken.data", status=None)
        assert "imported" in result.stderr or "broken.data" in result.stderr


def test_what_is_no_recording_is_refused_and_the_session_kept(lab):
    lab.record(lab.build("work", "named.c"), "50")
    os.mkfifo(lab.folder / "fifo")
    for path, words in [
        ("fifo", "regular"),
        ("/dev/zero", "regular"),
        ("work", "not a perf.data"),
        ("gone", "No such"),
    ]:
        assert words in lab.refusal("opctl", "--import", path)
    assert lab.report("-l").top("symbol") == "work"


def test_program_that_is_elsewhere_is_found_by_image_path_or_said_to_be_missing(lab):
    program = lab.build("ratio", "ratio.c")
    record(lab, "-e", "cpu-clock:u", "--call-graph=dwarf", *PERFS_CHAINS, program, "8")
    for folder in ("debug", "other", "right/below"):
        (lab.folder / folder).mkdir(parents=True)
    lab.build("other/ratio", "ratio.c", flags=["-O1"])
    lab.run("objcopy", "--only-keep-debug", program, "debug/ratio")
    program.rename(lab.folder / "right/below/ratio")

    for options in ([], ["--image-path=debug,other"]):
        said = lab.run("opctl", "--import=perf.data", *options).stderr
        assert f"build ID for {program}, so stacks" in said and "--image-path=DIR" in said
        said = lab.report("--children", "--image-path=right").stderr
        assert "import again with --image-path" in said and "-fasynchronous" not in said

    said = lab.run("opctl", "--import=perf.data", "--image-path=debug,other,right").stderr
    shutil.rmtree(lab.folder / "right")
    assert "warning" not in said and whole_share(lab) > 0.9
    assert lab.report("-l").top("symbol", image="ratio") is not None


def test_image_path_takes_folders_and_goes_with_import(lab):
    assert "cannot use nowhere" in lab.refusal("opctl", "--import=x", "--image-path=nowhere")
    assert "is for --import" in lab.refusal("opctl", "--status", "--image-path=.", status=2)


def test_code_from_perf_inject_gets_one_notice_for_its_lines(lab):
    need("node")
    node = ["node", "--perf-prof", "--no-turbo-inlining", WORKLOADS / "spin.js"]
    record(lab, "-e", "cpu-clock", "-k", "mono", *node)
    lab.run(*"perf inject -j -i perf.data -o injected.data".split(), status=None)
    if not list(lab.folder.glob("jitted-*.so")):
        pytest.skip("needs a perf that reads jitdump files")
    lab.run("opctl", "--import=injected.data")
    assert "hotScript" in lab.report("-l").top("symbol")
    said = lab.report("--lines").stderr
    assert said.count("from `perf inject -j`") == 1 and "reinstall" not in said
