"""What operf turns on in node and java, and that the command notices none of it."""

import json
import os
from pathlib import Path

import pytest
from support import WORKLOADS, need

SPIN = "function spin() { while (process.cpuUsage().user < 4e5) for (let i = 0; i < 1e6; i++); }"
SHOWING = """public class Shows { public static void main(String[] words) {
  System.out.println(String.join("|", words));
  System.err.println("java.options=" + System.getenv("JAVA_TOOL_OPTIONS"));
  System.exit(3); } }"""


@pytest.fixture
def node(lab):
    need("node")
    (lab.folder / "app").mkdir()
    (lab.folder / "temporary").mkdir()
    return {"cwd": lab.folder / "app", "env": {"TMPDIR": str(lab.folder / "temporary")}}


def added_flags(result):
    notices = [line for line in result.stderr.splitlines() if "--runtime-flags=no" in line]
    assert len(notices) <= 1
    return "".join(notices)


def has_named(lab, function):
    return lab.report("-l").samples(symbol=function) > 0


def test_node_has_the_same_output_and_status_and_leaves_no_files(lab, node):
    shows = "console.log(JSON.stringify([process.argv.slice(1), process.execArgv, process.env]))"
    (lab.folder / "app/app.js").write_text(f"{SPIN} spin(); {shows}; process.exit(3)")
    command = ["node", "--no-warnings", "app.js", "--perf-prof", "a b"]
    plain = lab.run(*command, status=3, **node)
    profiled = lab.record("-g", *command, status=3, **node)
    assert json.loads(profiled.stdout) == json.loads(plain.stdout)
    assert "--perf-prof" in added_flags(profiled) and has_named(lab, "spin")
    assert os.listdir(lab.folder / "app") == ["app.js"]
    assert os.listdir(lab.folder / "temporary") == []


def test_node_that_is_killed_leaves_no_files(lab, node):
    lab.record("node", "-e", "process.kill(process.pid, 9)", status=None, **node)
    assert os.listdir(lab.folder / "app") + os.listdir(lab.folder / "temporary") == []


@pytest.mark.parametrize("start", ["new Worker(file, {execArgv: process.execArgv})", "fork(file)"])
def test_workers_and_forked_children_run_and_are_named(lab, node, start):
    (lab.folder / "app/child.js").write_text(f"{SPIN} spin(); console.log('done')")
    imports = "const {Worker} = require('worker_threads'), {fork} = require('child_process');"
    (lab.folder / "app/app.js").write_text(f"{imports} const file = './child.js'; {start}")
    assert lab.record("node", "app.js", **node).stdout == "done\n"
    assert has_named(lab, "spin")


@pytest.mark.parametrize("line", ["#!/usr/bin/env node", "#!/usr/bin/env -S node --no-warnings"])
def test_script_that_names_node_in_its_first_line_gets_the_flags(lab, node, line):
    tool = lab.folder / "app/tool"
    tool.write_text(f"{line}\n{SPIN} spin(); console.log(process.argv[2], process.env.COLOUR)")
    tool.chmod(0o755)
    assert lab.record("env", "COLOUR=red", "./tool", "x", **node).stdout == "x red\n"
    assert has_named(lab, "spin")


def test_users_own_flags_and_variables_win(lab, node):
    assert added_flags(lab.record("node", "--no-perf-prof", "-e", "0", **node)) == ""
    own = lab.record("node", "--no-interpreted-frames-native-stack", "-e", "0", **node)
    assert "--perf-prof" in added_flags(own) and "interpreted" not in added_flags(own)
    node["env"]["NODE_OPTIONS"] = "--jitless"
    assert "--jitless" in lab.record("node", "-e", "0", **node).stderr


def test_node_that_is_left_alone_gets_a_notice_with_the_flags(lab, node):
    result = lab.record("-g", "--runtime-flags=no", "node", WORKLOADS / "lines.js", "ratio", **node)
    assert added_flags(result) == "" and not has_named(lab, "ratio")
    assert "--perf-prof" in lab.run("opreport", "-l").stderr
    assert "has no names" in lab.run("opreport", "-l", "--own-code").stderr


@pytest.mark.parametrize("name", ["node", "java"])
def test_other_program_of_the_same_name_gets_no_flags(lab, name):
    (lab.folder / name).write_bytes(Path("/bin/echo").read_bytes())
    (lab.folder / name).chmod(0o755)
    assert lab.record("-g", f"./{name}", "word").stdout == "word\n"


def test_java_has_the_same_output_and_status_and_its_own_flags_win(lab):
    need("java", "javac")
    (lab.folder / "Shows.java").write_text(SHOWING)
    lab.run("javac", "Shows.java")
    (lab.folder / "temporary").mkdir()
    env = {"TMPDIR": str(lab.folder / "temporary")}
    result = lab.record("-g", "java", "Shows", "a b", "-c", status=3, env=env)
    assert result.stdout == "a b|-c\n" and "java.options=null" in result.stderr
    assert "Picked up" not in result.stderr and os.listdir(lab.folder / "temporary") == []
    assert "+PreserveFramePointer" in added_flags(result)
    env = {"JAVA_TOOL_OPTIONS": "-XX:-PreserveFramePointer"}
    result = lab.record("-g", "java", "Shows", status=3, env=env)
    assert "PreserveFramePointer" not in added_flags(result)


def test_java_that_is_left_alone_gets_a_notice_with_the_flag(lab):
    need("java", "javac")
    lab.run("javac", "-d", ".", WORKLOADS / "Lines.java")
    lab.record("--runtime-flags=no", "java", "Lines", "ratio", 0.5)
    assert "-agentpath:" in lab.run("opreport", "-l").stderr
