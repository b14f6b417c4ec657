"""operf --ssh, against a real sshd on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from fleets import fleet_server
from support import PYTHON, need, needs_root, wait_until

pytestmark = needs_root
SSHD = "/usr/sbin/sshd"


@pytest.fixture
def board(lab):
    """Starts an sshd with this PATH, as the host `board`. Its temporary files are in far/."""
    need("ssh", "ssh-keygen", SSHD)
    Path("/run/sshd").mkdir(exist_ok=True)

    def start(path):
        folder, port = lab.folder, fleet_server.free_port()
        for name in ("far", "wrapper"):
            (folder / name).mkdir()
        lab.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/key\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {folder}/key.pub\nPasswordAuthentication no\n"
            f"SetEnv PATH={path} TMPDIR={folder}/far HOME={folder}/far\n"
        )
        (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'key.pub').read_text()}")
        (folder / "ssh_config").write_text(
            f"HostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/key\nBatchMode yes\n"
            f"UserKnownHostsFile {folder}/known\n"
        )
        wrapper = folder / "wrapper/ssh"
        wrapper.write_text(f'#!/bin/bash\nexec /usr/bin/ssh -F {folder}/ssh_config "$@"\n')
        wrapper.chmod(0o755)
        lab.env["PATH"] = f"{wrapper.parent}:{lab.env['PATH']}"
        lab.start(SSHD, "-D", "-f", folder / "sshd_config")

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(listens)

    return start


def is_clean(lab):
    left = lab.run("pgrep", "-f", f"{lab.folder}/far/tmp", status=None).stdout
    return not list((lab.folder / "far").glob("tmp.*")) and not left


def test_the_session_ends_up_here_and_names_come_from_the_unstripped_file(lab, board, programs):
    board(f"{programs}:/usr/bin:/bin")
    (lab.folder / "symbols").mkdir()
    lab.run("strip", "-o", "ratio", lab.build("symbols/ratio", "ratio.c"))
    for _ in range(2):
        lab.record("--ssh=root@board", "-g", lab.folder / "ratio", 10)
    assert lab.report("-l", "-p", "symbols").top("symbol") == "three_quarters"
    assert "line:three_quarters" in lab.run("opannotate", "-s", "-p", "symbols").stdout
    assert lab.report("session:previous").total > 0 and is_clean(lab)


def test_what_is_switched_off_is_neither_drawn_nor_suggested(lab, board, programs):
    board(f"{programs}:/usr/bin:/bin")
    command = ["--ssh=board", "--off-cpu=no", "--heap=no", "--syscalls=no"]
    program = lab.build("ratio", "ratio.c")
    lab.record(*command, "-o", "graph.svg", program, 5)
    assert "three_quarters" in (lab.folder / "graph.svg").read_text()
    hints = lab.record(*command, program, 5).stderr
    assert "opreport" in hints and not re.search("--(threads|leaks|syscalls)", hints), hints


def test_arguments_input_and_status_arrive_unchanged(lab, board, programs):
    board(f"{programs}:/usr/bin:/bin")
    words = ["", "a b", "it's", '"$HOME"', "`id`", "*", "x\ny", "--ssh=z", "\\", "é;"]
    script = "import json, sys; print(json.dumps([input(), sys.argv[1:]])); sys.exit(7)"
    result = lab.record("--ssh=board", PYTHON, "-c", script, *words, input="typed\n", status=7)
    assert json.loads(result.stdout) == ["typed", words]
    assert "no such program" in lab.record("--ssh=board", "nothing", status=127).stderr


def test_a_board_without_opsample_gets_a_release_for_the_time(lab, board, programs):
    board("/usr/bin:/bin")
    command = ["operf", "--ssh=board", lab.build("ratio", "ratio.c"), 5]
    assert "scripts/make-release" in lab.refusal(*command)
    releases = lab.folder / "home/.local/share/opsample/releases"
    releases.mkdir(parents=True)
    tarball = releases / f"opsample-1.0-linux-{os.uname().machine}.tar"
    parts = [f"{programs.parent.name}/{part}" for part in ("bin/operf", "libexec")]
    lab.run("tar", "-cf", tarball, "-C", programs.parents[1], *parts)
    lab.run(*command)
    assert lab.report("-l").top("symbol") == "three_quarters" and is_clean(lab)
    other = tarball.rename(releases / "opsample-1.0-linux-riscv64.tar")
    assert "another architecture" in lab.refusal("operf", f"--release={other}", *command[1:])


def start_long_recording(lab):
    program = lab.build("ratio", "ratio.c")
    script = f"echo $$; {program} 5; echo busy; {program} 100000; :"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    operf = lab.start("operf", "--ssh=board", "sh", "-c", script, start_new_session=True, **pipes)
    shell = int(operf.stdout.readline())
    assert operf.stdout.readline() == "busy\n" and not is_clean(lab)
    return operf, shell


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_the_recording_and_keeps_it(lab, board, programs, sent):
    board(f"{programs}:/usr/bin:/bin")
    operf, _ = start_long_recording(lab)
    os.killpg(operf.pid, sent)
    assert operf.wait(30) == 128 + sent
    assert lab.report("-l").top("symbol") == "three_quarters" and is_clean(lab)


@pytest.mark.parametrize("killed", ["ssh", "everything"])
def test_a_dropped_connection_leaves_nothing_behind(lab, board, programs, killed):
    board(f"{programs}:/usr/bin:/bin")
    operf, shell = start_long_recording(lab)
    lab.run("pkill", "-9", "-s", operf.pid, *(["-x", "ssh"] if killed == "ssh" else []))
    operf.wait(30)
    assert killed != "ssh" or "connection to board was lost" in operf.stderr.read()
    wait_until(lambda: is_clean(lab) and not Path(f"/proc/{shell}/exe").exists())
    assert lab.run("pgrep", "-f", f"{programs.parent}/libexec", status=None).stdout == ""
