"""Choosing events, listing them, and counting them with ocount."""

import csv
import io
import json
import os
import re
import statistics

import pytest
from hardware import assert_loop_is_counted, assert_split_by_both_events
from stacks import folded
from support import ALICE, need, need_package, needs_root, needs_x86, sysctl

SYSCALL = "syscalls:sys_enter_getppid"


def counts(lab, *arguments, **options):
    rows = json.loads(lab.run("ocount", "--format=json", *arguments, **options).stdout)["rows"]
    return {row["event"].removesuffix(":u"): row["count"] for row in rows}


def need_tracepoint(lab, name):
    if name not in lab.run("ophelp", name, status=None).stdout:
        pytest.skip(f"needs the tracepoint {name}")


def test_real_counters_split_the_loops_and_count_them(lab):
    if lab.run("ophelp", "-e", "cycles", "instructions", status=None).returncode != 0:
        pytest.skip("needs hardware counters")
    program = lab.build("loops", "counted_loops.c")
    lab.run("operf", "--preset=ipc", program, 5 * 10**8)
    assert_split_by_both_events(lab)
    assert_loop_is_counted(
        lab.run("ocount", "--format=json", "-e", "instructions:u", program, 10**8).stdout, 10**8
    )


@needs_root
def test_ocount_agrees_with_perf_stat_and_with_the_known_counts(lab):
    need("perf", "unshare")
    need_tracepoint(lab, SYSCALL)
    command = [lab.build("known", "known_counts.c"), "300"]
    events = f"page-faults,context-switches,{SYSCALL}"
    ours = counts(lab, "-e", events, *command)
    script = 'mount -t tracefs none /sys/kernel/tracing; exec perf stat -x, -e "$@"'
    listing = lab.run("unshare", "--mount", "sh", "-c", script, "sh", events, *command).stderr
    theirs = {row[2]: int(row[0]) for row in csv.reader(io.StringIO(listing)) if row[0].isdigit()}
    assert ours[SYSCALL] == theirs[SYSCALL] == 300
    assert (
        5000 < ours["page-faults"] < 5200 and abs(ours["page-faults"] - theirs["page-faults"]) < 20
    )
    # Beside the sleeps, a busy machine preempts it now and then.
    assert 290 <= min(ours["context-switches"], theirs["context-switches"])
    assert abs(ours["context-switches"] - theirs["context-switches"]) < 150


def test_children_can_be_left_out_and_the_status_is_passed_on(lab):
    assert (
        counts(lab, "--no-children", "-e", "faults", lab.build("known", "known_counts.c"))[
            "page-faults"
        ]
        < 200
    )
    lab.run("ocount", "-e", "faults", "sh", "-c", "exit 5", status=5)


def test_usual_events_are_shown_and_one_that_is_missing_is_never_zero(lab):
    result = lab.run("ocount", "true")
    lines = result.stdout.splitlines()
    assert lines[0] == "" and re.fullmatch(
        r"Events were actively counted for \d+ nanoseconds.", lines[1]
    )
    assert re.fullmatch(r"\tEvent +Count {20}% time counted", lines[3]) and len(lines) == 14
    assert re.fullmatch(r"\ttask-clock(:u)? +[\d,]+ +100.00 +# \d.\d\d CPUs used", lines[4])
    if lab.run("ophelp", "-d").stdout == "cpu-clock\n":
        assert (
            re.search(r"\tcycles\S* +not counted\n", result.stdout)
            and "no counter for cycles" in result.stderr
        )
        assert counts(lab, "true")["instructions"] is None
        assert "no hardware counters" in lab.refusal("ocount", "-e", "cycles", "true")


@needs_root
def test_kernel_event_is_not_shown_as_zero_without_root(lab):
    if sysctl("perf_event_paranoid") != 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2")
    lab.give_to(ALICE)
    assert counts(lab, "sleep", "0.01", user=ALICE)["context-switches"] is None
    assert "paranoid=1" in lab.refusal("operf", "-e", "cs", "true", user=ALICE)
    check = lab.run("opctl", "--check", user=ALICE).stdout
    assert re.search(
        r"own programs +yes\nThe kernel +no: .*paranoid=1.*\nThe whole system +no: .*paranoid=0",
        check,
    )


def test_threads_are_counted_apart_at_intervals(lab):
    program = lab.start(
        lab.build("lifecycle", "lifecycle.c", "-pthread"),
        "threads",
        "2",
        env={"THREAD_MS": "100000"},
    )
    lab.run("sleep", "0.1")
    text = lab.run(
        "ocount", "-e", "task-clock", "-t", "-p", program.pid, "-i", "100:3", "--format=csv"
    ).stdout
    rows = [row for row in csv.DictReader(io.StringIO(text)) if int(row["tid"]) != program.pid]
    assert (
        len(rows) == 6
        and len({row["tid"] for row in rows}) == 2
        and len({row["time_ns"] for row in rows}) == 3
    )
    assert all(0 < int(row["count"]) < 1.5 * int(row["elapsed_ns"]) for row in rows)


@needs_root
def test_cpus_are_counted_apart_for_a_duration(lab):
    lines = lab.run("ocount", "-s", "-c", "-b", "-e", "cpu-clock", "--duration=0.2").stdout.split()
    assert len(lines) == os.cpu_count()
    assert all(
        re.fullmatch(rf"{cpu},cpu-clock,\d{{9}},100.00", line) for cpu, line in enumerate(lines)
    )


def test_repeats_give_the_mean_and_the_spread(lab):
    program = lab.build("faults", "faults.c")
    script = f"echo >> runs; echo | {program} $(($(wc -l < runs) * 10000)) > /dev/null"
    document = json.loads(
        lab.run("ocount", "--repeat=3", "--format=json", "-e", "faults", "sh", "-c", script).stdout
    )
    (row,) = document["rows"]
    assert document["runs"] == 3 and 20000 < row["count"] < 21000
    assert row["spread"] == pytest.approx(statistics.stdev([10000, 20000, 30000]), rel=0.01)


@needs_root
def test_tracepoints_and_groups_are_sampled(lab):
    need_tracepoint(lab, SYSCALL)
    lab.run(
        "operf",
        "-e",
        "{SYSCALLS:sys_enter_getpp*,faults:1}",
        lab.build("known", "known_counts.c"),
        "100",
    )
    report = lab.report("-l")
    assert report.by("symbol", event=SYSCALL) == {"getppid": 100}
    assert report.samples(event="page-faults", symbol="main") >= 5000


@needs_root
def test_every_member_of_a_mixed_group_runs_on_whole_cpus(lab):
    arguments = ["-s", "-e", "{cpu-clock,page-faults:1}", lab.build("known", "known_counts.c")]
    lab.run("operf", *arguments)
    assert lab.report("-l").samples(event="page-faults", symbol="main") >= 5000
    arguments[2] = "{cpu-clock,page-faults}"
    assert counts(lab, *arguments)["page-faults"] >= 5000


def test_memory_preset_shows_the_path_that_touches_pages(lab):
    lab.run("operf", "--preset=memory", lab.build("faults", "faults.c"), "100", input="\n")
    path, samples = folded(lab).most_common(1)[0]
    assert path[0] == "_start" and path[-1] == "main" and samples >= 50


def test_multiplexed_event_is_scaled_and_flagged(lab):
    program = lab.build("work", "named.c")
    lab.make_session(
        program, range(lab.symbols(program)["work"][0], lab.symbols(program)["work"][0] + 10)
    )
    lab.change_session("UPDATE events SET enabled_ns = 400, running_ns = 100")
    report = lab.report()
    assert (report.total, report.event["weight"], report.event["running_share"]) == (10, 40, 0.25)
    assert (
        "scaled up from 25% of the time" in lab.run("opreport").stdout
        and "fewer events" in report.stderr
    )


def test_vmlinux_gives_lines_wherever_the_kernel_was_placed(lab):
    vmlinux = lab.build("vmlinux", "named.c", "-Wl,--defsym=_stext=main", "-no-pie")
    symbols = lab.symbols(vmlinux)
    lab.make_session(vmlinux, [symbols["work"][0]])
    lab.change_session("UPDATE images SET kind = 'kernel', anchor = '_stext', content_hash = ''")
    lab.change_session(f"UPDATE frames SET offset = {symbols['work'][0] - symbols['main'][0]}")
    assert lab.annotation().top("symbol", file="named.c") == "work"


@needs_x86
@pytest.mark.parametrize(
    "cpu, name, code",
    [
        ("skl", "unhalted_core_cycles", 0x3C),
        ("skl", "INSTRUCTION_RETIRED", 0xC0),
        ("skl", "BRANCH_INSTRUCTIONS_RETIRED", 0xC4),
        ("skl", "MISPREDICTED_BRANCH_RETIRED", 0xC5),
        ("skl", "LONGEST_LAT_CACHE:miss:u", 0x412E),
        ("skl", "LONGEST_LAT_CACHE:10000:0x41:0:1", 0x412E),
        ("skl", "LONGEST_LAT_CACHE:10000:MISS", 0x412E),
        ("amd64_fam17h_zen2", "CYCLES_NOT_IN_HALT", 0x76),
        ("amd64_fam17h_zen2", "amd64_fam17h_zen2::RETIRED_INSTRUCTIONS", 0xC0),
    ],
)
def test_vendors_names_encode_to_their_codes(lab, cpu, name, code):
    need_package("libpfm4")
    assert re.search(
        rf" type=4 config={code:#x}\b", lab.run("ophelp", "-c", cpu, "--encode", name).stdout
    )


@needs_x86
def test_list_is_searched_and_has_unit_masks(lab):
    need_package("libpfm4")
    assert lab.run("ophelp", "MAJOR-f").stdout == lab.run("opctl", "--list-events=major-f").stdout
    assert re.fullmatch(
        r"Software events:\n  major-faults +Page faults .*\n", lab.run("ophelp", "major-f").stdout
    )
    assert "      :MISS (0x41): " in lab.run("ophelp", "-c", "skl", "longest_lat").stdout
    assert "did you mean LONGEST_LAT_CACHE" in lab.refusal(
        "ophelp", "-c", "skl", "--encode=longest_lat_cach", status=2
    )
    assert "unit masks" in lab.refusal(
        "ophelp", "-c", "skl", "--encode=longest_lat_cache:mis", status=2
    )


@pytest.mark.parametrize("place", ["boot/vmlinux-{}", "lib/modules/{}/vmlinux"])
def test_kernels_debug_package_is_found_and_checked_by_build_id(lab, place):
    def install(release, *flags):
        file = lab.folder / "debug" / place.format(release)
        file.parent.mkdir(parents=True, exist_ok=True)
        return lab.build(str(file), "named.c", "-Wl,--defsym=_stext=main", "-no-pie", *flags)

    install("6.1.0-1-amd64", "-DNAME=other")
    vmlinux = install("6.1.0-2-amd64")
    symbols = lab.symbols(vmlinux)
    lab.make_session(vmlinux, [symbols["work"][0]])
    lab.change_session(
        "UPDATE images SET kind = 'kernel', path = 'vmlinux', anchor = '_stext', content_hash = ''"
    )
    lab.change_session(f"UPDATE frames SET offset = {symbols['work'][0] - symbols['main'][0]}")
    assert lab.annotation("--debug-dirs=debug").top("symbol", file="named.c") == "work"
    vmlinux.unlink()
    lines = lab.report("--lines", "--debug-dirs=debug")
    assert set(lines.by("file")) == {None} and "installed is another build" in lines.stderr
