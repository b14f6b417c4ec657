"""An idea has one flag in every program that has it, and the other spellings still work."""

import json
import re

import pytest

RECORDERS = "operf opctl optop"
REPORTS = "opreport opannotate oparchive"
PROGRAMS_WITH = {
    "--event": f"{RECORDERS} {REPORTS} ocount opfleet",
    "--pid": f"{RECORDERS} {REPORTS} ocount opfleet",
    "--tid": f"{RECORDERS} {REPORTS} ocount opfleet",
    "--cpu": f"{RECORDERS} {REPORTS} ocount",
    "--session-dir": f"{RECORDERS} {REPORTS} opfleet",
    "--separate-cpu": "operf opctl ocount",
    "--separate-thread": "operf opctl ocount",
    "--output-file": "operf opreport ocount opfleet",
    "--output-dir": "opannotate oparchive",
    "--interval": "optop ocount opfleet",
    "--count": "optop ocount",
    "--keep": f"{RECORDERS} opfleet",
    "--fleet": "opreport opannotate opfleet",
    "--format": "opctl ocount opreport opannotate opfleet",
    "--rows": "opreport opannotate optop",
}


@pytest.mark.parametrize("flag", PROGRAMS_WITH)
def test_each_program_has_the_common_flag(lab, flag):
    for program in PROGRAMS_WITH[flag].split():
        assert re.search(rf"^  (-., |    ){flag}[= \[]", lab.run(program, "--help").stdout, re.M)


def test_ocount_takes_both_spellings(lab):
    def events(*options):
        lab.run("ocount", "--format=json", *options, "sleep", 5, status=None)
        lines = (lab.folder / "out").read_text().splitlines()
        return [[row["event"] for row in json.loads(line)["rows"]] for line in lines]

    usual = events("--event=page-faults", "--interval=50ms", "--count=2", "--output-file=out")
    assert usual == events("--events=page-faults", "--time-interval=50:2", "-f", "out")
    assert len(usual) == 2 and usual[0][0].startswith("page-faults")
    assert "give --interval" in lab.refusal("ocount", "--count=2", "true", status=2)


def test_opctl_stores_the_same_settings_for_both_spellings(lab):
    def settings(*options):
        lab.run("opctl", *options)
        return (lab.session / "settings.conf").read_text()

    usual = settings("--separate-cpu", "--separate-thread", "--events=page-faults")
    assert usual != settings("--separate=none", "--event=default")
    assert usual == settings("--separate=thread,cpu", "--event=page-faults")


def test_operf_writes_the_picture_that_the_files_name_asks_for(lab):
    program = lab.build("ratio", "ratio.c")
    for name, start in (("out.HTML", "<!doctype html"), ("out.svg", "<svg")):
        lab.record("-o", name, program, 5)
        assert start in (lab.folder / name).read_text()[:300].lower()
    assert "--session-dir" in lab.refusal("operf", "-o", "perf.data", "true", status=2)
