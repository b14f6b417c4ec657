"""Who may read a session, and where root will write."""

import os
import subprocess

import pytest
from support import ALICE, BOB, Report, need, needs_root, sysctl, wait_until

pytestmark = needs_root
SUDO = {"SUDO_UID": str(ALICE), "SUDO_GID": str(ALICE)}


def test_user_who_ran_sudo_reads_the_default_session_and_others_do_not(lab):
    need("unshare", "nsenter")
    # A /var/lib of its own, so that the machine's sessions are left alone.
    script = "mount -t tmpfs -o mode=755 none /var/lib && echo && exec sleep 300"
    holder = lab.start("unshare", "--mount", "sh", "-c", script, stdout=subprocess.PIPE)
    if not holder.stdout.readline():
        pytest.skip("needs mount namespaces")

    def inside(user, *command):
        return [
            "nsenter",
            f"--target={holder.pid}",
            "--mount",
            f"--setuid={user}",
            f"--setgid={user}",
            *command,
        ]

    lab.env.pop("OPSAMPLE_SESSION_DIR")
    lab.run(*inside(0, "opctl", "--start"), env=SUDO)
    lab.run(lab.build("work", "named.c"))
    (lab.folder / "work").unlink()
    for action, session in [
        ("--dump", "current"),
        ("--shutdown", "current"),
        ("--save=kept", "kept"),
    ]:
        lab.run(*inside(0, "opctl", action), env=SUDO)
        report = Report(
            lab.run(*inside(ALICE, "opreport", "-l", "--format=json", f"session:{session}"))
        )
        assert report.samples(symbol="work") > 200
        assert "no permission" in lab.refusal(*inside(BOB, "opreport", f"session:{session}"))


def test_group_widens_who_may_read_but_not_who_may_control(lab):
    lab.run("opctl", "--start", f"--group={BOB}")
    lab.run(lab.build("work", "named.c"), "100")
    lab.run("opctl", "--dump")
    assert lab.report("-l", user=BOB).samples(symbol="work") > 50
    assert "no permission" in lab.refusal("opreport", user=ALICE)
    assert "no permission" in lab.refusal("opctl", "--reset", user=BOB)


def test_new_recording_is_not_shared_with_the_last_ones_readers(lab):
    program = lab.build("work", "named.c")
    lab.record(program, "50", env=SUDO)
    lab.record(program, "50", env={"SUDO_UID": str(BOB), "SUDO_GID": str(BOB)})
    assert lab.report(user=BOB).total > 0
    assert "no permission" in lab.refusal("opreport", user=ALICE)


def test_closed_folder_in_another_namespace_keeps_its_files_closed(lab):
    (lab.folder / "inside").mkdir()
    lab.build("work", "named.c")
    script = "mount -t tmpfs -o mode=700 none inside && cp work inside && inside/work"
    lab.record("unshare", "--mount", "sh", "-c", script, env=SUDO)
    assert lab.report("-l", user=ALICE).samples(symbol="work") == 0
    assert lab.report("-l").top("symbol") == "work"


def test_sudo_in_the_users_own_folder_leaves_files_that_are_the_users(lab):
    lab.give_to(ALICE)
    program = lab.build("work", "named.c")
    lab.record(program, "100", env=SUDO)
    assert {file.lstat().st_uid for file in [lab.session, *lab.session.rglob("*")]} == {ALICE}
    assert lab.report("-l", user=ALICE).top("symbol") == "work"


@pytest.mark.parametrize("folder_owner", [0, ALICE])
@pytest.mark.parametrize("hidden_by", ["file", "folder"])
def test_copy_is_no_more_readable_than_its_source(lab, folder_owner, hidden_by):
    (lab.folder / "private").mkdir()
    program = lab.build("private/secret", "named.c")
    (program if hidden_by == "file" else program.parent).chmod(0o700)
    lab.give_to(folder_owner)
    lab.record(program, "100", env=SUDO)
    rows = lab.report("-l", user=ALICE).where(image=program)
    assert [row["symbol"] for row in rows] == [None] and "sudo" in rows[0]["reason"]
    lab.run("cat", lab.session / "images" / rows[0]["content_hash"], user=ALICE, status=1)
    assert lab.report("-l").top("symbol") == "work"


@pytest.mark.parametrize(
    "name", ["current.db", "current.db-wal", "lock", "daemon.log", "settings.conf", "images"]
)
def test_link_in_a_users_folder_does_not_make_root_write_elsewhere(lab, name):
    target = lab.folder / "roots"
    target.mkdir() if name == "images" else target.write_text("")
    lab.session.mkdir()
    os.chown(lab.session, ALICE, ALICE)
    (lab.session / name).symlink_to(target)
    lab.run("opctl", "--start", "-F", "997", status=None)
    lab.run("opctl", "--shutdown", status=None)
    assert not (list(target.iterdir()) if name == "images" else target.read_text())


def test_root_refuses_a_folder_that_others_can_write_or_redirect(lab):
    shared = lab.folder / "shared"
    shared.mkdir()
    lab.session.symlink_to(shared)
    os.lchown(lab.session, ALICE, ALICE)
    assert "is a link" in lab.refusal("opctl", "--start")
    assert "is a link" in lab.refusal("opctl", "--start", "--session-dir", lab.session / "below")
    shared.chmod(0o777)
    assert "other users can write" in lab.refusal("opctl", "--start", "--session-dir", shared)
    assert not list(shared.iterdir())


def test_as_user_runs_the_command_without_root(lab):
    assert lab.run("operf", "--as-user", "id", "-u", env=SUDO).stdout == f"{ALICE}\n"


def test_root_controls_the_daemon_of_the_folders_owner(lab):
    if sysctl("perf_event_paranoid") > 2:
        pytest.skip("needs kernel.perf_event_paranoid at 2 or less")
    lab.give_to(ALICE)
    work = lab.start(lab.build("work", "named.c"), 60000, user=ALICE)
    lab.run("opctl", "--start", "-e", "cpu-clock", f"--pid={work.pid}", user=ALICE)
    wait_until(lambda: lab.run("opctl", "--dump") and lab.query("SELECT 1 FROM counts"))
    lab.run("opctl", "--save=kept")
    lab.run("opctl", "--shutdown")
    assert lab.report("-l", "session:kept", user=ALICE).top("symbol") == "work"
    assert {file.stat().st_uid for file in lab.session.rglob("*")} == {ALICE}
