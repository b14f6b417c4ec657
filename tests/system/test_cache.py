"""What one recording remembers for the next must never change what the next one says."""

import hashlib
import mmap
import os
import shutil
import time
import zlib
from pathlib import Path

import pytest
from support import ALICE, need, needs_root

FORGED = "f" * 64


@pytest.fixture
def cache(lab):
    need("findmnt")
    mount = lab.run("findmnt", "-nT", lab.folder, "-o", "FSTYPE,OPTIONS").stdout
    if mount.split()[0] not in ("ext4", "xfs", "btrfs", "f2fs", "tmpfs") or "nosuid" in mount:
        pytest.skip("needs a temporary folder on a local disk, without nosuid")
    (lab.folder / "home").mkdir()
    return lab.folder / "home/.cache/opsample/recording"


def build_large(lab, linking="-static"):
    """Static, so that no library's entry takes its slot."""
    program = lab.build("work", "ratio.c", linking, "-fPIE")
    with program.open("ab") as file:
        file.write(bytes(600_000))
    return program


def settle():
    """Until a file's times can be relied on to show its next change."""
    time.sleep(2.1)


def recorded_hash(lab, program):
    shutil.rmtree(lab.session, ignore_errors=True)
    lab.record(program, "2")
    ((found,),) = lab.query(f"SELECT content_hash FROM images WHERE path = '{program}'")
    assert (lab.session / "images" / found).read_bytes() == program.read_bytes()
    return found


def true_hash(program):
    return hashlib.sha256(program.read_bytes()).hexdigest()


def entries_for(cache, program):
    key = b"\n%d %d " % (program.stat().st_dev, program.stat().st_ino)
    return [entry for entry in cache.glob("hash-*") if key in entry.read_bytes()]


def forge(entry, reseal=True):
    value, key, seal = entry.read_text().split("\n")
    value = FORGED + value[64:]
    if reseal:
        seal = f"{seal[:8]}{zlib.crc32(value.encode()):08x}"
    entry.write_text(f"{value}\n{key}\n{seal}")


def test_file_is_hashed_once_but_a_damaged_or_stale_entry_is_not_believed(lab, cache):
    program = build_large(lab)
    settle()
    assert recorded_hash(lab, program) == true_hash(program)
    (entry,) = entries_for(cache, program)
    forge(entry, reseal=False)
    assert recorded_hash(lab, program) == true_hash(program)
    forge(entry)  # only its own user can, and it shows that the file is not hashed again
    assert recorded_hash(lab, program) == FORGED

    before = program.stat()
    program.write_bytes(program.read_bytes())
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    settle()
    assert recorded_hash(lab, program) == true_hash(program)


def test_file_that_changes_while_its_times_do_not_is_hashed_again(lab, cache):
    program = build_large(lab, "-pie")
    loader = lab.run("readelf", "-p.interp", program).stdout.split()[-1]
    query = f"SELECT content_hash FROM images WHERE path = '{program}'"
    with program.open("r+b") as file, mmap.mmap(file.fileno(), 0) as contents:
        contents[-1] = 1  # only the first write to a page moves the times
        settle()
        for last_byte in (2, 3):
            contents[-1] = last_byte
            shutil.rmtree(lab.session, ignore_errors=True)
            lab.record(loader, program, "2")
            assert lab.query(query) == [(true_hash(program),)]
            assert (lab.session / "images" / true_hash(program)).read_bytes() == contents[:]


def test_file_that_has_just_changed_or_that_others_can_change_is_not_remembered(lab, cache):
    program = build_large(lab)
    shared, foreign = (lab.folder / name for name in ("shared", "foreign"))
    shutil.copy(program, shared)
    shared.chmod(0o775)
    shutil.copy(shared, foreign)
    if os.geteuid() == 0:
        foreign.chmod(0o755)
        os.chown(foreign, ALICE, ALICE)
    settle()
    for file in (shared, foreign):
        assert recorded_hash(lab, file) == true_hash(file) and not entries_for(cache, file)
    program.touch()
    recorded_hash(lab, program)
    assert time.time() - program.stat().st_ctime > 2 or not entries_for(cache, program)


@needs_root
def test_root_neither_reads_nor_writes_a_cache_that_a_user_controls(lab, cache):
    program = build_large(lab)
    settle()
    recorded_hash(lab, program)
    (entry,) = entries_for(cache, program)
    for theirs in (entry, cache, cache.parent, lab.folder / "home"):
        forge(entry)
        os.chown(theirs, ALICE, ALICE)
        assert recorded_hash(lab, program) == true_hash(program)
        assert theirs == entry or FORGED in entry.read_text()
        os.chown(theirs, 0, 0)

    (lab.folder / "home/.cache").rename(lab.folder / "roots")
    (lab.folder / "home/.cache").symlink_to(lab.folder / "roots")
    assert recorded_hash(lab, program) == FORGED
    os.lchown(lab.folder / "home/.cache", ALICE, ALICE)
    assert recorded_hash(lab, program) == true_hash(program)


@needs_root
def test_kernel_is_named_from_the_cache_and_in_spite_of_a_damaged_one(lab, cache):
    listed = {line.split()[2] for line in Path("/proc/kallsyms").read_text().splitlines()}

    def record_and_check():
        lab.record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=50")
        names = set(lab.report("-l").by("symbol", image="vmlinux"))
        assert names and names <= listed
        return (cache / "kernel-0").stat().st_mtime_ns

    assert record_and_check() == record_and_check()
    whole = (cache / "kernel-0").read_bytes()
    (cache / "kernel-0").write_bytes(whole[:-2000].replace(b"a", b"b") + whole[-2000:])
    record_and_check()
    assert (cache / "kernel-0").read_bytes() == whole
