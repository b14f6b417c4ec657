"""Trees, call graphs and exports, and the programs that read them."""

import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from stacks import build_chains, ending_in, folded
from support import line_of, need, need_package


@pytest.fixture
def split(lab):
    lab.record("-g", build_chains(lab), "split")
    return lab


def inclusive(lab, *options):
    return {
        row["symbol"]: row["inclusive_samples"] for row in lab.report("--children", *options).rows
    }


def test_every_report_agrees_on_inclusive_costs(split):
    stacks = folded(split)
    expected = {
        name: sum(samples for path, samples in stacks.items() if name in path)
        for name in ("main", "function_1", "function_2")
    }
    assert expected.items() <= inclusive(split, "-l").items()
    for options in (["--tree"], ["-c"]):
        rows = split.report(*options).rows
        assert expected.items() <= {row["symbol"]: row["inclusive_samples"] for row in rows}.items()
    callers = split.report("--tree=callers").rows
    assert (callers[0]["symbol"], callers[1]["symbol"], callers[2]["symbol"]) == (
        "leaf",
        "delay",
        "function_2",
    )
    assert callers[2]["inclusive_samples"] == sum(
        n for path, n in ending_in(stacks, "leaf").items() if "function_2" in path
    )

    (line,) = split.annotation("--children").where(
        file="chains.c", line=line_of("chains.c", "call_2")
    )
    assert line["samples"] <= 2 and expected["function_2"] - line["inclusive_samples"] <= 2
    assert re.search(
        rf"^ *{line['inclusive_samples']} .*line:call_2 /\* calls: ",
        split.run("opannotate", "-s", "--children").stdout,
        re.M,
    )


def test_call_graph_has_oprofiles_blocks(split):
    blocks = split.run("opreport", "-c", "--no-inline", "-i", "leaf").stdout.split("-" * 79 + "\n")
    assert blocks[0].splitlines()[-1] == "samples  %        image name               symbol name"
    (block,) = [block.splitlines() for block in blocks if re.search(r"^0 .* delay$", block, re.M)]
    assert [(line[0] == " ", line.split(None, 3)[3]) for line in block] == [
        (True, "function_1"),
        (True, "function_2"),
        (False, "delay"),
        (True, "leaf"),
        (True, "delay [self]"),
    ]
    assert int(block[0].split()[0]) + int(block[1].split()[0]) == int(block[3].split()[0])


def test_tree_is_pruned_by_its_threshold(split):
    names = {row["symbol"] for row in split.report("--tree", "-t", "50").rows}
    assert "function_2" in names and "function_1" not in names


def test_focus_ignore_and_hide(split):
    whole = inclusive(split)
    assert split.report("--focus=^function_1$").total == whole["function_1"]
    assert (
        split.report("--ignore", "function_[13]").total
        == split.report().total - whole["function_1"]
    )
    hidden = folded(split, "--hide=leaf|delay", "--hide=libc")
    assert hidden.most_common(1)[0][0] == ("_start", "main", "function_2")
    assert split.report("-l", "--hide=leaf|delay").top("symbol") == "function_2"
    assert "regular expression" in split.refusal("opreport", "--focus=f(", status=2)


def test_recursion_counts_once_and_can_be_folded(lab):
    lab.record("-g", build_chains(lab), "recurse", "20")
    costs = inclusive(lab)
    assert costs["leaf"] <= costs["recurse"] <= costs["main"]
    (path,) = ending_in(folded(lab, "--fold=recursion"), "leaf")
    assert path[-4:] == ("main", "recurse", "delay", "leaf")


@pytest.mark.parametrize("view", ["-c", "-cg", "--tree -g", "--tree -g --diff"])
def test_no_inline_holds_where_lines_are_read(lab, view):
    program = lab.build("inlined", "inlined.c")
    lab.record("-g", program)
    lab.record("-g", program)
    assert "innermost" in lab.run("opreport", *view.split()).stdout
    plain = lab.run("opreport", *view.split(), "--no-inline").stdout
    assert "outer" in plain and "innermost" not in plain and "(inlined)" not in plain


def test_no_inline_gives_inlined_samples_to_the_real_function(lab):
    lab.record("-g", lab.build("inlined", "inlined.c"))
    (block,) = lab.report("-cg", "--no-inline").where(symbol="outer")
    assert block["samples"] == lab.report("-l").samples(symbol="outer") > 50


def test_inlined_functions_are_frames_and_templates_can_be_folded(lab):
    lab.record("-g", lab.build("inlined", "inlined.c"))
    assert folded(lab).most_common(1)[0][0][-4:] == ("main", "outer", "middle", "innermost")
    assert folded(lab, "--no-inline").most_common(1)[0][0][-2:] == ("main", "outer")
    lab.record("-g", lab.build("product", "inner_product.cpp", compiler="g++"))
    assert "double std::inner_product<>(" in ";".join(
        folded(lab, "--fold=templates").most_common(1)[0][0]
    )


def test_short_names_have_no_types_and_patterns_match_them(lab):
    lab.record(lab.build("product", "inner_product.cpp", compiler="g++"))
    names = lab.report("--inline", "-D", "short", "./product", "-x").by("symbol")
    assert "std::inner_product<>" in names and not any("(" in name for name in names if name)
    assert lab.report("--inline", "-i", "std::inner_prod*").total == names["std::inner_product<>"]


def test_session_without_stacks_says_how_to_get_them(lab):
    lab.record(lab.build("work", "named.c"), "50")
    for command in (["opreport", "--tree"], ["opreport", "-c"], ["opannotate", "-s", "--children"]):
        assert "operf -g" in lab.refusal(*command)


def test_awkward_name_survives_every_format(lab):
    name = "f<a; b>&c </text>]]>"
    program = lab.build("work", "named.c")
    lab.run("objcopy", f"--redefine-sym=work={name}", program)
    lab.run("operf", "--flamegraph=graph.svg", program, "100")
    assert folded(lab).most_common(1)[0][0][-1] == name.replace(";", ":")
    texts = [
        element.text
        for element in ElementTree.parse(lab.folder / "graph.svg").iter(
            "{http://www.w3.org/2000/svg}text"
        )
    ]
    assert name in texts and name in lab.run("opreport", "--format=callgrind").stdout


def test_callgrind_annotate_reads_the_export(lab):
    need("callgrind_annotate")
    program = build_chains(lab)
    lab.record("-g", "sh", "-c", f"{program} split; {program} recurse 5")
    lab.run("opreport", "-o", "callgrind.out.1", "chains")
    ours = inclusive(lab, "chains", "--inline")
    own = {"leaf": lab.report("-l").samples(symbol="leaf")}
    calls = {name: ours[name] for name in ("function_1", "function_2", "recurse")}
    for option, names in [("--inclusive=no", own), ("--inclusive=yes", calls)]:
        result = lab.run("callgrind_annotate", "--threshold=100", option, "callgrind.out.1")
        assert result.stderr == ""
        for name in names:
            found = re.search(rf"^ *([\d,]+) \(.*chains.c:{name} ", result.stdout, re.M)
            assert int(found[1].replace(",", "")) == names[name]


@pytest.fixture(scope="module")
def pprof():
    need("go")
    need_package("golang-github-google-pprof-dev")
    build = Path(os.environ["OPSAMPLE_BUILD"]) / "test-results"
    settings = {
        "GO111MODULE": "off",
        "GOPATH": "/usr/share/gocode",
        "GOCACHE": str(build / "go"),
        "GOFLAGS": "",
    }
    subprocess.run(
        ["go", "build", "-o", build / "pprof", "github.com/google/pprof"],
        env=os.environ | settings,
        check=True,
    )
    return build / "pprof"


def test_pprof_reads_functions_lines_inlines_and_threads(lab, pprof):
    lab.record("-g", lab.build("inlined", "inlined.c"))
    lab.run("opreport", "-o", "profile.pb.gz")

    def view(*options):
        return lab.run(
            pprof,
            "-symbolize=none",
            "-sample_index=samples",
            "-nodefraction=0",
            *options,
            "profile.pb.gz",
        ).stdout

    ours = {row["symbol"]: row for row in lab.report("--children", "--inline").rows}
    for name, suffix in [("innermost", r" \(inline\)"), ("outer", "")]:
        flat, cumulative = re.search(
            rf"^ *(\d+) .*% +(\d+) +[\d.]+%  {name}{suffix}$", view("-top"), re.M
        ).groups()
        assert (int(flat), int(cumulative)) == (
            ours[name]["samples"],
            ours[name]["inclusive_samples"],
        )
    assert f"inlined.c:{line_of('inlined.c', 'innermost')}" in view("-top", "-lines")
    assert re.search(r"thread: Total .*\n.*: inlined", view("-tags"))
    assert re.search(rf"{lab.folder}/inlined \w{{40}}", view("-raw"))
