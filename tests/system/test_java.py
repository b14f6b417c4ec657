"""Java's methods and lines, as the JVMTI agent tells of them."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest
from stacks import folded, whole_share
from support import ALICE, BENCH_WORKLOADS, WORKLOADS, assert_share, line_of, need, needs_root


@pytest.fixture
def agent(lab):
    need("java", "javac")
    path = Path(os.environ["OPSAMPLE_BUILD"], "libexec/opsample/libopsample-jvmti.so")
    if not path.exists():
        pytest.skip("needs a build with a JDK's headers")
    shutil.copy(WORKLOADS / "Lines.java", lab.folder)
    lab.run("javac", "Lines.java")
    return path


def assert_one_to_three(lab, *options):
    lines = lab.report("--lines", "--frames=script", *options).by("line", file="Lines.java")
    one, three = (lines[line_of("Lines.java", mark)] for mark in ("one", "three"))
    assert one + three > 0.9 * lines.total()
    assert_share(one, one + three, 0.25)


@pytest.mark.parametrize("user", [None, pytest.param(ALICE, marks=needs_root)])
def test_java_has_a_quarter_and_three_quarters_on_its_lines(lab, agent, user):
    if user:
        lab.give_to(user)
    lab.record("-g", "java", "Lines", "ratio", user=user)
    assert_one_to_three(lab, *([] if user is None else [f"--session-dir={lab.session}"]))
    assert whole_share(lab) > 0.95


def test_inlined_method_is_a_frame_below_the_line_that_calls_it(lab, agent):
    lab.record("-g", "java", "Lines", "inlined")
    stacks = folded(lab, "--frames=script")
    assert stacks.most_common(1)[0][0][-2:] == ("Lines.inlined", "Lines.step")
    assert lab.report("--lines=innermost", "--frames=script").top("line") == line_of(
        "Lines.java", "step"
    )


def test_inlined_methods_belong_to_their_own_files(lab, agent):
    lab.run("javac", "-d", ".", BENCH_WORKLOADS / "Orders.java")
    lab.record("-g", "java", "Orders")
    names = {name for path in folded(lab, "--frames=script") for name in path}
    assert any("LambdaForm" in name for name in names)
    own = {name for path in folded(lab, "--own-code") for name in path}
    assert "Orders.serve" in own and not any(re.match("java[.]|opsample", name) for name in own)
    rows = lab.report("-l", "--own-code").rows
    assert {row["image"] for row in rows if row["symbol"].startswith("Orders")} == {"Orders.java"}


def test_source_and_code_are_shown_after_the_files_have_gone(lab, agent):
    lab.record("java", "Lines", "ratio", 0.5)
    for name in ("Lines.java", "Lines.class"):
        (lab.folder / name).unlink()
    assert re.search(r"\d.*line:three", lab.run("opannotate", "-s", "Lines.java").stdout)
    assert "mul" in lab.run("opannotate", "-a", "-i", "Lines.ratio").stdout


def test_interpreted_frames_say_that_they_are(lab, agent):
    lab.record("-g", "java", "-Xint", "Lines", "ratio", 0.5)
    assert lab.report("-l").top("symbol") == "[interpreted Java]"


@needs_root
@pytest.mark.parametrize("way", ["flag", "jcmd"])
def test_service_that_has_the_agent_is_named_by_a_later_recording(lab, agent, way):
    flags = [f"-agentpath:{agent}"] if way == "flag" else []
    service = lab.start("java", "-XX:+PreserveFramePointer", *flags, "Lines", "ratio", 60)
    time.sleep(1.5)
    if way == "jcmd":
        assert "return code: 0" in lab.run("jcmd", service.pid, "JVMTI.agent_load", agent).stdout
    lab.record("-g", f"--pid={service.pid}", "--duration=1")
    assert lab.report("-l").top("symbol") == "Lines.ratio"
    if way == "flag":
        assert_one_to_three(lab)


def test_agent_that_cannot_write_costs_only_names(lab, agent):
    limited = f"ulimit -f 1; exec java -XX:-UsePerfData -agentpath:{agent} Lines ratio 0.1"
    result = lab.run("sh", "-c", limited)
    assert result.stdout + result.stderr == ""


def test_agent_needs_only_the_c_library(lab, agent):
    needed = re.findall(r"NEEDED.*\[(.*)\]", lab.run("readelf", "-d", agent).stdout)
    assert needed and all(re.match("libc.so|libpthread|ld-linux", name) for name in needed)
