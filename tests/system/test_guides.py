"""The commands of the README and the guides work as they are printed."""

import re
import shutil

import pytest
from support import SOURCE, need, needs_root

pytestmark = needs_root


def run_guide(lab, name):
    """The output of each line that follows a `$`, in a copy of the guides' examples."""
    need("g++", "/usr/bin/time")
    shutil.copytree(SOURCE / "docs/example", lab.folder, dirs_exist_ok=True)
    lab.folder.chmod(0o755)
    lines = re.findall(r"^\$ (?:sudo )?(.*)", (SOURCE / "docs" / name).read_text(), re.M)
    return [lab.run("bash", "-c", line).stdout for line in lines]


def test_the_tutorial_finds_the_line_and_confirms_the_fix(lab):
    outputs = run_guide(lab, "tutorial.md")
    hottest = next(output for output in outputs if "std::regex include" in output)
    assert "includes.cpp:13" in next(line for line in hottest.splitlines() if ".cpp:" in line)
    assert re.search(r"Total of .*\(-9\d\.\d%\) \*", outputs[-1])


def test_the_guide_to_waiting_runs(lab):
    assert any("Index::add" in output for output in run_guide(lab, "waiting.md"))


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
