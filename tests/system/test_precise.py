"""Stacks of precise samples, whose address is older than their registers and their stack."""

import shutil

import pytest
from support import BENCH_WORKLOADS, PYTHON, SQLITE_QUERY, need, needs_x86

pytestmark = needs_x86
SAMPLES = 400
PROGRAMS = {
    "one executable": [PYTHON, BENCH_WORKLOADS / "interpreter.py", 100],
    "shared libraries": ["sqlite3", ":memory:", SQLITE_QUERY.replace("2000000", "200000000")],
}


def stacks_in(lab, recording):
    """Each sample's callers, the nearest first, and how its stack ends."""
    shutil.rmtree(lab.session, ignore_errors=True)
    lab.run("opctl", "--import", recording)
    nodes = lab.query(
        """SELECT stacks.id, parent_id, path, offset, ending FROM stacks
        LEFT JOIN frames ON frames.id = frame_id LEFT JOIN images ON images.id = image_id"""
    )
    nodes = {node: rest for node, *rest in nodes}
    stacks = {}
    for sample, node in lab.query("SELECT tid, stack_id FROM samples"):
        callers = []
        while nodes[node][3] is None:
            node, path, offset, _ = nodes[node]
            callers.append((path, offset))
        stacks[sample] = callers, nodes[node][3]
    assert len(stacks) == SAMPLES
    return stacks


@pytest.mark.parametrize("command", PROGRAMS.values(), ids=PROGRAMS)
def test_stack_may_be_cut_but_has_no_false_caller(lab, command):
    need(command[0])
    if lab.run(lab.build("stale_ip", "stale_ip.c"), SAMPLES, *command, status=None).returncode:
        pytest.skip("needs permission to trace a child")
    truth = stacks_in(lab, "skid0.data")
    whole = {}
    for skid in (1, 10, 100):
        later = stacks_in(lab, f"later{skid}.data")
        stacks = stacks_in(lab, f"skid{skid}.data")
        for sample, (callers, ending) in stacks.items():
            assert ending == "whole" or (ending, callers) == ("skid", [])
            # The function may have been called anew meanwhile, which nothing can tell. That call
            # may even have returned, and have left its return address behind.
            above = callers[1:]
            is_of_a_later_call = not above or above == later[sample][0][-len(above) :]
            assert not callers or callers == truth[sample][0] or is_of_a_later_call
        whole[skid] = sum(callers == truth[sample][0] for sample, (callers, _) in stacks.items())
        kept = sum(bool(callers) for callers, _ in stacks.values())
        print(f"skid {skid}: {kept / SAMPLES:.0%} kept, {whole[skid] / SAMPLES:.0%} right")
        assert kept - whole[skid] < SAMPLES / 10
    assert whole[1] > SAMPLES / 3 and whole[10] > SAMPLES / 6
    assert "record without :p" in lab.run("opreport", "--tree").stderr
