"""Text reports on a terminal: their width, colours, notices and pager; and --rows and --open."""

import re
import shutil

import pytest
from conftest import open_lab
from figures import random_samples
from made_up import ODD_NAMES, Code, Sample
from pages import card
from stacks import CHAIN_FLAGS
from support import ALICE, line_of, needs_root, wait_until
from terminals import on_a_terminal, width_of, without_colours

# Those of each pair differ only in what is cut first.
SCOPE = "_ZN14some_namespace21a_very_long_namespace27ContainerWithAVeryLongName"
LONG_NAMES = [
    f"{SCOPE}1ISt6vectorI{kind}SaIS3_EEE22insert_or_assign_valueERKS5_m"
    for kind in ("4Node", "4Edge")
]
LONG_NAMES += [f"{SCOPE}223find_the_next_candidateE{kind}" for kind in "id"]
LONG_NAMES += ["x" * 70 + letter + "y" * 70 for letter in "ab"] + ["線" * 70]
REPORTS = """opreport
opreport -l -a -w -g -f
opreport -d -g
opreport --lines --children
opreport --inline --group-by=process,thread,cpu,cgroup,command,cause,application,symbol
opreport --tree -t0
opreport --tree=callers --group-by=thread
opreport -c
opreport --timeline -l
opreport --threads
opreport --wall -l
opreport --off-cpu --own-code --lines
opreport --own-code --tree
opreport --explain=shapes
opreport --sql=SELECT*FROM(profile)
opreport --diff -l --children
opreport --diff --tree
opreport --diff --lines --own-code
opreport { session:previous } { } -l
opannotate -s
opannotate -s --own-code --wall
opannotate -s --diff
opannotate -as""".splitlines()


@pytest.fixture(scope="module")
def code(shared_lab):
    code = Code(shared_lab, ODD_NAMES + LONG_NAMES)
    code.write(random_samples(code, 5), "previous")
    deep = [Sample(code.stack(*["first", "second"] * n, "inner"), 99) for n in range(1, 60)]
    alike = [Sample(code.stack("main", name), 9000, 9 * 10**9) for name in LONG_NAMES]
    code.write(random_samples(code, 11) + deep + alike)
    return code


def shown(lab, command, **options):
    return without_colours(on_a_terminal(lab, *command.split(), **options))


@pytest.mark.parametrize("command", REPORTS)
def test_every_line_fits_and_a_pipe_gets_the_plain_layout(code, command):
    for columns in (80, 97, 200, 50):
        text = shown(code.lab, command, columns=columns)
        assert max(map(width_of, text.splitlines())) <= columns, text
        assert text.count("\n") > 5
    piped = code.lab.run(*command.split()).stdout
    plain = on_a_terminal(
        code.lab, *command.split(), "--style=plain", columns=100, env={"NO_COLOR": "1"}
    )
    assert plain.replace(" --style=plain", "").endswith(piped)
    forced = code.lab.run(*command.split(), "--style=TERMINAL").stdout
    assert forced != piped and shown(code.lab, command).startswith(forced)


def test_long_names_lose_their_types_first_and_still_differ(code):
    def names(columns):
        text = shown(code.lab, "opreport -l -n --event=cpu-clock --merge=lib", columns=columns)
        return re.findall(r"^1\d\.\d% +\S+ s +(?:\d+ +)?[█-▏]+ +(.*?) +libodd.so$", text, re.M)

    assert len(set(names(80))) == len(LONG_NAMES)
    assert sum("::insert_or_assign_value" in name for name in names(130)) == 2
    assert sum(name.endswith(("‹Node›", "‹Edge›")) for name in names(80)) == 2
    assert sum("std::vector<Node" in name for name in names(400)) == 1


def test_rows_have_bars_and_times_and_colour_unless_it_is_turned_off(code):
    command = ["opreport", "-l", "--event=cpu-clock"]
    coloured = on_a_terminal(code.lab, *command)
    assert re.search(r"\d% +[\d.]+ m?s +\x1b\[31m█", coloured)
    for setting in ({"NO_COLOR": "1"}, {"TERM": "dumb"}):
        assert on_a_terminal(code.lab, *command, env=setting) == without_colours(coloured)


@pytest.mark.parametrize(
    "command, env, is_paged",
    [
        ("opreport -l", {}, True),
        ("opannotate -s", {}, True),
        ("opreport -l --rows=3", {}, False),
        ("opreport -l --no-pager", {}, False),
        ("opreport -l --style=plain", {}, False),
        ("opreport -l --format=json", {}, False),
        ("opreport -l", {"PAGER": ""}, False),
        ("opreport -l", {"PAGER": "no-such-pager"}, False),
        ("opreport -l", {"TERM": "dumb"}, False),
        ("opreport -l; true", {}, False),
        ("opreport -l & wait", {}, False),
        ("opreport -l | cat", {}, False),
    ],
)
def test_only_a_long_report_of_the_terminals_leader_is_paged(code, command, env, is_paged):
    words = ["sh", "-c", command] if re.search("[;&|]", command) else command.split()
    text = on_a_terminal(code.lab, *words, env={"PAGER": "sed 's/^/paged: /'"} | env)
    assert ("paged: " in text) == is_paged and "cpu-clock" in text


def test_pager_that_is_left_early_is_no_error_and_notices_come_after_it(code):
    text = shown(code.lab, "opreport --lines", env={"PAGER": "head -n 1"})
    assert re.match(r"./shapes\nopreport: ", text)


def test_notices_come_once_and_the_most_important_last(lab):
    code = Code(lab)
    for name in ("previous", "current"):
        code.write([Sample(code.stack("main", leaf)) for leaf in ("operator()", "copy_page")], name)
    lab.change_session("INSERT INTO losses VALUES (1, 1, 0, 'ring_full', 5, 0, 1)")
    notices = shown(lab, "opreport --diff --lines", columns=300).split("opreport: ")[1:]
    assert sum("libodd.so" in notice for notice in notices) == 1
    assert notices[-1].startswith("new: warning: lost 5 samples")


def test_rows_are_limited_and_the_rest_is_summed_up(code):
    lab, options = code.lab, ["--event=cpu-clock", "--merge=lib", "--rows=3"]
    rows = lab.report("-l", *options[:2]).rows
    rest = sum(row["samples"] for row in rows[3:])
    for style in ("plain", "terminal"):
        lines = lab.run("opreport", "-l", "-n", *options, f"--style={style}").stdout.splitlines()
        assert len(lines) == 4 and lines[-1].startswith(
            f"and {len(rows) - 3} more rows: {rest} samples, "
        )
    assert lab.report("-l", *options).rows == rows[:3]
    tree = lab.report("--tree", *options).rows
    assert [row["parent"] for row in tree][0] is None and len(tree) == 3
    for command in (
        "opreport --tree",
        "opreport -c",
        "opreport --diff -l",
        "opannotate -s",
        "opannotate -a",
    ):
        assert re.search(r"and \d+ more rows", lab.run(*command.split(), *options).stdout), command
    by_image = lab.report("--event=cpu-clock", "--rows=1").rows
    assert len(by_image) == 1 and len(lab.report("--event=cpu-clock").rows) > 1
    assert "more rows: self " in lab.run("opreport", "--tree", *options).stdout
    assert lab.run("opreport", "--tree=callers", *options).stdout.endswith(" more rows\n")
    assert "--rows is for text" in lab.refusal("opreport", "--rows=3", "--format=folded", status=2)
    assert "--rows" in lab.refusal("opreport", "--rows=0", status=2)


@pytest.fixture(scope="module")
def server(programs):
    for lab in open_lab(programs):
        program = lab.build("server", "idle_pool.c", "-pthread", flags=CHAIN_FLAGS)
        for _ in range(2):
            lab.record("--off-cpu", "--html", "profile.html", program)
        yield lab


@needs_root
def test_contended_lock_ranks_above_idle_threads(server):
    assert server.report("--off-cpu", "-l").rows[0]["symbol"] == "wait_for_work"
    for options in ("--off-cpu -l", "--wall -l", "--off-cpu -l --own-code", "--diff --off-cpu -l"):
        text = shown(server, f"opreport -n {options}")
        assert re.search(r"update_table.*wait_for_work", text, re.S), text
        assert re.search(r"^Idle waits$.* main\b", text, re.S | re.M), text
        assert "--diff" in options or "update_table" in text.splitlines()[0]
    first_line = shown(server, "opreport -n --off-cpu --lines").splitlines()[0]
    assert f"idle_pool.c:{line_of('idle_pool.c', 'lock')} " in first_line
    assert " lock, " in shown(server, "opreport -n --threads").splitlines()[1]
    assert re.search(
        "update_table.*wait_for_work", shown(server, "opreport --off-cpu --tree"), re.S
    )


@needs_root
def test_contended_lock_ranks_above_idle_threads_in_the_page(server, page):
    for metric in ("wall", "off-cpu"):
        page.open(server.folder / "profile.html", f"metric={metric}")
        rows = page.each(
            '[aria-label="Top functions"] tbody tr', "e.firstChild.firstChild.textContent"
        )
        assert rows[0] == "update_table" and "main" in rows[rows.index("Idle waits") :]
        assert list(card(page, "Top lines"))[-1] == f"idle_pool.c:{line_of('idle_pool.c', 'lock')}"
        assert re.match(r"\d+% lock, \d+% sleep", page.each('[aria-label="Threads"] .footnote')[0])
        page.press("3")
        assert page.each(".name")[0] == "update_table"


def fake_xdg_open(lab, script):
    (lab.folder / "fakes").mkdir(exist_ok=True)
    (lab.folder / "fakes/xdg-open").write_text(f"#!/bin/sh\n{script}\n")
    (lab.folder / "fakes/xdg-open").chmod(0o755)
    return {"PATH": f"{lab.folder}/fakes:{lab.env['PATH']}", "TMPDIR": str(lab.folder)}


def test_open_shows_the_page_or_prints_its_path(lab):
    code = Code(lab)
    code.write([Sample(code.stack("main"))])
    opened = lab.folder / "opened"
    env = fake_xdg_open(lab, 'echo "$1" > opened')
    without = lab.run("opreport", "--open", env=env)
    assert "there is no display" in without.stderr and not opened.exists()
    page = lab.folder / without.stdout.strip()
    assert page.read_text().startswith("<!DOCTYPE html>") and page.parent.stat().st_mode & 0o77 == 0

    for display in ("DISPLAY", "WAYLAND_DISPLAY"):
        assert (
            lab.run("opreport", "--open", "-o", "-a b.svg", env=env | {display: ":0"}).stdout == ""
        )
        assert opened.read_text() == f"{lab.folder}/-a b.svg\n"
        opened.unlink()
    failed = lab.run("opreport", "--open", env=fake_xdg_open(lab, "exit 3") | {"DISPLAY": ":0"})
    assert "xdg-open failed" in failed.stderr and failed.stdout.endswith("/profile.html\n")
    assert "--open shows a page" in lab.refusal("opreport", "--open", "-o", "a.json", status=2)


def test_operf_opens_its_page_and_does_not_wait_for_the_browser(lab):
    program = lab.build("work", "named.c")
    waits = 'cp "$1" seen.html; while [ -d "$TMPDIR" ] && [ ! -e closed ]; do sleep 0.1; done'
    env = fake_xdg_open(lab, waits) | {"DISPLAY": ":0"}
    lab.record("--open", program, 100, env=env)
    wait_until((lab.folder / "seen.html").exists)
    (lab.folder / "closed").touch()
    assert lab.report("--tree").where(symbol="main")
    assert lab.record("--open", "--html=p.html", program, 100).stdout == f"{lab.folder}/p.html\n"


@needs_root
def test_under_sudo_the_browser_is_the_users(lab):
    lab.record(lab.build("work", "named.c"), 100)
    (lab.folder / "public").mkdir()
    shutil.chown(lab.folder / "public", ALICE)
    env = fake_xdg_open(lab, '{ id -u; head -n 1 "$1"; } > public/new; mv public/new public/seen')
    env |= {"DISPLAY": ":0", "SUDO_UID": str(ALICE), "SUDO_GID": str(ALICE)}
    lab.run("opreport", "--open", env=env | {"TMPDIR": str(lab.folder / "public")})
    wait_until((lab.folder / "public/seen").exists)
    assert (lab.folder / "public/seen").read_text() == f"{ALICE}\n<!DOCTYPE html>\n"


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_rows_cut_from_applications_and_from_their_images_are_all_summed_up(lab, limit):
    flags = ["-static"]  # so each has one image, and none to cut
    programs = [lab.build(f"ratio{number}", "ratio.c", *flags) for number in range(4)]
    lab.record("--event=cpu-clock:u", "sh", "-c", "; ".join(f"{path} 2" for path in programs))
    rest = lab.report().total - lab.report(f"--rows={limit}").total
    for style in ("plain", "terminal"):
        text = lab.run("opreport", f"--rows={limit}", f"--style={style}").stdout
        assert re.search(rf"and \d+ more rows?: {rest} samples", text), text
