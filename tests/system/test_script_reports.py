"""Reports on Python, JavaScript and Java frames, in sessions whose figures are known exactly."""

import re
import shutil

import pytest
from made_up import MS, Code, Site, costing
from made_up_scripts import CodeObject, at, bytecode, write_scripts
from pages import card, write_page
from support import ALICE, PYTHON, need, needs_root, needs_x86

APP = """import json
def pack():
    light()
    heavy()
    compress()
    json.dumps(0)
pack()
"""
JSON = "/opt/any/lib/python3.12/json/__init__.py"
# nop; xor %eax,%eax; ret
MACHINE_CODE = bytes.fromhex("9031c0c3")


@pytest.fixture(scope="module")
def code(shared_lab):
    return Code(shared_lab, ["deflate"])


def python_samples(code, app, shift=0):
    """`descend` is the evaluation loop, and `first` another part of the interpreter."""

    def in_pack(milliseconds, line, *callees, **more):
        module = bytecode("<module>", app, 1, 7 + shift)
        pack = bytecode("pack", app, 2 + shift, line + shift)
        return costing(code, milliseconds, "main", module, pack, *callees, **more)

    return [
        in_pack(10, 3, "descend"),
        in_pack(20, 4, "descend"),
        in_pack(10, 4, "descend", "first"),
        in_pack(25, 5, "descend", "first", "deflate"),
        in_pack(15, 5, "descend", "first", "deflate", "copy_page"),
        in_pack(12, 6, bytecode("dumps", JSON, 183, 190), "descend"),
        costing(code, 8, "main", "second"),
    ]


@pytest.fixture
def python(code):
    (code.lab.folder / "app.py").write_text(APP)
    write_scripts(code, python_samples(code, code.lab.folder / "app.py"))
    return code.lab


def folded(lab, *options):
    text = lab.run("opreport", "--format=folded", "--no-inline", "--merge=lib", *options).stdout
    stacks = dict(line.rsplit(" ", 1) for line in text.splitlines())
    return {stack.replace("_[k]", "").replace("_[j]", ""): int(n) for stack, n in stacks.items()}


def test_native_view_is_the_default_and_names_the_option(python):
    assert folded(python) == {
        "main;descend": 42,
        "main;descend;first": 10,
        "main;descend;first;deflate": 25,
        "main;descend;first;deflate;copy_page": 15,
        "main;second": 8,
    }
    assert python.report("-l").stderr.count("--frames=mixed") == 1
    assert "--frames" not in python.report("-l", "--frames=native").stderr


def test_mixed_view_has_scripts_and_what_they_call_without_the_interpreter(python):
    assert folded(python, "--frames=mixed") == {
        "<module>;pack": 40,
        "<module>;pack;deflate": 25,
        "<module>;pack;deflate;copy_page": 15,
        "<module>;pack;dumps": 12,
        "main;second": 8,
    }
    lines = python.report("--lines", "--frames=mixed")
    assert lines.by("line", image="app.py") == {3: 10, 4: 30} and lines.total == 100


def test_script_view_keeps_the_total(python):
    report = python.report("-l", "--frames=script")
    assert report.by("symbol") == {"pack": 80, "dumps": 12, "[no script]": 8}
    assert python.report("--lines", "--frames=script", "--kernel").by("line") == {5: 15}


def test_naming_a_script_selects_all_that_it_calls(python):
    report = python.report("-l", "app.py")
    assert report.by("symbol") == {"pack": 40, "deflate": 25, "copy_page": 15, "dumps": 12}
    assert python.report("-l", "__init__.py").by("symbol") == {"dumps": 12}
    assert folded(python, "__init__.py", "--frames=native") == {"main;descend": 12}
    listing = python.run("opannotate", "-s", "app.py").stdout
    assert re.search(r"^ +30 +[\d.]+ :    heavy\(\)", listing, re.M)
    assert re.search(r"^ +12 +[\d.]+ :    json.dumps", listing, re.M)
    assert listing.count("Total samples for file") == 1


def test_script_without_its_dependents_has_only_its_own_lines(python):
    assert python.report("-l", "-x", "app.py").by("symbol") == {"pack": 40}


def test_own_code_leaves_out_the_standard_library(python):
    rows = python.report("--own-code", "--lines")
    assert rows.by("line") == {3: 10, 4: 30, 5: 40, 6: 12, None: 8}
    assert rows.where(line=6)[0]["went_to"] == "100% dumps"
    assert rows.where(line=5)[0]["went_to"] == "62% deflate, 38% kernel"


def test_sql_and_the_flame_graph_have_script_frames(python):
    query = "SELECT sum(samples) FROM profile WHERE symbol = 'pack'"
    assert python.run("opreport", "-n", "--frames=mixed", f"--sql={query}").stdout.split() == ["40"]
    picture = python.run("opreport", "--format=flamegraph").stdout
    assert re.search(r'class="box python [^\n]*<title>pack: 92 samples', picture)


def test_library_below_a_cut_is_not_taken_for_the_interpreter(code):
    outer = bytecode("pack", "/srv/app.py", 2, 5)
    samples = [costing(code, 5, outer, "deflate", "copy_page", is_cut=True)]
    write_scripts(code, samples + [costing(code, 5, "main", outer, "descend")])
    assert folded(code.lab, "--frames=mixed") == {
        "[truncated];pack;deflate;copy_page": 5,
        "pack": 5,
    }


def test_wait_is_at_its_python_line(code):
    stack = ["main", bytecode("pack", "/srv/app.py", 2, 4), "descend", "first", "schedule"]
    write_scripts(code, [costing(code, 70, *stack, event="off-cpu", state="lock")])
    rows = code.lab.report("--lines", "--frames=mixed", "--cause=lock").rows
    assert [(row["file"], row["line"], row["weight"]) for row in rows] == [
        ("/srv/app.py", 4, 70 * MS)
    ]
    assert "pack at app.py:4" in code.lab.run("opreport", "--threads", "--frames=mixed").stdout


def test_script_outlives_its_edit_and_is_compared_line_by_line(code, python):
    app = python.folder / "app.py"
    python.run("opctl", "--save=before")
    app.write_text("# a new line\n" + APP)
    old = python.annotation("app.py", "session:before")
    assert old.where(line=4)[0]["source"] == "heavy()" and "has been edited" in old.stderr
    write_scripts(code, python_samples(code, app, shift=1)[1:])
    changes = python.report("--diff", "before", "current", "--lines", "app.py")
    assert {
        row["line"]: (row["old_samples"], row["samples"]) for row in changes.where(file="app.py")
    } == {4: (10, 0), 5: (30, 30)}

    for file in python.session.glob("before.db*"):
        file.unlink()
    python.run("oparchive", "--keep-sources")
    assert len(list(python.session.glob("images/.*.source"))) == 1


def test_comparison_matches_scripts_of_one_name_in_moved_folders(code):
    for side in ("one", "two"):
        samples = [
            costing(code, n, "main", bytecode("f", f"/{side}/{name}/__init__.py", 1, 2), "descend")
            for name, n in (("a", 10), ("b", 30))
        ]
        write_scripts(code, samples)
        code.lab.run("opctl", f"--save={side}")
    rows = code.lab.report("--diff", "one", "two", "-l", "--frames=mixed").rows
    assert sorted((row["old_samples"], row["samples"]) for row in rows) == [(10, 10), (30, 30)]


def test_archive_has_the_script_and_the_interpreter(python):
    python.run("oparchive", "-o", "packed")
    (python.folder / "app.py").unlink()
    assert python.annotation("app.py", "archive:packed").where(line=4)[0]["source"] == "heavy()"
    assert list(python.folder.glob("packed/images/*"))
    shutil.rmtree(python.folder / "packed")


@needs_root
def test_script_that_a_reader_of_the_session_may_not_read_is_not_kept(lab):
    secret = lab.folder / "app.py"
    secret.write_text(APP)
    secret.chmod(0o600)
    code = Code(lab, ["deflate"])
    write_scripts(code, python_samples(code, secret))
    lab.run("chown", "-R", ALICE, lab.session)
    assert "1 that not every reader" in lab.run("oparchive", "--keep-sources").stderr
    assert not list(lab.session.glob("images/.*.source"))


@pytest.mark.parametrize("text", ["pass\n", "def other():\n" + "    pass\n" * 20])
def test_another_file_at_the_scripts_path_is_not_shown(python, text):
    (python.folder / "app.py").write_text(text)
    assert "not the text that ran" in python.refusal("opannotate", "-s", "app.py")


@pytest.fixture
def java(code):
    lines = ((0, 0, "", "", 11), (1, 0, "", "", 12), (1, 1, "Map.get", "java/util/Map.java", 70))
    quick = CodeObject("java", "Orders.sum", "com/x/Orders.java", 10, lines, 0x7000, MACHINE_CODE)
    slow = quick._replace(lines=lines[:1], code=b"\xc3")
    stub = at(CodeObject("stub", "call_stub", "", 0, (), 0x5000))
    interpreted = at(CodeObject("java", "[interpreted Java]", "", 0, (), 0x6000))
    unread = at(CodeObject(None, "", "", 0, (), 0x8000))
    entry = ["main", stub, interpreted]
    samples = [
        costing(code, 10, *entry, at(slow)),
        costing(code, 20, *entry, at(quick)),
        costing(code, 40, *entry, at(quick, 1)),
        costing(code, 5, *entry, at(quick), stub, "first"),
        costing(code, 15, *entry),
        costing(code, 10, *entry, unread),
    ]
    write_scripts(code, samples)
    return code.lab


def test_compilations_of_a_method_are_one_function_in_every_view(java):
    native = java.report("-l")
    named = {"Orders.sum": 70, "[interpreted Java]": 15, None: 10}
    assert native.by("symbol", image="anon (tgid:100)") == named
    assert len(native.where(symbol="Orders.sum")) == 1
    assert "jitdump" in native.where(symbol=None)[0]["reason"]
    mixed = java.report("-l", "--frames=mixed")
    assert mixed.by("image") == {"com/x/Orders.java": 75, "[java]": 15, "anon (tgid:100)": 10}
    assert java.report("-l", "--inline").samples(symbol="Map.get") == 40
    assert java.report("-l", "--inline", "Map.java").by("symbol") == {"Map.get": 40}
    assert java.report("--own-code", "--lines").by("line") == {11: 35, 12: 40, None: 25}


@needs_x86
def test_generated_code_is_disassembled_from_its_bytes(java):
    rows = java.assembly().where(symbol="Orders.sum")
    assert sorted((r["address"], r["instruction"].split()[0], r["samples"]) for r in rows) == [
        ("0x7000", "nop", 20),
        ("0x7000", "ret", 10),
        ("0x7001", "xor", 40),
    ]


@pytest.mark.parametrize("frames", ["mixed", "script", "native"])
def test_damaged_code_objects_keep_the_total(code, frames):
    deep = tuple((0, depth, "", "", 1) for depth in range(1, 1000))
    odd = CodeObject("javascript", "", "\n", 0, deep, -2, MACHINE_CODE)
    leaf = bytecode("f", "", 1, 1)
    write_scripts(code, [costing(code, 3, at(odd), Site(odd, -1, ())), costing(code, 4, leaf)])
    for view in ("-l", "--lines", "-d"):
        assert code.lab.report(view, f"--frames={frames}").total == 7
    assert code.lab.assembly(f"--frames={frames}").total == 7
    write_page(code.lab, f"--frames={frames}")


def test_page_begins_mixed_and_switches(python, page):
    def top():
        return {name: costs[0] // MS for name, costs in card(page, "Top functions").items()}

    page.open(write_page(python))
    assert top()["pack"] == 40 and "descend" not in top()
    for frames, name, cost in (("native", "descend", 42), ("script", "pack", 80)):
        page.click(f"#frames-{frames}")
        page.wait_for(f"document.querySelector('#frames-{frames}[aria-pressed=true]')")
        assert top()[name] == cost


@pytest.mark.parametrize(
    "name, advice", [("python3.11", "as root with -g"), ("python3.8", "version is not known")]
)
def test_python_without_frames_gets_one_notice(lab, name, advice):
    need(PYTHON)
    lab.record(shutil.copy(PYTHON, lab.folder / name), "-c", "sum(range(20_000_000))")
    notices = [line for line in lab.report("-l").stderr.splitlines() if "no Python" in line]
    assert len(notices) == 1 and advice in notices[0]
