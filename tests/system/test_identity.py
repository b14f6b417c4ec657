"""Samples are named by the file that ran, wherever it was and whatever became of it."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import assert_share, line_of, need, needs_root, open_files, wait_until

BUILD_ID = pytest.mark.parametrize("build_id", ["sha1", "none"])


def build_as(lab, path, function, *flags):
    (lab.folder / path).parent.mkdir(parents=True, exist_ok=True)
    return lab.build(path, "named.c", f"-DNAME={function}", "-no-pie", *flags)


@BUILD_ID
@pytest.mark.parametrize(
    "replace", ["cp second prog", "cp -p second prog", "rm prog; cp second prog", "mv second prog"]
)
def test_two_builds_at_one_path_keep_their_own_functions(lab, build_id, replace):
    flag = f"-Wl,--build-id={build_id}"
    build_as(lab, "second", "bbbb", flag)
    program = build_as(lab, "prog", "aaaa", flag)
    lab.record("sh", "-c", f"./prog 200; {replace}; ./prog 400")
    build_as(lab, "prog", "cccc", flag)

    report = lab.report("-l", "./prog")
    (first,), (second,) = report.where(symbol="aaaa"), report.where(symbol="bbbb")
    assert first["image"] == second["image"] == str(program)
    assert first["symbol_address"] == second["symbol_address"]
    assert first["content_hash"] != second["content_hash"]
    assert_share(first["samples"], first["samples"] + second["samples"], 1 / 3)
    assert f"prog@{first['content_hash'][:8]}" in lab.run("opreport").stdout
    assert set(lab.annotation().by("symbol", line=line_of("named.c", "work"))) == {"aaaa", "bbbb"}


@BUILD_ID
def test_program_deleted_before_the_start_is_named(lab, build_id):
    program = build_as(lab, "prog", "aaaa", f"-Wl,--build-id={build_id}")
    running = lab.start(program, "100000")
    program.unlink()
    build_as(lab, "prog", "bbbb")
    lab.record("--pid", running.pid, "--duration=0.4")
    assert lab.report("-l").share(image=program, symbol="aaaa") > 0.9


@needs_root
@pytest.mark.parametrize(
    "replace", ["cp second prog", "cp -p second prog", "rm prog; cp -p second prog"]
)
def test_file_replaced_before_the_daemon_could_look_is_unnamed(lab, replace):
    build_as(lab, "second", "bbbb")
    program = build_as(lab, "prog", "aaaa")
    lab.run("opctl", "--start", "--event=cpu-clock")
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    lab.run("sh", "-c", f"./prog 200; {replace}")
    os.kill(daemon, signal.SIGCONT)
    lab.run("opctl", "--shutdown")
    (row,) = lab.report("-l").where(image=program)
    assert row["symbol"] is None and "before" in row["reason"] and row["samples"] > 150


@pytest.mark.parametrize("name", ["with space", "new\nline", "odd (deleted)"])
@pytest.mark.parametrize("already_running", [False, True])
def test_odd_paths_are_kept(lab, name, already_running):
    program = lab.build(name, "named.c")
    target = ["--pid", lab.start(program, "100000").pid] if already_running else [program]
    lab.record("--duration=0.3", *target)
    assert lab.report("-l").share(application=program, image=program, symbol="work") > 0.9


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("placement", ["-pie", "-no-pie"])
def test_every_linkers_layout_gives_the_right_line(lab, linker, placement):
    need(f"ld.{linker}")
    lab.record(lab.build("work", "named.c", f"-fuse-ld={linker}", placement), "150")
    assert lab.annotation().share(symbol="work", line=line_of("named.c", "work")) > 0.85


def container_command(lab, kind, inside):
    """A command that runs `inside` with the folder `root` as its root, or laid over `inside`."""
    if kind == "chroot":
        return f"exec chroot root {inside}"
    mounts = {
        "mount namespace": "mount --bind root mounted",
        "overlayfs": "mount -t overlay -o lowerdir=root,upperdir=upper,workdir=work none mounted",
        "overlayfs over two file systems": "mount -t tmpfs none work && "
        "mkdir work/u work/w && "
        "mount -t overlay -o lowerdir=root,upperdir=work/u,workdir=work/w none mounted",
    }[kind]
    for folder in ("mounted", "upper", "work"):
        (lab.folder / folder).mkdir(exist_ok=True)
    if lab.run("unshare", "--mount", "sh", "-c", mounts, status=None).returncode != 0:
        pytest.skip(f"needs {kind}")
    script = f"{mounts} && exec chroot mounted {inside}"
    return f"exec unshare --mount --pid --fork --kill-child sh -c '{script}'"


@needs_root
@pytest.mark.parametrize(
    "kind", ["chroot", "mount namespace", "overlayfs", "overlayfs over two file systems"]
)
@pytest.mark.parametrize("when", ["during", "before", "gone before it is read"])
def test_container_program_is_not_mistaken_for_the_hosts(lab, kind, when):
    path = build_as(lab, "prog", "host", "-static")
    build_as(lab, f"root{path}", "contained", "-static")
    if when == "before":
        lab.start("sh", "-c", container_command(lab, kind, f"{path} 100000"))
        time.sleep(0.3)
        lab.record("--system-wide", "--duration=0.5")
    elif when == "during":
        lab.record("sh", "-c", container_command(lab, kind, str(path)))
    else:
        lab.build("root/waiter", "waiter.c", "-static")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        waiter = lab.start("sh", "-c", container_command(lab, kind, f"/waiter {path}"), **pipes)
        waiter.stdout.readline()
        lab.run("opctl", "--start", "--event=cpu-clock")
        daemon = lab.daemon_pid()
        os.kill(daemon, signal.SIGSTOP)
        print(file=waiter.stdin, flush=True)
        waiter.stdout.readline()
        os.kill(daemon, signal.SIGCONT)
        lab.run("opctl", "--shutdown")
    shutil.rmtree(lab.folder / "root")
    names = lab.report("-l").by("symbol", image=path)
    assert names["contained"] > 100 and "host" not in names


@needs_root
def test_process_whose_root_was_never_seen_says_so(lab):
    path = build_as(lab, "prog", "host", "-static")
    build_as(lab, f"root{path}", "contained", "-static")
    lab.run("opctl", "--start", "--event=cpu-clock")
    daemon = lab.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    lab.run("chroot", "root", path, "200")
    os.kill(daemon, signal.SIGCONT)
    lab.run("opctl", "--shutdown")
    (row,) = lab.report("-l").where(image=path)
    assert row["symbol"] is None and "process exited" in row["reason"]


@needs_root
def test_daemon_lets_go_of_files_so_that_they_can_be_unmounted(lab):
    lab.run("opctl", "--start")
    lab.run(lab.build("work", "named.c"), "50")
    daemon = lab.daemon_pid()
    wait_until(lambda: str(lab.folder / "work") not in open_files(daemon).values(), seconds=10)


@needs_root
def test_rows_are_grouped_and_filtered_by_cgroup(lab):
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [m[1] for m in mounts if "perf_event" in m[3]] + [
        m[1] for m in mounts if m[2] == "cgroup2"
    ]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("needs a writable cgroup hierarchy")
    top = Path(roots[0]) / lab.folder.name
    program = lab.build("work", "named.c")
    (top / "old").mkdir(parents=True)
    try:
        script = f"echo $$ > {top}/old/cgroup.procs; {program} 200; mkdir {top}/new; "
        lab.record("sh", "-c", script + f"echo $$ > {top}/new/cgroup.procs; exec {program} 400")
    finally:
        for folder in (top / "old", top / "new", top):
            subprocess.run(["rmdir", folder])
    groups = lab.report("--group-by=cgroup,symbol").by("cgroup", symbol="work")
    assert set(groups) == {f"/{top.name}/old", f"/{top.name}/new"}
    assert_share(groups[f"/{top.name}/old"], groups.total(), 1 / 3)
    assert lab.report("-l", "--cgroup=old").samples(symbol="work") == groups[f"/{top.name}/old"]
    assert lab.report("-l", f"cgroup:/{top.name}").samples(symbol="work") == groups.total()


@pytest.mark.parametrize("damage", ["cut short", "zeroed", "fifo"])
def test_damaged_image_costs_only_its_own_names(lab, damage):
    good, bad = build_as(lab, "good", "fine"), build_as(lab, "bad", "broken")
    lab.record("sh", "-c", f"{good} 100; {bad} 100")
    copy = lab.session / "images" / lab.report().where(image=bad)[0]["content_hash"]
    for file in (bad, copy):
        if damage == "fifo":
            file.unlink()
            os.mkfifo(file)
        else:
            size = file.stat().st_size
            os.truncate(file, 1000)
            os.truncate(file, size if damage == "zeroed" else 1000)
    # A stray sample in the stripped shell would join the notice, which then has no full paths.
    no_shell = f"image-exclude:{os.path.realpath('/bin/sh')}"
    for report in (lab.report("-l", no_shell), lab.annotation(no_shell)):
        assert report.samples(symbol="fine") > 50
        assert set(report.by("symbol", image=bad)) == {None}
        assert str(bad) in report.stderr
        assert ("is gone" if damage == "fifo" else "cut short or damaged") in report.stderr
        assert not re.search(f"{bad}.*(stripped|no debug information)", report.stderr)
    assert "with -g" not in lab.run("opreport", f"--explain={bad}").stdout


@pytest.mark.parametrize("damage", ["cut short", "zeroed"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_program_that_ran_without_its_end_is_named_from_an_intact_one(lab, damage, build_id):
    program = lab.build("program", "named.c", f"-Wl,--build-id={build_id}")
    (lab.folder / "intact").mkdir()
    shutil.copy(program, lab.folder / "intact")
    size = program.stat().st_size
    os.truncate(program, int.from_bytes(program.read_bytes()[40:48], "little"))  # at e_shoff
    if damage == "zeroed":
        os.truncate(program, size)
    lab.record(program, "100")
    assert "cut short or damaged" in lab.report("-l", program).stderr
    assert lab.report("-l", "--image-path=intact").samples(symbol="work") > 50


def test_library_cut_short_while_it_is_mapped_harms_neither_daemon_nor_report(lab):
    library = lab.build("libspin.so", "endless_library.c", "-shared", "-fPIC")
    lab.build("main", "endless_main.c", str(library))
    lab.record("sh", "-c", f"./main & sleep 0.3; : > {library}; wait")
    assert lab.report("-l").samples(symbol="spin_for_ever") > 50
