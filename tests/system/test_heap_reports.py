"""The heap's events in each report, and --leaks."""

import gzip
import json
import re
import signal
import time

import pytest
from exports import callgrind_own_costs, message, svg_boxes, varints
from heaps import (
    BYTES,
    CALLS,
    KEEPS_FRAMES,
    LIVE,
    PEAK,
    Steps,
    assert_estimate,
    at_line,
    kept_bytes,
    verdicts,
    weights,
)
from pages import card, follow, tile, write_page
from support import line_of, wait_until
from terminals import on_a_terminal, without_colours

SOURCE = "heap_habits.c"
DISTANCE = 512 << 10


@pytest.fixture(scope="module")
def habits(shared_lab):
    """The previous session is the same without the leak."""
    program = shared_lab.build("habits", SOURCE, flags=KEEPS_FRAMES)
    shared_lab.record("--heap", program, 40, "tight")
    printed = shared_lab.record("--heap", program, 40).stdout.split()
    shared_lab.truth = dict(zip(["leak", "cache", "peak", "churn", "table"], map(int, printed)))
    return shared_lab


def test_each_habit_is_at_its_own_line(habits):
    allocated, live, peak = (habits.report("--lines", event) for event in (BYTES, LIVE, PEAK))
    for mark, truth in habits.truth.items():
        assert_estimate(at_line(allocated, SOURCE, mark)[1], truth, DISTANCE)
        if mark in ("peak", "churn"):
            assert at_line(live, SOURCE, mark) == (0, 0)
        else:
            assert at_line(live, SOURCE, mark) == at_line(allocated, SOURCE, mark)
    assert peak.rows[0]["line"] == line_of(SOURCE, "peak")
    assert at_line(peak, SOURCE, "peak") == at_line(allocated, SOURCE, "peak")
    assert_estimate(at_line(peak, SOURCE, "leak")[1], 101 * 200_000, DISTANCE)
    calls = habits.report("--lines", CALLS)
    assert_estimate(at_line(calls, SOURCE, "churn")[1], 400 * 5000, DISTANCE / 400)


def test_leaks_puts_the_leak_first_with_its_rate_and_clears_the_others(habits):
    found = verdicts(habits)
    assert list(found)[0] == "leak" and list(found.values()).count("growing") == 1
    assert (found["look_up"], found["load_table"]) == ("steady", "steady")
    assert "spike" not in found and "churn" not in found
    report = json.loads(habits.run("opreport", "--leaks", "--format=json").stdout)
    leak, half = report["rows"][0], report["time"]["until_ns"] / 2e9
    assert leak["line"] == line_of(SOURCE, "leak")
    assert 0.4 < leak["bytes_per_second"] * half / (habits.truth["leak"] / 2) < 1.7
    text = habits.run("opreport", "--leaks").stdout
    assert re.search(rf"leak does:\n.*\n +\+\S+ MiB/s +\S+ MiB +±\d+%  leak at {SOURCE}:", text)
    assert "No call path was seen" in habits.run("opreport", "--leaks", "session:previous").stdout
    assert list(verdicts(habits, "--own-code", "--since=1s"))[0] == "leak"


def test_mistyped_selection_is_not_taken_for_the_absence_of_leaks(habits):
    assert "nonsense has no samples" in habits.refusal("opreport", "--leaks", "nonsense")
    assert "is a session folder" in habits.refusal("opreport", "--leaks", "./session")
    # These may also be right, and select only what doesn't leak.
    for selection in ("--process=nonsense", "--focus=nonsense"):
        assert "leaves out every live block" in habits.run("opreport", "--leaks", selection).stderr


def test_leak_below_a_recursion_and_a_wrapper_is_one_row_at_its_line(lab):
    lab.record("--heap=1", lab.build("tree", "heap_recursive.c", flags=KEEPS_FRAMES))
    rows = json.loads(lab.run("opreport", "--leaks", "--format=json").stdout)["rows"]
    assert [(row["verdict"], row["weight"]) for row in rows] == [("growing", 750_000)]

    hint = lab.run("opreport", "--lines", "--own-code", LIVE).stderr
    (option,) = re.findall(r"--hide='?([^' ]+)", hint)
    top = lab.report("--lines", "--own-code", LIVE, f"--hide={option}").rows[0]
    assert top["line"] == line_of("heap_recursive.c", "leak")


def test_paths_freed_at_exit_count_with_what_they_reached_also_when_summed_up(lab):
    lab.record("--heap=1", lab.build("tidy", "heap_tidy.c", flags=KEEPS_FRAMES))
    assert verdicts(lab) == {"larger": "freed_at_exit", "smaller": "freed_at_exit"}
    (size,) = re.findall(r"(\S+ KiB) +smaller at", lab.run("opreport", "--leaks").stdout)
    assert f"and 1 more path, with {size}" in lab.run("opreport", "--leaks", "--rows=1").stdout


def test_leaks_says_when_it_has_few_samples(lab):
    lab.record("--heap=64K", lab.build("tree", "heap_recursive.c", flags=KEEPS_FRAMES))
    result = lab.run("opreport", "--leaks")
    samples = int(re.findall(r"from (\d+) sample", result.stdout)[0])
    assert ("record with --heap=2K" in result.stderr) == (0 < samples < 30)


def test_leaks_works_while_the_program_runs_and_after_it_is_killed(lab):
    program = lab.build("habits", SOURCE, flags=KEEPS_FRAMES)
    recorder = lab.start("operf", "-e", "cpu-clock", "--heap=64K", program, 1000)
    wait_until((lab.session / "control.sock").exists)
    time.sleep(5)
    assert verdicts(lab)["leak"] == "growing"
    pid = lab.report("--group-by=process", LIVE).rows[0]["pid"]
    lab.run("kill", "-KILL", pid)
    assert recorder.wait(60) == 128 + signal.SIGKILL
    assert [name for name, verdict in verdicts(lab).items() if verdict == "growing"] == ["leak"]


def test_what_short_processes_hold_at_their_ends_is_no_leak(lab):
    program = lab.build("steps", "heap_steps.c")
    loop = f"for i in $(seq 60); do echo keep 500 | {program}; sleep 0.03; done"
    lab.record("--heap=64K", "sh", "-c", loop)
    assert verdicts(lab)["keep"] == "too_short"
    assert_estimate(kept_bytes(lab), 60 * 5_000_000, 64 << 10)


def test_leak_whose_load_has_ended_is_found_with_the_time_that_the_report_names(lab):
    steps = Steps(lab, "operf", "-e", "cpu-clock", "--heap=4K")
    began = time.monotonic()
    for _ in range(60):
        steps.do("keep 50")
        time.sleep(0.03)
    time.sleep((time.monotonic() - began) / 3)
    steps.end()
    assert verdicts(lab)["keep"] == "steady"
    until = re.search(r"--until=\S+", lab.run("opreport", "--leaks").stderr)[0]
    assert verdicts(lab, until)["keep"] == "growing"
    assert "--leaks is about heap-live" in lab.refusal("opreport", "--leaks", PEAK, status=2)
    assert "since each process began" in lab.report(PEAK, "--since=1s").stderr


def test_live_bytes_are_those_at_the_end_of_the_selected_time(lab):
    steps = Steps(lab, "operf", "-e", "cpu-clock", "--heap=1")
    moments = []
    for line in ("keep 100", "keep 200", "drop 250"):
        steps.do(line)
        time.sleep(0.4)
        moments.append(time.time())
        time.sleep(0.4)
    steps.end()
    origin = json.loads(lab.run("opreport", "--format=json", LIVE).stdout)["time"]["origin_ns"]
    first, second, third = (f"{moment - origin / 1e9:.3f}s" for moment in moments)
    until = [kept_bytes(lab, f"--until={moment}") for moment in (first, second, third)]
    assert until == [1_000_000, 3_000_000, 500_000]
    assert kept_bytes(lab, f"--since={first}", f"--until={second}") == 3_000_000
    assert kept_bytes(lab, f"--since={first}", f"--until={second}", event=BYTES) == 2_000_000
    assert kept_bytes(lab, f"--until={first}", event=PEAK) == 1_000_000
    assert kept_bytes(lab, event=PEAK) == 3_000_000
    rows = json.loads(lab.run("opreport", "--timeline", "-l", "--format=json", LIVE).stdout)["rows"]
    levels = [row["weight"] for row in rows if row["symbol"] == "keep"]
    assert [level for level in levels if level in until] == until and max(levels) == 3_000_000
    assert re.search(
        r"keep +488 KiB +2.86 MiB │", lab.run("opreport", "--timeline", "-l", LIVE).stdout
    )


@pytest.mark.parametrize("event", [BYTES, CALLS, LIVE, PEAK])
def test_all_outputs_agree(habits, event):
    def output(*options):
        return habits.run("opreport", event, *options).stdout

    expected = {name: size for name, size in weights(habits.report("-l", event)).items() if size}
    total = sum(expected.values())
    folded = [line.rsplit(" ", 1) for line in output("--format=folded", "--no-inline").splitlines()]
    assert {stack.split(";")[-1]: int(size) for stack, size in folded} == expected
    assert +callgrind_own_costs(output("--format=callgrind", "--no-inline")) == expected
    assert svg_boxes(output("--format=flamegraph"))[()][0] == total
    assert output("--sql=SELECT sum(weight) FROM profile", "--format=csv").split()[1] == str(total)
    assert weights(habits.report("--own-code", event))["leak"] == expected["leak"]
    listed = habits.annotation(event)
    assert at_line(listed, SOURCE, "leak")[1] == expected["leak"]
    habits.run("oparchive", "-o", f"{event[8:]}.tar.zst")
    assert habits.report(event, f"archive:{event[8:]}.tar.zst").event["weight"] == total


def test_text_gives_sizes_and_says_how_far_to_trust_them(habits):
    text = habits.run("opreport", "-l", LIVE).stdout
    assert re.search(r"Total of heap-live: \d+ MiB ±\d+%, estimated from \d+ samples", text)
    assert "19 in 20 are within: 8.00 MiB ±50%, 128 MiB ±13%, 1.00 GiB ±5%" in text
    assert re.search(r"^[\d.]+MiB +[\d.]+ .* leak$", text, re.M)
    shown = without_colours(on_a_terminal(habits, "opreport", "--lines", LIVE, columns=100))
    assert re.search(r"MiB +±\d+% .*sink = malloc\(1000\)", shown)
    assert re.search(r"MiB .*malloc\(1000\)", habits.run("opannotate", "-s", LIVE).stdout)
    assert "only the heap's events have stacks" in habits.run("opreport", "--tree").stderr


def test_pprof_has_its_four_heap_types(habits):
    data = habits.run("opreport", "--format=pprof", "--event=heap-*", text=False).stdout
    profile = message(gzip.decompress(data))
    types = [
        [profile[6][kind[field][0]].decode() for field in (1, 2)]
        for kind in map(message, profile[1])
    ]
    sums = map(sum, zip(*(varints(message(sample)[2][0]) for sample in profile[2])))
    totals = {tuple(kind): total for kind, total in zip(types, sums)}
    events = {event["name"]: event["weight"] for event in habits.report().events}
    assert totals["alloc_objects", "count"] == events["heap-allocations"]
    assert totals["alloc_space", "bytes"] == events["heap-allocated"]
    assert totals["inuse_space", "bytes"] == events["heap-live"]
    assert_estimate(totals["inuse_objects", "count"], 400 * 200 + 6000 + 2000, DISTANCE / 1000)


def test_comparison_fails_on_growth_and_passes_without(habits):
    check = ["opreport", "--lines", LIVE, "--fail-above=25", "--diff"]
    failed = habits.run(*check, "previous", "current", status=3)
    assert re.search(rf"{SOURCE}:{line_of(SOURCE, 'leak')} has grown by \S+ MiB", failed.stderr)
    habits.run(*check, "current", "previous")


def test_comparison_takes_a_side_with_nothing_live(lab):
    program = lab.build("steps", "heap_steps.c")
    for line, status in [("churn 9000", None), ("churn 9000", 0), ("keep 9000", 3)]:
        lab.record("--heap", program, input=line)
        if status is not None:
            lab.run("opreport", "-l", LIVE, "--diff", "--fail-above=10", status=status)


def test_session_without_the_heap_says_how_to_get_it(lab):
    lab.record("sleep", "0.1")
    for option in ("--leaks", LIVE):
        assert "record with `operf --heap COMMAND`" in lab.refusal("opreport", option)


def test_optop_begins_with_all_that_is_live(lab):
    program = lab.build("habits", SOURCE, flags=KEEPS_FRAMES)
    options = ["-e", "cpu-clock", "--heap", "--window=1s", "--count=3"]
    last = lab.run("optop", *options, program, 100).stdout.split("heap-live:")[-1]
    assert re.search(r"MiB .* load_table\n", last)
    # The window may end just as one of churn's blocks is live, and that stands for 511 KiB.
    assert not re.search(r"[MG]iB .* churn\n", last)


def test_page_draws_the_live_heap_and_a_range_shows_what_is_left_of_it(habits, page):
    page.open(write_page(habits))
    live = habits.report("-l", LIVE)
    assert tile(page, "heap-live") == live.event["weight"]
    follow(page, "#tab-timeline")
    total = re.search(r"heap-live: (\S+ MiB)", habits.run("opreport", LIVE).stdout)[1]
    assert f"{total} at the end" in page.each(".lanes .faint")
    box = page.box("#live-heap")
    page.do("mouse.move", box["x"] + 0.6 * box["width"], box["y"] + 40)
    page.do("mouse.down")
    page.do("mouse.move", box["x"] + 0.9 * box["width"], box["y"] + 40)
    page.do("mouse.up")
    page.wait_for("document.querySelector('[aria-label=\"Top functions\"]')")
    hash = page.do("evaluate", "location.hash")
    since, until = re.search(r"since=([\d.]+)&until=([\d.]+)", hash).groups()
    allocated = weights(habits.report("-l", BYTES, f"--since={since}", f"--until={until}"))
    assert card(page, "Top functions") == {"leak": [allocated["leak"]]} and allocated["churn"] > 0
