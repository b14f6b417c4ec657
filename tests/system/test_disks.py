"""operf --io, on a loop device that nothing else uses."""

import json
import os
import re
from pathlib import Path

import pytest
from pages import follow, write_page
from support import PYTHON, line_of, need, needs_root

pytestmark = needs_root
MIB = 1 << 20


@pytest.fixture
def disk(lab):
    """Its name. It is mounted at `disk` in the lab."""
    need("losetup", "mkfs.ext4")
    lab.run("truncate", "-s", "200M", "image")
    lab.run("mkfs.ext4", "-q", "-b4096", "-E", "lazy_itable_init=0,lazy_journal_init=0", "image")
    attached = lab.run("losetup", "--find", "--show", "image", status=None)
    if attached.returncode != 0:
        pytest.skip("needs a loop device")
    device = attached.stdout.strip()
    (lab.folder / "disk").mkdir()
    lab.run("mount", "-o", "no_prefetch_block_bitmaps", device, "disk")
    lab.run("sync", "-f", "disk")
    yield os.path.basename(device)
    lab.run("umount", "disk")
    lab.run("losetup", "--detach", device)


def diskstats(name):
    """The requests, and the bytes read and written."""
    fields = list(map(int, Path(f"/sys/block/{name}/stat").read_text().split()))
    return fields[0] + fields[4], 512 * fields[2], 512 * fields[6]


def record(lab, name, script):
    """Returns the device's figures, having checked them against the kernel's."""
    before = diskstats(name)
    lab.record("--io", "sh", "-ec", f"{script}; sync -f disk")
    grown = tuple(after - earlier for after, earlier in zip(diskstats(name), before))
    devices = json.loads(lab.run("opreport", "--io", "--format=json").stdout)["devices"]
    (device,) = [each for each in devices if each["device"] == name]
    assert (device["requests"], device["read_bytes"], device["written_bytes"]) == grown
    assert sum(part["requests"] for part in device["histogram"]) == device["requests"]
    assert device["queue_depth"] > 0
    return device


def bytes_of(lab, name, file):
    rows = lab.report("--io").where(device=name, target=f"{lab.folder}/disk/{file}")
    return {(row["operation"], row["process"]): row["bytes"] for row in rows}


def test_direct_io_is_on_its_device_process_and_file(lab, disk):
    script = "dd if=/dev/zero of=disk/large bs=8M count=3 oflag=direct"
    script += "; dd if=/dev/zero of=disk/small bs=4K count=100 oflag=direct,dsync"
    record(lab, disk, script + "; dd if=disk/large of=/dev/null bs=64K count=32 iflag=direct")
    assert bytes_of(lab, disk, "large") == {("write", "dd"): 24 * MIB, ("read", "dd"): 2 * MIB}
    assert bytes_of(lab, disk, "small") == {("write", "dd"): 100 * 4096}
    text = lab.run("opreport", "--io").stdout
    assert re.search(rf"Latency of {disk}:\n.*requests\n.*#", text)
    assert re.search(rf" 24.0MiB .* \d+ dd +{disk} +write +{lab.folder}/disk/large\n", text)


def test_buffered_writes_are_the_kernels_writeback_unless_the_process_asks(lab, disk):
    script = "dd if=/dev/zero of=disk/later bs=1M count=20"
    record(lab, disk, script + "; dd if=/dev/zero of=disk/now bs=1M count=5 conv=fsync")
    assert bytes_of(lab, disk, "later") == {("writeback", "[writeback]"): 20 * MIB}
    assert bytes_of(lab, disk, "now") == {("writeback", "dd"): 5 * MIB}
    assert {row["pid"] for row in lab.report("--io").where(process="[writeback]")} == {None}


def test_reads_that_miss_the_cache_are_charged_to_their_file(lab, disk):
    lab.run("dd", "if=/dev/zero", "of=disk/cold", "bs=1M", "count=12", "oflag=direct")
    lab.run("sync", "-f", "disk")
    record(lab, disk, "cksum disk/cold; cksum disk/cold")
    assert bytes_of(lab, disk, "cold") == {("read", "cksum"): 12 * MIB}


def test_file_beneath_an_overlay_has_the_name_that_the_process_used(lab, disk):
    lab.run("mkdir", *(f"disk/{name}" for name in ("lower", "upper", "work", "merged")))
    layers = "lowerdir=disk/lower,upperdir=disk/upper,workdir=disk/work"
    if lab.run(
        "mount", "-t", "overlay", "-o", layers, "none", "disk/merged", status=None
    ).returncode:
        pytest.skip("needs overlayfs")
    try:
        lab.run("sync", "-f", "disk")
        record(lab, disk, "dd if=/dev/zero of=disk/merged/file bs=1M count=3 conv=fsync")
    finally:
        lab.run("umount", "disk/merged")
    assert bytes_of(lab, disk, "merged/file") == {("writeback", "dd"): 3 * MIB}


def test_other_processes_requests_count_without_their_names(lab, disk):
    os.mkfifo(lab.folder / "go")
    script = "read _ < go; dd if=/dev/zero of=disk/secret bs=1M count=2 oflag=direct; echo > go"
    lab.start("sh", "-c", script)
    record(lab, disk, "echo > go; read _ < go")
    (row,) = lab.report("--io").where(
        device=disk, process="[other processes]", operation="write", target=None
    )
    assert row["bytes"] == 2 * MIB and b"secret" not in lab.database.read_bytes()


def test_slow_fsync_is_at_its_line_in_the_report_and_the_page(lab, disk, page):
    lab.record("--io", lab.build("sync", "slow_sync.c"), "disk/journal")
    (row,) = lab.report("--syscalls", "--group-by=syscall,target").where(syscall="fsync")
    assert row["target"] == f"{lab.folder}/disk/journal" and row["max_ns"] > 1e6
    lines = lab.report("--syscalls", "--own-code", "--lines")
    assert lines.where(line=line_of("slow_sync.c", "sync"))[0]["weight"] == row["weight"]
    page.open(write_page(lab))
    follow(page, "#tab-io")
    assert f"Disk {disk}" in page.each(".lanes .lane span")
    # On a busy machine, a write may have taken longer.
    place = page.each("[aria-label='Slowest calls'] td.call").index("fsync") + 1
    follow(page, f"[aria-label='Slowest calls'] tr:nth-child({place}) td.place a")
    assert "line:sync" in page.each("#source tr.linked")[0]


def test_asynchronous_direct_io_has_its_file(lab, disk):
    if os.uname().machine != "x86_64":
        pytest.skip("needs x86-64's numbers of system calls")
    script = """if True:
        import ctypes as c, mmap, os, struct
        call, context = c.CDLL(None).syscall, c.c_ulong()
        memory = mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE)
        file = os.open('disk/async', os.O_CREAT | os.O_WRONLY | os.O_DIRECT)
        address = c.addressof(c.c_char.from_buffer(memory))
        fields = struct.pack('QQHhIQQqQII', 0, 0, 1, 0, file, address, 1 << 20, 0, 0, 0, 0)
        request = c.create_string_buffer(fields)
        assert call(206, 1, c.byref(context)) == 0
        assert call(209, context, 1, c.byref(c.c_void_p(c.addressof(request)))) == 1
        assert call(208, context, 1, 1, c.create_string_buffer(32), None) == 1"""
    (lab.folder / "submit.py").write_text(script)
    record(lab, disk, f"{PYTHON} submit.py")
    assert bytes_of(lab, disk, "async") == {("write", "python3.11"): MIB}
