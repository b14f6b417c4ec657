"""The installed units, under Debian's stock kernel and systemd in QEMU, with 16 CPUs."""

import json
import os
import re
import shutil

import pytest
from fleets import open_fleet
from roots import CACHE, bootstrap, run_slowly
from support import need, needs_x86

pytestmark = needs_x86
QEMU = """qemu-system-x86_64 -accel tcg,thread=single -smp 16 -m 2500 -display none
    -nic user,model=virtio-net-pci -no-reboot -serial file:console -serial file:results"""
HOST = "10.0.2.2"  # this machine's loopback, as QEMU shows it to the guest
NETWORK_MODULES = """virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci
    failover net_failover virtio_net""".split()
UNIT = """[Service]
Type=simple
ExecStart=/bin/sh /steps
ExecStopPost=/bin/systemctl --force --force poweroff
StandardOutput=file:/dev/ttyS1
"""
# `alice` stands for the person at the machine. Each step's output is kept under its name.
STEPS = r"""
step() {
  printf '\n=== %s\n' "$1"
  runuser -u alice -- sh -c "cd /home/alice; $2" 2>&1
  echo "status $?"
}
useradd -m alice; echo 'alice ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/alice
echo "127.0.0.1 $(hostname)" >> /etc/hosts
echo 0 > /proc/sys/kernel/perf_cpu_time_max_percent  # emulated interrupts would be throttled
state='sudo systemctl show opsample -p ActiveState -p NRestarts -p MainPID'

step stock 'sudo systemd-sysusers; sudo systemctl start opsample'
sleep 12
step refused "$state; sudo journalctl -u opsample -o cat; cat /proc/sys/kernel/perf_event_paranoid"
step forbidden 'opctl --check --self-test'

step start 'sudo sysctl kernel.perf_event_paranoid=2 && sudo systemctl start opsample'
step dump '/work 1500 && sudo opctl --dump'
step report 'sudo opreport -l --format=json /work'
step kernel 'sudo opreport -l --format=json --idle vmlinux'
step restart "sudo opctl --callgraph --frequency=199 && sudo systemctl restart opsample && $state"
step beside 'sudo /ask_for_build_ids "/other 1500" && sudo opctl --dump'
step stacks 'sudo opreport --format=folded /other'
step shares 'sudo opctl --status'
step both 'sudo opreport -l --format=json /work'

for module in /modules/*; do insmod $module; done
ip address add 10.0.2.15/24 dev eth0; ip link set eth0 up
. /etc/opsample/fleet.env
# Each unit does its work at once, and then sleeps until the next time.
asleep='until ps -C opfleet -o wchan:30 | grep -q nanosleep; do sleep 2; done'
for unit in opsample-push opsample-roll-up; do
  step $unit "sudo systemctl start $unit; sudo timeout 200 sh -c '$asleep'
    sudo systemctl show $unit -p ActiveState -p NRestarts
    sudo systemctl stop $unit; sudo journalctl -u $unit -o cat"
done
step fleet "opreport --fleet=$OPSAMPLE_FLEET_SERVER -l --format=json --label=region=eu /work"

step crash "sudo systemctl kill -s KILL opsample; sleep 20; $state"
step io 'sudo opctl --io && sudo systemctl restart opsample'
step write 'dd if=/dev/zero of=/tmp/written bs=100 count=50 && sudo opctl --dump'
step calls 'sudo opreport --syscalls --group-by=syscall,target --process=dd --format=json'
step stop "sudo systemctl stop opsample; $state"

step bpf 'sudo operf -d /tmp/bpf --off-cpu --unwind=both /work 2000'

step user 'ulimit -l 8192 && operf -g /work 2000'
step own 'opreport --children --format=json'
step self-test 'opctl --check --self-test'
"""


def stock_kernel():
    """That of the last point release, as a fresh installation has it."""
    folder = CACHE / "kernel"
    if not (folder / "boot").exists():
        folder.mkdir(parents=True, exist_ok=True)
        depends = run_slowly("apt-cache", "depends", "linux-image-cloud-amd64/bookworm")
        run_slowly("apt-get", "download", re.search(r"Depends: (\S+)", depends)[1], cwd=folder)
        run_slowly("dpkg", "-x", next(folder.glob("*.deb")), folder)
    return folder


def add_fleet_settings(root, port):
    (root / "modules").mkdir()
    for order, name in enumerate(NETWORK_MODULES):
        shutil.copy(next(stock_kernel().rglob(f"{name}.ko")), root / f"modules/{order}.ko")
    (root / "etc/opsample").mkdir()
    settings = root / "etc/opsample/fleet.env"
    settings.write_text(
        f"OPSAMPLE_FLEET_SERVER=http://{HOST}:{port}\n"
        'OPTIONS="--label=release=1.4 --label=region=eu"\n'
    )
    settings.chmod(0o600)


def make_root(lab, fleet_port):
    root = lab.folder / "root"
    left_out = [
        "doc",
        "man",
        "info",
        "locale",
        "zoneinfo",
        "apt",
        "perl*",
        "gconv",
        "dev",
    ]
    system = bootstrap("booted", "bookworm", "systemd", "sudo", "procps", "kmod", "iproute2")
    excluded = [f"--exclude={name}" for name in left_out]
    (root / "dev").mkdir(parents=True)
    lab.run("sh", "-c", 'tar -C "$0" "$@" -c . | tar -C root -x', system, *excluded)
    lab.run("make", "-C", os.environ["OPSAMPLE_BUILD"], f"DESTDIR={root}", "install-strip")
    programs = [*root.glob("usr/local/bin/*"), *root.glob("usr/local/libexec/*/ops*")]
    for library in set(re.findall(r"=> (/\S+)", lab.run("ldd", *programs).stdout)):
        if not (root / library[1:]).exists():
            shutil.copy(library, root / library[1:])
    lab.build("root/work", "named.c")
    lab.build("root/other", "named.c", "-DNAME=other")
    lab.build("root/ask_for_build_ids", "ask_for_build_ids.c")
    add_fleet_settings(root, fleet_port)
    (root / "steps").write_text(STEPS)
    (root / "etc/systemd/system/steps.service").write_text(UNIT)
    (root / "init").symlink_to("lib/systemd/systemd")
    lab.run("sh", "-c", "find . | cpio --quiet -o -H newc > ../initrd", cwd=root)


@pytest.fixture(scope="module")
def fleet(shared_lab):
    with open_fleet(shared_lab) as opened:
        yield opened


@pytest.fixture(scope="module")
def steps(shared_lab, fleet):
    """What each step printed, with its status in the last line."""
    need("qemu-system-x86_64", "cpio")
    make_root(shared_lab, fleet.servers[0].port)
    (kernel,) = stock_kernel().glob("boot/vmlinuz-*")
    arguments = "console=ttyS0 quiet panic=-1 systemd.unit=steps.service"
    boot = ["-kernel", kernel, "-initrd", "initrd", "-append", arguments]
    run_slowly("timeout", 1200, *QEMU.split(), *boot, cwd=shared_lab.folder)
    results = (shared_lab.folder / "results").read_text().partition("Powering off.")[0]
    parts = re.split(r"^=== (\S+)\n", results, flags=re.M)
    assert "self-test" in parts, (
        parts,
        (shared_lab.folder / "console").read_text()[-3000:],
    )
    return dict(zip(parts[1::2], map(str.strip, parts[2::2])))


def succeeded(output):
    assert output.endswith("status 0"), output
    return output


def document(output):
    return json.loads(re.search(r"^\{.*^\]\}", succeeded(output), re.M | re.S)[0])


def top_function(output):
    return document(output)["rows"][0]["symbol"]


def test_stock_setting_makes_the_unit_fail_once_and_name_the_smallest_change(steps):
    assert not steps["stock"].endswith("status 0")
    output = succeeded(steps["refused"])
    assert "ActiveState=failed" in output and "NRestarts=0" in output, output
    assert output.count("sysctl kernel.perf_event_paranoid=2") == 1 and "paranoid=0" not in output
    assert output.endswith("\n3\nstatus 0")


def test_self_test_skips_what_the_stock_setting_forbids(steps):
    output = succeeded(steps["forbidden"])
    assert re.search(r"^Sampling +skipped .*perf_event_paranoid=2", output, re.M), output


def test_service_starts_with_that_change_and_root_dumps_and_reads_it(steps):
    succeeded(steps["start"])
    succeeded(steps["dump"])
    assert top_function(steps["report"]) == "work"
    assert top_function(steps["kernel"]) is not None


def test_restart_applies_settings_and_keeps_the_session(steps):
    assert "ActiveState=active" in succeeded(steps["restart"])
    assert (
        document(steps["both"])["rows"][0]["samples"]
        == document(steps["report"])["rows"][0]["samples"]
    )


def test_names_survive_another_profiler_that_asks_for_build_ids(steps):
    succeeded(steps["beside"])
    assert re.search(r"_start;.*;main;other \d\d+$", succeeded(steps["stacks"]), re.M), steps[
        "stacks"
    ]


def test_stock_kernel_verifies_the_bpf_programs_and_the_unit_may_load_them(steps):
    assert re.search(r"[1-9][\d.]*% unwound in the kernel", succeeded(steps["shares"])), steps[
        "shares"
    ]
    output = succeeded(steps["bpf"])
    assert re.search(r"\d\d+ stacks were unwound both ways, and 0 of", output), output


def test_the_unit_counts_calls_by_file_on_the_stock_kernel(steps):
    succeeded(steps["io"])
    rows = document(steps["calls"])["rows"]
    (row,) = (row for row in rows if (row["syscall"], row["target"]) == ("write", "/tmp/written"))
    assert (row["calls"], row["bytes"]) == (50, 5000)


@pytest.mark.parametrize("unit", ["opsample-push", "opsample-roll-up"])
def test_fleets_units_run_without_a_complaint(steps, unit):
    output = succeeded(steps[unit])
    assert "ActiveState=active" in output and "NRestarts=0" in output, output
    assert not re.search("warning|denied|Failed", output), output


def test_fleets_units_send_and_add_up_what_the_service_has(steps, fleet):
    assert document(steps["fleet"])["rows"] == document(steps["both"])["rows"]
    assert "added up: 0" in fleet.run("roll-up", "--once").stderr


def test_daemon_that_is_killed_is_restarted_and_one_that_is_stopped_is_not(steps):
    assert "ActiveState=active" in steps["crash"] and "NRestarts=1" in steps["crash"]
    assert "ActiveState=inactive" in steps["stop"]


def test_user_records_stacks_on_16_cpus_without_a_warning_or_a_loss(steps):
    output = succeeded(steps["user"])
    assert "may be lost" not in output, output
    (event,) = document(steps["own"])["events"]
    assert event["samples"] > 200 and event["lost"] < event["samples"] / 100
    assert event["stacks"]["whole"] > 0.95 * event["samples"]
    assert "7 ok, 0 wrong, 2 skipped" in succeeded(steps["self-test"])
