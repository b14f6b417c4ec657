"""An emulated arm64 board with a PMU, which runs Debian's kernel and busybox."""

import shutil

from support import SOURCE, need

BOARD = SOURCE / "build-arm64"
SYSROOT = BOARD / "sysroot"
QEMU = """qemu-system-aarch64 -M virt -smp 2 -m 1024
    -nic none -display none -serial stdio -no-reboot"""
# With -icount the board's clock goes by instructions, and its PMU counts those too.
WITH_COUNTERS = "-accel tcg,thread=single -cpu cortex-a57 -icount shift=0"
# There, QEMU 7 hardly runs the second CPU while the first is busy. A daemon on the second would
# not empty its rings, which hold a quarter of a second of stacks.
SELF_TEST = "taskset 1 opctl --check --self-test"
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
echo 0 > /proc/sys/kernel/perf_cpu_time_max_percent  # emulated interrupts would be throttled
export PATH=/bin OPSAMPLE_SESSION_DIR=/session
{}
poweroff -f
"""


def run_on_board(lab, processor, script):
    """Boots with the lab's folder `root` as the file system. Returns what the script printed."""
    need("qemu-system-aarch64", "cpio")
    root = lab.folder / "root"
    for folder in ("bin", "dev", "proc", "sys", "tmp"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(SYSROOT / "bin/busybox", root / "bin")
    (root / "init").write_text(INIT.format(script))
    (root / "init").chmod(0o755)
    lab.run("sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 > ../initrd", cwd=root)
    kernel = ["-kernel", BOARD / "kernel", "-initrd", "initrd"]
    kernel += ["-append", "console=ttyAMA0 quiet loglevel=0 panic=-1"]
    return lab.run(*QEMU.split(), *processor.split(), *kernel, input="").stdout
