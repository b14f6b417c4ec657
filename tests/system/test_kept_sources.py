"""Sources are kept with a session, but only those that all of its readers could read."""

import os
import struct
import time

import pytest
from support import ALICE, WORKLOADS, line_of, needs_root

MARK = "// line:work"


def build_from(lab, source):
    source.write_text((WORKLOADS / "named.c").read_text())
    return lab.build("work", source)


def hot_text(lab, *options, **more):
    (row,) = lab.annotation(*options, **more).where(line=line_of("named.c", "work"), file="work.c")
    return row["source"] or ""


def kept_texts(lab):
    return [
        file for file in (lab.session / "images").iterdir() if MARK.encode() in file.read_bytes()
    ]


def test_operf_keeps_the_text_that_ran_through_an_edit_and_a_rebuild(lab):
    source = lab.folder / "work.c"
    lab.record(build_from(lab, source), 200)
    source.write_text("// One more line.\n" + source.read_text().replace(MARK, "// edited"))
    assert MARK in hot_text(lab)
    lab.record(lab.build("work", source), 200)
    source.unlink()
    assert MARK in hot_text(lab, "session:previous")
    compared = lab.run("opreport", "--diff", "--lines").stdout
    assert "BURN(ms)" in compared

    lab.record("true")
    assert kept_texts(lab) == []


@needs_root
def test_saving_keeps_it_too(lab):
    source = lab.folder / "work.c"
    program = build_from(lab, source)
    lab.run("opctl", "--start", "-e", "cpu-clock", "--image=work")
    lab.run(program, 200)
    lab.run("opctl", "--save=kept")
    source.unlink()
    assert MARK in hot_text(lab, "session:kept")


def test_it_can_be_turned_off_and_asked_for_later(lab):
    lab.record("--sources=no", build_from(lab, lab.folder / "work.c"), 200)
    assert kept_texts(lab) == []
    lab.run("oparchive", "--keep-sources")
    assert len(kept_texts(lab)) == 1


def test_text_that_was_edited_after_the_build_is_not_kept(lab):
    source = lab.folder / "work.c"
    program = build_from(lab, source)
    time.sleep(0.05)
    source.write_text("// One more line.\n" + source.read_text())
    lab.record(program, 200)
    assert kept_texts(lab) == []


@needs_root
def test_root_keeps_no_source_that_a_reader_of_the_session_could_not_read(lab):
    (lab.folder / "closed").mkdir(mode=0o700)
    lab.give_to(ALICE)
    as_sudo = {"SUDO_UID": str(ALICE), "SUDO_GID": str(ALICE)}
    for source, mode, is_kept in [
        (lab.folder / "work.c", 0o600, False),
        (lab.folder / "closed/work.c", 0o644, False),
        (lab.folder / "work.c", 0o644, True),
    ]:
        program = build_from(lab, source)
        source.chmod(mode)
        lab.record(program, 200, env=as_sudo)
        assert lab.report("-l", user=ALICE).samples(symbol="work") > 100
        assert bool(kept_texts(lab)) == is_kept, (source, mode)


@needs_root
def test_acl_that_shuts_a_reader_out_is_heeded(lab):
    source = lab.folder / "work.c"
    program = build_from(lab, source)
    # As `setfacl -m user:ALICE:---` on mode 644. The format is in linux/posix_acl_xattr.h.
    entries = [(1, 6, -1), (2, 0, ALICE), (4, 4, -1), (0x10, 4, -1), (0x20, 4, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(source, "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("needs a file system with ACLs")
    lab.give_to(ALICE)
    lab.record(program, 200, env={"SUDO_UID": str(ALICE), "SUDO_GID": str(ALICE)})
    assert kept_texts(lab) == []


@needs_root
def test_file_of_the_kernels_is_never_kept_whatever_its_mode_says(lab):
    source = lab.folder / "work.c"
    program = build_from(lab, source)
    os.utime(program, (time.time() + 1000,) * 2)
    source.unlink()
    source.symlink_to(f"/proc/{os.getpid()}/smaps")
    lab.give_to(ALICE)
    lab.record(program, 200, env={"SUDO_UID": str(ALICE), "SUDO_GID": str(ALICE)})
    # Its header is kept if that has a sample too.
    kept = {file.read_text() for file in lab.session.glob("images/*.source")}
    assert kept <= {(WORKLOADS / "burn.h").read_text()}
