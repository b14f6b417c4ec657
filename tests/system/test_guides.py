"""The commands of the README and the guides work as they are printed."""

import re
import shutil

import pytest
from support import PYTHON, SOURCE, need, needs_root

pytestmark = needs_root


PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]


def commands_of(name, until="\0"):
    """The lines that follow a `$`, and the shell scripts, before the heading `until`."""
    text = (SOURCE / "docs" / name).read_text().split(f"\n## {until}\n")[0]
    found = re.findall(r"^\$ (?:sudo )?([^\n]*)|^```sh\n(.*?)^```", text, re.M | re.S)
    # A script is an aside, and must not replace the session that the later lines read.
    return [line for line, _ in found if line] + [script for _, script in found if script]


def run_guide(lab, name, until="\0"):
    """The output of each command, in a copy of the guides' examples."""
    need("g++", "/usr/bin/time")
    shutil.copytree(SOURCE / "docs/example", lab.folder, dirs_exist_ok=True)
    lab.folder.chmod(0o755)
    return [lab.run("bash", "-ec", command).stdout for command in commands_of(name, until)]


def test_the_tutorial_finds_the_line_and_confirms_the_fix(lab):
    outputs = run_guide(lab, "tutorial.md")
    hottest = next(output for output in outputs if "std::regex include" in output)
    assert "includes.cpp:13" in next(line for line in hottest.splitlines() if ".cpp:" in line)
    assert re.search(r"Total of .*\(-9\d\.\d%\) \*", outputs[-1])


def test_the_guide_to_waiting_runs(lab):
    assert any("Index::add" in output for output in run_guide(lab, "waiting.md"))


def test_the_guide_to_memory_finds_the_leak(lab):
    *before, comparison = commands_of("memory.md", until="The four events")
    shutil.copytree(SOURCE / "docs/example", lab.folder, dirs_exist_ok=True)
    need("g++")
    leaks = [lab.run("bash", "-c", command).stdout for command in before][2]
    assert re.search(r"Still growing.*\n.*\n.* serve at pages.cpp:19", leaks)
    lab.record("--heap", "--duration=1s", "./pages", 60, status=None)
    assert re.search(r"-\d+\.\d% \* .* serve", lab.run("bash", "-c", comparison).stdout)


def test_the_guide_to_own_code_runs(lab):
    lab.build("own_lines", "own_lines.cpp", compiler="g++")
    *_, lines = run_guide(lab, "own-code.md", until="Where the cost went")
    assert "std::regex_search(text" in lines


def test_the_guide_to_comparing_runs(lab):
    env = {"OPSAMPLE_SESSION_DIR": None}
    comparison, recording = commands_of("comparing.md", until="Comparing")
    lab.run("bash", "-ec", recording, env=env)
    assert lab.run("bash", "-c", comparison, env=env).stdout.count("the mean of 5 runs") == 2
    each = [lab.report(f"session:./old{run}", env=env).total for run in range(1, 5)]
    assert lab.report("session:old*,o*", "session-exclude:old5", env=env).total == sum(each)


def test_the_guide_to_python_runs(lab):
    (lab.folder / "app.py").write_text("for _ in range(50):\n    sum(range(1_000_000))\n")
    (lab.folder / "python3").symlink_to(PYTHON)
    *_, script = commands_of("languages.md", until="Python")
    output = lab.run("bash", "-ec", f"PATH=.:$PATH; {script}").stdout
    assert "app.py:2" in output and (lab.folder / "graph.svg").exists()


@pytest.mark.parametrize("name", ["stacks.md", "page.md", "reports.md"])
def test_the_guides_scripts_run(lab, name):
    program = lab.build("program", "ratio.c")
    for side in ("old", "new", "session"):
        lab.record("-g", f"--session-dir={side}", program, 5)
    before = set(lab.folder.iterdir())
    for script in commands_of(name):
        lab.run("bash", "-ec", script, env={"TMPDIR": str(lab.folder)})
    assert set(lab.folder.iterdir()) > before


def options_shown(page):
    """Each command of opsample's in the page's code, as its program and its long options."""
    text = page.read_text()
    blocks = re.findall(r"^```.*?\n(.*?)^```", text, re.M | re.S)
    spans = re.findall(r"`([^`\n]+)`", text)
    programs = "opannotate|oparchive|opctl|ocount|operf|opfleet|ophelp|opreport|optop"
    for line in spans + [line for block in blocks for line in block.splitlines()]:
        for program, rest in re.findall(rf"(?:^|\$ |sudo |; )({programs}) ([^;#|]*)", line):
            # The options of a profiled command begin after its name.
            own = re.split(r"(?:^| )(?:\./|/usr/|node |java )", rest)[0]
            yield program, re.findall(r"(?<![\w-])--[a-z][\w-]*", own)


def test_every_option_that_the_manual_shows_is_one_of_its_program(lab):
    shown = {
        (program, option, page.name)
        for page in PAGES
        for program, options in options_shown(page)
        for option in options
    }
    helps = {name: lab.run(name, "--help").stdout for name in {each[0] for each in shown}}
    assert len(shown) > 100
    assert [each for each in shown if not re.search(rf" {each[1]}\b(?!-)", helps[each[0]])] == []


def readme_commands():
    rows = re.findall(r"^\| It .*?\| (.*?) \|", (SOURCE / "README.md").read_text(), re.M)
    found = [re.findall(r"`(?:sudo )?(.*?)`", row) for row in rows]
    return [commands for commands in found if "./program" in commands[0]]


@pytest.mark.parametrize("commands", readme_commands(), ids=lambda commands: commands[-1])
def test_the_readmes_answers_run(lab, commands):
    source = lab.folder / "program.c"
    source.write_text(
        "#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\nvoid* volatile kept;\n"
        "int main(void) { for (int i = 0; i < 99; ++i) {\n"
        "  kept = memset(malloc(1 << 20), 1, 1 << 20); usleep(2000); } }\n"
    )
    lab.record(lab.build("program", source))
    assert [lab.run(*command.split()).stdout for command in commands][-1]
