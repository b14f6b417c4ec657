"""Scripts and converters that were written for OProfile."""

import os
import re
import shlex

import pytest
from stacks import CHAIN_FLAGS
from support import SOURCE, WORKLOADS, need, needs_root

PERCENT = r"( ?\d+\.\d+|      0|\d\.\de-\d\d)"


@pytest.fixture(scope="module")
def awkward(shared_lab):
    """Two programs with stacks, in a folder whose name would break a converter's columns."""
    folder = shared_lab.folder / "my code: v2"
    folder.mkdir()
    source = folder / "chains.c"
    source.write_text((WORKLOADS / "chains.c").read_text())
    chains = shared_lab.build(folder / "chains", f"{folder.name}/chains.c", flags=CHAIN_FLAGS)
    ratio = shared_lab.build("ratio", "ratio.c")
    shared_lab.record("-g", "sh", "-c", f"{shlex.quote(str(chains))} split; {ratio} 5")
    return shared_lab


def test_converters_get_one_column_of_a_separated_session(lab):
    work = lab.build("work", "named.c")
    lab.record("-gt", "sh", "-c", f"{work} 50; {work} 50")
    assert lab.run("opreport", "-l").stdout.count("samples  %") > 1
    for layout in ("-gdf", "-cgf"):
        assert lab.run("opreport", layout).stdout.count("samples  %") == 1


def test_op2calltree_gets_each_applications_total(awkward):
    need("op2calltree")
    awkward.run("op2calltree", input=awkward.run("opreport", "-gdf").stdout)
    converted = {}
    for file in awkward.folder.glob("oprof.out.*"):
        text = file.read_text()
        costs = re.findall(r"^0x\w+ \d+ (\d+)$", text, re.M)
        assert f"\nsummary: {sum(map(int, costs))}\n" in text
        converted[file.name.removeprefix("oprof.out.")] = sum(map(int, costs))
    totals = awkward.report().by("application")
    assert converted == {os.path.basename(path): count for path, count in totals.items()}
    assert "\nfn=three_quarters\n" in (awkward.folder / "oprof.out.ratio").read_text()


def test_gprof2dot_gets_the_calls_and_their_counts(awkward):
    script = SOURCE / "tests/tools/gprof2dot.py"
    need(str(script))
    graph = awkward.run(
        "/usr/bin/python3",
        script,
        "-f",
        "oprofile",
        "-n0",
        "-e0",
        "--show-samples",
        input=awkward.run("opreport", "-cgf").stdout,
    ).stdout
    edges = set(re.findall(r':(\w+)" -> ".*?:(\w+)" \[', graph))
    assert {("main", "function_1"), ("function_2", "delay"), ("main", "quarter")} <= edges
    assert ("main", "main") not in edges
    report = awkward.report("--inline")  # as in the graph, inlined code has its own samples
    share = float(re.search(r"\\nthree_quarters\\n[\d.]+%\\n\(([\d.]+)%\)", graph)[1])
    assert share == pytest.approx(
        100 * report.samples(symbol="three_quarters") / report.total, abs=0.01
    )


@pytest.mark.parametrize(
    "command, layout",
    [
        (
            "opreport",
            rf"^ *cpu-clock\|\n  samples\|      %\|\n-{{18}}\n[ \d]{{9}} {PERCENT} chains$",
        ),
        (
            "opreport -l -l --threshold 1% -D smart",
            r"^samples  %        (image name {15})?app name {17}symbol name$",
        ),
        (
            "opreport -lgwa -t=1 ratio -x",
            r"^vma      samples  cum. samples  %        cum. %     linenr info {17}symbol name\n"
            r"0000\w{4} \d",
        ),
        (
            "opreport -dn image:*/ratio -i quarter,three_quarters",
            rf"\A0000\w{{4}} [\d ]{{9}}{PERCENT}  three_quarters\n  0000",
        ),
        (
            "opreport -c% -m lib,unitmask unit-mask:0x00 count:1003009",
            r"^-{79}\n(  .*\n)*\S.* leaf\n(  .*\n)*  .* leaf \[self\]\n-{79}$",
        ),
        (
            "opreport -lrs symbol,vma lib-image:ratio image-exclude:chains",
            r" three_quarters\n.* quarter$",
        ),
        (
            "opreport -l ratio { } {}",
            rf"^samples  %        diff %    .*\n[\d ]{{9}}{PERCENT}  \+0.0000   .*three_quarters$",
        ),
        (
            "opannotate -s -m all --include-file=ratio.c",
            r'^/\* \n \* Total samples for file : ".*ratio.c"\n \* \n \* [ \d]{6} ',
        ),
        (
            "opannotate -a --objdump-params -l ratio -e quarter",
            r"^0{12}\w{4} <three_quarters>: /\* three_quarters total: [ \d]{6} ",
        ),
        ("ophelp", r"^cpu-clock: \(counter: all\)\n\t.* \(min count: 10000\)$"),
        ("opcontrol -l", r"^page-faults: \(counter: all\)\n\t.* \(min count: 1\)$"),
        ("env LIBPFM_FORCE_PMU=skl ophelp CPU_CLK_UNHALTED", r"\A60\n\Z"),
        ("ophelp -c ix86arch -u LLC_MISSES:6000:0x41", r"\A65\n\Z"),
        ("opreport -ln -p .,missing image:ratio,absent", r"\A.* three_quarters$"),
        ("ophelp -u r1844124:1000", r"\A65\n\Z"),
        ("ophelp -E r1844124:1000", rf"\A{0x1840000}\n\Z"),
        ("ophelp -ei --callgraph 2 page-faults:0:0:1", r"\A\Z"),
        ("operf -u", "^Usage: operf"),
        ("ocount --us", "^Usage: ocount"),
        (
            "ocount -e PAGE-FAULTS:0:0:1 true",
            r"^\tEvent {23}Count {20}% time counted\n\tPAGE-FAULTS:0x0:0:1 {9}[\d, ]{25}100.00$",
        ),
        (
            "ocount -b -i 100:1 -e page-faults:0:0:1 sleep 1",
            r"\A\ntimestamp,\d+\npage-faults:0x0:0:1,\d+,100.00\n\Z",
        ),
        (f"ocount -b -i 100:1 -e page-faults:u -p {os.getpid()}", r"\A\nt:\d+\n"),
    ],
    ids=lambda value: re.sub(r"\d{3,}", "N", value)[:30] if value.startswith("o") else "",
)
def test_flags_give_oprofiles_layouts(awkward, command, layout):
    assert re.search(layout, awkward.run(*command.split()).stdout, re.M)


def test_unit_mask_selects_among_events(lab):
    lab.record(lab.build("work", "named.c"), 100)
    lab.change_session("UPDATE events SET name = 'l2_rqsts:0x24', unit = 'events'")
    assert "with a unit mask of 0x24" in lab.run("opreport", "unit-mask:1,36").stdout
    assert "no such event" in lab.refusal("opreport", "unit-mask:0")


@pytest.mark.parametrize(
    "command",
    [
        "opcontrol --buffer-size=1 --buffer-watershed 2 --cpu-buffer-size=3 --kernel-range=1,2 "
        "--xen=x --active-domains=1 --s390hwsampbufsize=4 --verbose all",
        "operf --lazy-conversion --verbose debug true",
        "ocount --verbose true",
        "opreport --verbose all",
        "opannotate -s --verbose stats",
        "oparchive -l --verbose stats",
    ],
    ids=lambda command: command.split()[0],
)
def test_what_means_nothing_today_gets_a_notice(lab, command):
    lab.record(lab.build("work", "named.c"), 50)
    noticed = re.findall(r"(--[\w-]+) means nothing here", lab.run(*command.split()).stderr)
    assert noticed == re.findall(r"--[\w-]+", command)


def test_xml_is_refused_with_a_pointer(lab):
    assert "--format=json" in lab.refusal("opreport", "-lX", status=2)
    assert "--list-events" in lab.refusal("ophelp", "--xml", status=2)


def test_status_gives_an_event_under_the_name_that_it_was_given(lab):
    lab.run("opcontrol", "--setup", "-e=CPU_CLK_UNHALTED:100000", "-p", "kernel", "--no-vmlinux")
    assert lab.run("opcontrol", "--status").stdout.startswith(
        f"Daemon not running\nSession-dir: {lab.session}\nEvent 0: CPU_CLK_UNHALTED:100000:0:1:1\n"
        "Separate options: library kernel\nvmlinux file: none\nImage filter: none\n"
        "Call-graph depth: 0\n"
    )


def columns_of(text, name):
    return list(map(int, re.search(rf"^(.*) {name}$", text, re.M)[1].split()[::2]))


@needs_root
def test_separated_sessions_have_a_column_for_each_cpu_or_task(lab):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    work = lab.build("work", "named.c")
    lab.run("opcontrol", "--start", "-e", "cpu-clock", "--separate=all", f"--image={work}")
    for cpu in cpus:
        lab.run("taskset", "-c", cpu, work, 100)
    lab.run("opcontrol", "--shutdown")
    rows = lab.report("--group-by=cpu,thread,symbol").where(symbol="work")
    selection = ["-li", "work"]

    for merged, key, line in [
        ("tgid", "cpu", "Samples on CPU"),
        ("cpu", "tid", "Processes with a thread ID of"),
        ("cpu,tid", "pid", "Processes with a thread group ID of"),
    ]:
        parts = sorted((row[key], row["samples"]) for row in rows)
        text = lab.run("opreport", *selection, "-m", merged).stdout
        assert re.findall(f"^{line} (.*)", text, re.M) == [str(part) for part, _ in parts]
        assert columns_of(text, "work") == [samples for _, samples in parts]
    assert (
        f"{f'cpu:{cpus[0]}':>17}|{f'cpu:{cpus[1]}':>17}|"
        in lab.run("opreport", "-m", "tgid").stdout
    )
    margin = re.search(r"^(.*) :.*line:work", lab.run("opannotate", "-s", "-m", "cpu").stdout, re.M)
    assert len(margin[1].split()) == 4

    total = sum(row["samples"] for row in rows)
    both = lab.run("opreport", *selection)
    assert columns_of(both.stdout, "work") == [total] and "--merge=cpu" in both.stderr
    assert lab.report(*selection, "-m", "cpu").total == total
