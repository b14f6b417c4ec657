"""CPython's frames, in one stack with native code and the kernel."""

import math
import re
import shutil
import subprocess
import time
from collections import Counter

import pytest
from stacks import folded, need_bpf
from support import (
    PYTHON,
    SOURCE,
    WORKLOADS,
    assert_share,
    line_of,
    need,
    python_of_version,
    wait_until,
)

SCRIPT = WORKLOADS / "lines.py"
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]


@pytest.fixture(params=["Debian", *VERSIONS])
def python(request, lab):
    need_bpf(lab)
    need(PYTHON)
    return PYTHON if request.param == "Debian" else python_of_version(request.param)


@pytest.fixture
def debians(lab):
    need_bpf(lab)
    need(PYTHON)
    return PYTHON


def script_stacks(lab, *options):
    """Without the classes and enclosing functions, which 3.9 and 3.10 leave out of a name."""
    stacks = Counter()
    for path, samples in folded(lab, "--frames=script", *options).items():
        stacks[";".join(name.rsplit(".", 1)[-1] for name in path)] += samples
    return stacks


def by_line(lab, *options):
    return lab.report("--lines", "--frames=script", *options).by("line", file="lines.py")


def assert_one_to_three(lab, *options):
    lines = by_line(lab, *options)
    one, three = (lines[line_of("lines.py", mark)] for mark in ("one", "three"))
    assert_share(one, one + three, 0.25)
    return one + three


def assert_nearly_all_and_no_others(pattern, paths):
    """Until the daemon has met a process, its stacks have no Python frames."""
    others = [path for path in paths if not re.match(pattern, path)]
    assert len(others) <= len(paths) / 10
    of_python = r"<module>|\b_bootstrap|saving|repeat"  # CPython's own t_bootstrap is native
    assert [path for path in others if re.search(of_python, path)] == []


def test_one_second_script_has_a_quarter_and_three_quarters_on_its_lines(lab, python):
    lab.record("-g", python, SCRIPT, "ratio")
    assert assert_one_to_three(lab) > 0.85 * lab.report().total
    assert script_stacks(lab).most_common(1)[0][0] == "<module>;ratio;repeat;lines"


def test_asyncio_task_has_its_lines_below_the_event_loop(lab, python):
    lab.record("-g", python, SCRIPT, "in_task")
    assert_one_to_three(lab)
    top = script_stacks(lab).most_common(1)[0][0]
    assert re.fullmatch("<module>;in_task;run;.*;_run_once;_run;task;lines", top)


def test_name_is_qualified_and_the_released_view_has_no_python(lab, debians):
    lab.record("-g", debians, SCRIPT, "ratio", 0.3)
    assert lab.report("-l", "--frames=script").top("symbol") == "Two.lines"
    assert not any("Two.lines" in path for path in folded(lab))


def test_generators_and_calls_from_c_have_only_true_callers(lab, python):
    lab.record("-g", python, SCRIPT, "called_back")
    whole = "<module>;called_back;repeat;<lambda>;numbers;key;__init__"
    stacks = {path: n for path, n in script_stacks(lab).items() if re.search("key|numbers", path)}
    assert stacks[whole] > 500 and [path for path in stacks if not whole.startswith(path)] == []


def test_name_that_is_not_ascii_and_a_file_name_that_is_not_text_are_kept(lab, debians):
    script = lab.folder / "π \udcff.py"
    shutil.copy(SCRIPT, script)
    lab.record("-g", debians, script, "called_back", 0.3)
    files = "SELECT DISTINCT CAST(file AS BLOB) FROM code_objects WHERE name = 'Größe.__init__'"
    assert lab.query(files) == [(bytes(script),)]


def test_one_stack_goes_from_the_module_through_c_into_the_kernel(lab, python):
    lab.record("-g", python, SCRIPT, "saving")
    paths = [";".join(path) for path in folded(lab, "--frames=mixed").elements()]
    root = r"<module>;saving;repeat;[^;]*<lambda>;save;"
    for below in (r"(.*;)?deflate(;|$)", r"(.*;)?[^;]*write;.*;vfs_write"):
        assert sum(bool(re.match(root + below, path)) for path in paths) > 20
    assert_nearly_all_and_no_others(root, [path for path in paths if ";deflate" in path])


def test_threads_with_and_without_the_gil_have_their_own_frames(lab, python):
    lab.record("-g", python, SCRIPT, "saving_in_threads")
    assert_one_to_three(lab)
    paths = [";".join(path) for path in folded(lab, "--frames=mixed").elements()]
    packing = [path for path in paths if ";deflate" in path]
    # How the thread's second is split between packing and writing is up to the machine.
    assert len(packing) > 50
    assert_nearly_all_and_no_others("[^;]*_bootstrap;.*run;saving;.*;save;", packing)


def test_wait_for_a_lock_is_at_its_line(lab, python):
    lab.record("--off-cpu", python, SCRIPT, "waiting", 0.2)
    report = lab.report("--lines", "--frames=script", "--event=off-cpu")
    rows = report.where(file="lines.py", line=line_of("lines.py", "lock"))
    assert sum(row["weight"] for row in rows) >= 0.4e9


def test_page_faults_are_at_their_line(lab, debians):
    lab.run("operf", "-g", "--event=page-faults:10", debians, SCRIPT, "touching", 0.3)
    assert by_line(lab).most_common(1)[0][0] == line_of("lines.py", "touch")


def test_forked_child_has_frames_from_its_first_sample(lab, debians):
    lab.record("-g", debians, SCRIPT, "forked", 0.3)
    child = max(lab.report("--group-by=pid").by("pid"))
    stacks = script_stacks(lab, f"--pid={child}")
    assert stacks["<module>;forked;ratio;repeat;lines"] > 0.9 * stacks.total()


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_deep_recursion_is_whole_or_says_what_is_missing(lab, version):
    need_bpf(lab)
    lab.record("-g", python_of_version(version), SCRIPT, "deep", 0.3)
    top = script_stacks(lab).most_common(1)[0][0]
    assert top == f"<module>;deep;{'descend;' * 501}ratio;repeat;lines"
    lab.record("-g", python_of_version(version), SCRIPT, "too_deep", 0.3)
    top = script_stacks(lab).most_common(1)[0][0]
    assert re.fullmatch(r"(\[truncated\];)?\[outer Python frames\];(descend;)+ratio;.*", top)


def test_native_frames_that_are_missing_leave_a_mark_below_the_python_line(lab, debians):
    lab.record("--callgraph=2", debians, SCRIPT, "saving", 0.5)
    # Until the daemon has met the process, its stacks have no Python frames.
    paths = [path for path in folded(lab, "--frames=mixed") if {"save", "deflate"} <= set(path)]
    assert paths and all(path[path.index("save") + 1] != "deflate" for path in paths)
    assert any("[skipped caller]" in path for path in paths)
    assert not any("[skipped caller]" in path for path in folded(lab))


def test_script_is_found_by_any_path_and_outlives_its_file(lab, debians):
    shutil.copy(SCRIPT, lab.folder / "app.py")
    lab.record("-g", debians, "./app.py", "ratio", 0.3)
    assert lab.report("-l", "./app.py").top("symbol") == "Two.lines"
    wait_until(lambda: list((lab.session / "images").glob(".*")))
    (lab.folder / "app.py").write_text("\n" + SCRIPT.read_text())
    listing = lab.run("opannotate", "-s", "app.py")
    assert re.search(r"\d.*line:three", listing.stdout) and "text that ran" in listing.stderr
    lab.record("-g", "--append", debians, "./app.py", "ratio", 0.3)
    assert "wrong lines" in lab.run("opannotate", "-s", "app.py").stderr


def test_code_that_the_library_generates_is_not_own_code(lab, debians):
    sorting = "while time.thread_time() < 0.4: sorted(items)"
    item = "Item = dataclasses.make_dataclass('Item', ['n'], order=True)"
    items = "items = [Item(n * 7919 % 1000) for n in range(1000)]"
    (lab.folder / "app.py").write_text(f"import dataclasses, time\n{item}\n{items}\n{sorting}")
    lab.record("-g", debians, "app.py")
    assert "<string>" in lab.report("--frames=script", "-l").by("image")
    assert "<string>" not in lab.report("--own-code", "-l").by("image")


def test_comparison_of_a_script_lists_it_alone_with_its_calls(lab, debians):
    for seconds in (0.2, 0.4):
        lab.record("-g", debians, SCRIPT, "saving", seconds)
    listing = lab.run("opannotate", "-s", "--diff", "previous", "current", "lines.py").stdout
    assert listing.count("Change for file") == 1 and re.search(r" ms.*line:compress", listing)


def test_code_that_is_replaced_at_its_address_never_has_the_earlier_name(lab, python):
    addresses = int(lab.record("-g", python, SCRIPT, "replacing").stdout)
    calls = re.findall(r"run_(even|odd);(even|odd)d?(\d+)$", "\n".join(script_stacks(lab)), re.M)
    assert addresses < 200 < len(calls)
    assert [call for call in calls if call[0] != call[1]] == []


def test_stripped_python_that_already_runs_in_its_own_namespaces_has_its_lines(lab):
    need_bpf(lab)
    need("unshare", "strip")
    original = python_of_version("3.9")
    lab.run("strip", "-o", "server", original)
    (lab.folder / "app").mkdir()
    inside = (
        f"mount -t tmpfs none app && cp server {SCRIPT} app && cd app && "
        f"PYTHONHOME={original.parents[1]} exec ./server lines.py ratio 60"
    )
    lab.start("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", inside)
    time.sleep(0.5)
    lab.record("-g", "--system-wide", "--duration=1.5")
    assert_one_to_three(lab, "--process=server")


def test_python_in_a_shared_library_has_its_lines(lab, debians):
    need("/usr/lib/x86_64-linux-gnu/libpython3.11.so.1")
    main = "int Py_BytesMain(int, char**); int main(int n, char** v) { return Py_BytesMain(n, v); }"
    (lab.folder / "host.c").write_text(main)
    lab.record("-g", lab.build("host", "host.c", "-l:libpython3.11.so.1"), SCRIPT, "ratio")
    assert_one_to_three(lab)


def test_unknown_python_and_one_recorded_without_bpf_get_native_frames_and_advice(lab, debians):
    lab.record("--unwind=cfi", debians, SCRIPT, "ratio", 0.3)
    assert lab.run("opreport", "-l").stderr.count("BPF") == 1
    assert "BPF" in lab.refusal("opannotate", "-s", "lines.py")
    lab.record("-g", python_of_version("3.14t"), SCRIPT, "ratio", 0.3)
    assert lab.query("SELECT count(*) FROM images WHERE kind = 'code'") == [(0,)]
    assert "3.9" in lab.run("opreport", "-l").stderr


def test_shares_of_a_real_program_agree_with_py_spy(lab, debians):
    spy = SOURCE / "tests/tools/py-spy/bin/py-spy"
    need(str(spy))
    # Both watch one run of the standard library's tokenizer and its tab checker.
    again = "while 1: tabnanny.check('/usr/lib/python3.11/email')"
    program = lab.start(debians, "-c", f"import tabnanny\n{again}", stdout=subprocess.DEVNULL)
    time.sleep(0.5)
    watch = ["--duration=4", "--rate=251", "--function", "--format=raw", "--output=spy"]
    spying = lab.start(spy, "record", *watch, f"--pid={program.pid}", stdout=subprocess.DEVNULL)
    lab.record("-g", f"--pid={program.pid}", "--duration=4")
    assert spying.wait() == 0
    theirs, ours = Counter(), Counter()
    for line in (lab.folder / "spy").read_text().splitlines():
        path, samples = line.rsplit(" ", 1)
        theirs[path.rsplit(";", 1)[-1].split(" ")[0]] += int(samples)
    for path, samples in script_stacks(lab).items():
        if "<module>" in path:
            ours[path.rsplit(";", 1)[-1]] += samples
    assert theirs.total() > 300
    for function in ours | theirs:
        share = (ours[function] + theirs[function]) / (ours.total() + theirs.total())
        noise = math.sqrt(share * (1 - share) * (1 / ours.total() + 1 / theirs.total()))
        difference = ours[function] / ours.total() - theirs[function] / theirs.total()
        assert abs(difference) <= 5 * noise + 0.01, function
