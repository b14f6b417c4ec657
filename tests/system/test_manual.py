"""The help and the manual pages agree, and the layers are as the manual says."""

import re
from collections import Counter

import pytest
from support import SOURCE

PAGES = sorted(page for page in SOURCE.glob("man/*.1") if page.stem != "opcontrol")


def documented(page):
    """The options that head a paragraph."""
    heads = " ".join(re.findall(r"^\.T[PQ]\n(.*)", page.read_text(), re.M))
    return set(re.findall(r"(?<![\w-])(--[\w-]+|-[\w%?](?![\w-]))", heads.replace("\\-", "-")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_help_and_manual_have_the_same_options(lab, page):
    lines = re.findall(r"^ {2,6}(?:(-.), )?(--[\w-]+)", lab.run(page.stem, "--help").stdout, re.M)
    in_help = {spelling for line in lines for spelling in line if spelling} | {"-?"}
    shared = set()
    if "described in\n.BR opreport (1)" in page.read_text():
        shared = documented(SOURCE / "man/opreport.1")
    assert in_help - shared - documented(page) == set()
    assert documented(page) - in_help == set()


def layers_in_the_manual(top):
    manual = (SOURCE / "docs/architecture.md").read_text()
    layers = re.findall(rf"^\| `({top}/[\w/]+)/`", manual, re.M)
    folders = {str(file.parent.relative_to(SOURCE)) for file in SOURCE.glob(f"{top}/*/**/*.h")}
    assert set(layers) == folders
    return layers


def test_a_stage_of_the_daemon_includes_only_those_above_it_in_the_manual():
    layers = layers_in_the_manual("daemon")
    # The files that wire the stages together stand between them and `control/`.
    layers.insert(layers.index("daemon/control"), "daemon")
    breaches = [
        f"{file.relative_to(SOURCE)} includes {header}"
        for index, layer in enumerate(layers)
        for file in (SOURCE / layer).glob("*.*")
        for header in re.findall(r'^#include "(daemon/.*)"', file.read_text(), re.M)
        if header.rpartition("/")[0] not in layers[: index + 1] and file.name != "main.cpp"
    ]
    assert breaches == []


def test_a_layer_includes_only_those_above_it_in_the_manual():
    layers = layers_in_the_manual("libsample")
    allowed = {layer: layers[: index + 1] for index, layer in enumerate(layers)} | {
        "daemon": [*layers[: layers.index("libsample/record")], "daemon"],
        "opctl": [*layers, "opctl"],
        "opannotate": [*layers, "opannotate"],
        "opreport": [*layers, "opreport"],
        "opfleet": [*layers, "opfleet"],
    }
    breaches = [
        f"{file.relative_to(SOURCE)} includes {header}"
        for folder, visible in allowed.items()
        for pattern in ("*.h", "*.cpp")
        for file in (SOURCE / folder).rglob(pattern)
        for header in re.findall(r'^#include "(.*/.*)"', file.read_text(), re.M)
        if not header.startswith(tuple(f"{other}/" for other in visible))
    ]
    assert breaches == []


def test_each_source_is_built_exactly_once():
    lists = [*SOURCE.glob("units/*.cpp"), *SOURCE.glob("*/Makefile.inc")]
    # A file that has a rule of its own is named there again.
    texts = [re.sub(r"(?m)^\S+\$\(OBJEXT\):.*(\n\t.*)*", "", file.read_text()) for file in lists]
    built = Counter(name for text in texts for name in re.findall(r"[\w/]+\.cpp", text))
    folders = (
        "agent",
        "daemon",
        "libsample",
        "opannotate",
        "opctl",
        "opfleet",
        "opreport",
        "tests/unit",
        "units",
    )
    sources = [file for folder in folders for file in (SOURCE / folder).rglob("*.cpp")]
    assert [str(file) for file in sources if built[str(file.relative_to(SOURCE))] != 1] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_help_opens_with_examples_that_the_program_takes(lab, page):
    examples = lab.run(page.stem, "--help").stdout.split("\n\n")[1]
    commands = re.findall(rf"^  {page.stem} (.*?)(?:  |$)", examples, re.M)
    assert examples.startswith("Examples:") and len(commands) >= 2
    for command in commands:
        lab.run(page.stem, "--help", *command.split())
