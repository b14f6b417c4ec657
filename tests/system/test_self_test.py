"""opctl --check --self-test."""

import re
import shutil

import pytest
from support import ALICE, SOURCE, need, needs_root, sysctl

CHECKS = ["Sampling", "Shares", "Names", "Stacks", "Counting", "Kernel names"]
CHECKS += ["Waits", "Heap", "System calls"]
WORKLOAD = "../libexec/opsample/opsample-self-test"


def self_test(lab, *wrapper, program="opctl", **options):
    """Each check's verdict and details."""
    (lab.folder / "tmp").mkdir(exist_ok=True)
    (lab.folder / "tmp").chmod(0o1777)
    environment = {"TMPDIR": str(lab.folder / "tmp")}
    result = lab.run(*wrapper, program, "--check", "--self-test", env=environment, **options)
    assert list((lab.folder / "tmp").iterdir()) == [] and not lab.session.exists()
    lines = re.findall(r"^(.{20})(ok|WRONG|skipped) +(.*)", result.stdout, re.M)
    assert [check.strip() for check, _, _ in lines] == CHECKS, result.stdout
    return {check.strip(): (verdict, details) for check, verdict, details in lines}


def having(findings, verdict):
    return {check for check, (found, _) in findings.items() if found == verdict}


@needs_root
def test_root_passes_every_check_and_each_names_its_event(lab):
    findings = self_test(lab)
    assert having(findings, "ok") == set(CHECKS), findings
    assert all(re.match(r"[\w:-]+: ", details) for _, details in findings.values())


@needs_root
def test_user_passes_and_is_told_what_permits_the_rest(lab):
    if sysctl("perf_event_paranoid") != 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2")
    findings = self_test(lab, user=ALICE)
    assert having(findings, "ok") == set(CHECKS) - {"Kernel names", "System calls"}, findings
    assert "sysctl kernel.perf_event_paranoid=1" in findings["Kernel names"][1]


def test_machine_that_forbids_perf_events_is_no_wrong_result(lab):
    findings = self_test(lab, lab.build("forbid", "forbid_perf_events.c"))
    assert having(findings, "skipped") == set(CHECKS)
    assert "--cap-add=PERFMON" in findings["Sampling"][1]


@pytest.fixture
def own_copy(lab, programs):
    shutil.copytree(programs.parent, lab.folder / "copy")
    return lab.folder / "copy/bin"


@pytest.mark.parametrize(
    "check, right, wrong",
    [
        ("Shares", "spin(3 * turns, 5)", "spin(turns, 5)"),
        ("Stacks", "    self_test_first_caller(turns);", "    self_test_quarter(turns);"),
        ("Counting", "at += page)", "at += 2 * page)"),
        ("Waits", "self_test::kSleep)", "self_test::kSleep / 9)"),
        ("Heap", "self_test::kBlockSize)", "self_test::kBlockSize / 2)"),
        pytest.param(
            "System calls", "self_test::kCalls;", "self_test::kCalls - 1;", marks=needs_root
        ),
        pytest.param(
            "Kernel names",
            "::syscall(SYS_getrandom, bytes.data(), bytes.size(), kDoNotWait)",
            "::syscall(SYS_getcwd, bytes.data(), bytes.size(), kDoNotWait)",
            marks=needs_root,
        ),
    ],
)
def test_result_that_differs_from_the_known_answer_fails(lab, own_copy, check, right, wrong):
    folder = SOURCE / "opctl/control/self_test"
    source = (folder / "workload.cpp").read_text()
    assert source.count(right) == 1
    (lab.folder / "other.cpp").write_text(source.replace(right, wrong))
    flags = ["-std=c++20", "-O2", f"-I{SOURCE}", f"-Wl,--dynamic-list={folder}/exported.list"]
    lab.build(str(own_copy / WORKLOAD), "other.cpp", compiler="g++", flags=flags)
    assert having(self_test(lab, program=own_copy / "opctl", status=1), "WRONG") == {check}


def test_report_that_gives_a_wrong_name_fails(lab, own_copy, programs):
    (own_copy / "opreport").write_text(
        f'#!/bin/sh\n{programs}/opreport "$@" | sed s/self_test_quarter/self_test_run/\n'
    )
    assert having(self_test(lab, program=own_copy / "opctl", status=1), "WRONG") == {"Names"}


def test_stripped_workload_keeps_its_names(lab, own_copy):
    need("strip")
    lab.run("strip", own_copy / WORKLOAD)
    assert "Names" in having(self_test(lab, program=own_copy / "opctl"), "ok")
