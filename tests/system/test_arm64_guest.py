"""Recording on an emulated arm64 board, with its PMU, and reading the sessions here."""

import base64
import io
import re
import shutil
import tarfile

import pytest
from stacks import CHAIN_FLAGS, ending_in, folded
from support import SOURCE, assert_share, line_of, need

BOARD = SOURCE / "build-arm64"
SYSROOT = BOARD / "sysroot"
QEMU = """qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on -smp 2 -m 1024
    -nic none -display none -serial stdio -no-reboot"""
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
export PATH=/bin:/opctl OPSAMPLE_SESSION_DIR=/session
opctl --start && /chains split && opctl --save=flat && opctl --shutdown
for way in split qsort signal; do operf -g /chains $way && opctl --save=$way; done
operf --unwind=fp /chains split && opctl --save=fp
find /session/images -size +100k -exec rm {} +
echo BEGIN; tar cz session | base64; echo END
poweroff -f
"""


def boot(lab):
    root = lab.folder / "root"
    for folder in ("bin", "dev", "proc", "sys", "tmp", "opctl", "daemon", "lib"):
        (root / folder).mkdir(parents=True)
    flags = [*CHAIN_FLAGS[:2], "-fno-optimize-sibling-calls", "-mbranch-protection=standard"]
    lab.build("root/chains", "chains.c", compiler="aarch64-linux-gnu-gcc", flags=flags)
    shutil.copy(SYSROOT / "bin/busybox", root / "bin")
    needed = [
        shutil.copy(BOARD / name, root / name)
        for name in ("opctl/opctl", "opctl/operf", "daemon/opsampled")
    ]
    for file in needed:
        for name in re.findall(r"NEEDED.*\[(.*)\]", lab.run("readelf", "-d", file).stdout):
            if not (root / "lib" / name).exists():
                needed.append(
                    shutil.copy(next(SYSROOT.glob(f"**/aarch64-linux-gnu/{name}")), root / "lib")
                )
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    lab.run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 > ../initrd", cwd=root)
    arguments = [
        "-kernel",
        BOARD / "kernel",
        "-initrd",
        "initrd",
        "-append",
        "console=ttyAMA0 quiet loglevel=0 panic=-1",
    ]
    console = lab.run(*QEMU.split(), *arguments, input="").stdout
    packed = re.search(r"BEGIN(.*)END", console, re.S)
    assert packed, console
    tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed[1]))).extractall(lab.folder)
    return console[: packed.start()]


def test_board_records_cycles_and_stacks_that_are_read_on_the_host(lab):
    if not (BOARD / "daemon/opsampled").exists():
        pytest.skip("needs scripts/build-arm64 to have been run")
    need("qemu-system-aarch64", "aarch64-linux-gnu-gcc", "cpio")
    console = boot(lab)
    assert "Using default event: cycles" in console and "error" not in console, console
    on_board = "--image-path=root"

    lines = lab.annotation("session:flat", on_board, "chains")
    assert lines.top("symbol") == "leaf" and lines.top("line") == line_of("chains.c", "leaf")
    assert lab.report("-l", "session:flat", "--idle").top("symbol", image="vmlinux")
    listing = lab.run(
        "opannotate", "-a", "-i", "leaf", "session:flat", "--objdump=aarch64-linux-gnu-objdump"
    ).stdout
    assert "b.ne" in listing

    for session in ("split", "fp"):
        leaves = ending_in(folded(lab, f"session:{session}", on_board), "leaf")
        assert {path[-4:] for path in leaves} == {
            ("main", f"function_{n}", "delay", "leaf") for n in (1, 2)
        }
        assert_share(
            sum(n for path, n in leaves.items() if "function_1" in path), leaves.total(), 0.25
        )
    for session, chain in [
        ("qsort", r"main;.*;compare"),
        ("signal", "main;interrupted;[^;]+;handler"),
    ]:
        leaves = ending_in(folded(lab, f"session:{session}", on_board), "leaf")
        assert leaves and all(
            re.fullmatch(rf"_start;.*;{chain};delay;leaf", ";".join(path)) for path in leaves
        ), leaves
