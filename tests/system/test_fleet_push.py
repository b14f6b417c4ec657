"""Every sample reaches the fleet exactly once, or is counted as lost."""

import random
import ssl
import subprocess
import time

import pytest
from fleets import open_fleet, proxy
from support import ALICE, need, needs_root, wait_until

pytestmark = needs_root


@pytest.fixture
def fleet(lab):
    with open_fleet(lab) as opened:
        yield opened


def start_sampling(lab, *options):
    lab.start(lab.build("ratio", "ratio.c"), 100_000)
    lab.run("opctl", "--start", "--event=cpu-clock", "--callgraph=16", *options)


def test_pushing_again_sends_only_what_is_new(lab, fleet):
    program = lab.build("ratio", "ratio.c")
    lab.record(program, 5)
    assert "sent 0 samples" not in fleet.push("a").stderr
    assert "sent 0 samples" in fleet.push("a").stderr
    lab.record("--append", program, 5)
    lab.record(program, 5)
    fleet.push("a")
    assert fleet.report("-l").by("symbol") == lab.report("-l", "session:*").by("symbol")
    fleet.push("b")
    files = "SELECT count() - uniqExact(name, part) FROM opsample.files"
    assert fleet.servers[0].query(files) == "0"


def test_totals_stay_exact_through_kills_and_lost_replies(lab, fleet):
    chance = random.Random(7)
    server = fleet.servers[0]
    start_sampling(lab)
    with proxy(server, dropped_share=0.15) as front:
        command = ["opfleet", "push", f"--server={front.url}", "--host-name=a", "--interval=50ms"]
        command += ["--files=none"]
        for turn in range(14):
            # Two at once are as safe as one.
            pushers = [lab.start(*command, stderr=subprocess.DEVNULL) for _ in range(2)]
            pushers.append(lab.start("opfleet", "roll-up", *command[2:3], "--interval=200ms"))
            lab.run("opctl", "--dump")
            time.sleep(chance.uniform(0.3, 1.2))
            if turn % 4 == 3:
                server.kill()
                server.start()
            if turn == 9:
                lab.run("opctl", "--save=first")
            for pusher in pushers:
                assert pusher.poll() is None
                pusher.kill()
        assert front.dropped > 0
    lab.run("opctl", "--shutdown")
    assert int(server.query("SELECT count() FROM opsample.batches")) > 2
    fleet.push("a")
    local = lab.report("-l", "--idle", "session:*")
    for selection in ([], ["--host=a"]):
        assert fleet.report("-l", "--idle", *selection).by("symbol") == local.by("symbol")


def test_a_follower_outlives_damaged_and_removed_sessions(lab, fleet):
    program = lab.build("ratio", "ratio.c")
    lab.record(program, 2)
    (lab.session / "old.db").write_text("not a session" * 99)
    pusher = lab.start("opfleet", "push", f"--server={fleet.url}", "--interval=10ms")
    total = 0
    for turn in range(2):
        total += lab.report().total
        wait_until(lambda: sum(host["samples"] for host in fleet.hosts().values()) == total)
        # In place, the follower's SQLite could make its log anew before rm had removed the folder.
        lab.run("rm", "-r", lab.session.rename(lab.folder / f"removed{turn}"))
        lab.record(program, 2)
    assert pusher.poll() is None


def test_what_a_reset_erases_unsent_is_lost(lab, fleet):
    program = lab.build("ratio", "ratio.c")
    lab.record(program, 5)
    fleet.push("a")
    sent = lab.report().total
    lab.record("--append", program, 5)
    erased = lab.report().total - sent
    lab.run("opctl", "--reset")
    lab.record(program, 5)
    for _ in range(2):
        fleet.push("a")
        status = fleet.hosts()["a"]
        assert (status["samples"], status["lost"]) == (sent + lab.report().total, erased)
        assert fleet.report().total == status["samples"]


def test_what_expires_unsent_is_lost(lab, fleet):
    start_sampling(lab, "--keep=2s")
    expired = "SELECT coalesce(sum(samples), 0) FROM losses WHERE cause = 'expired'"
    time.sleep(0.5)
    lab.run("opctl", "--dump")
    fleet.push("a", "--files=none")
    sent = fleet.hosts()["a"]["samples"]
    wait_until(lambda: lab.query(expired)[0][0] > sent, seconds=60)
    lab.run("opctl", "--shutdown")
    fleet.push("a", "--files=none")
    gone = lab.query(expired)[0][0]
    assert fleet.report("--idle").total == sent + lab.report("--idle").total
    assert fleet.hosts()["a"]["lost"] == gone - sent


def test_slices_that_ageing_merges_after_a_push_count_once(lab, fleet):
    start_sampling(lab)
    for turn in range(3):
        time.sleep(0.3)
        lab.run("opctl", "--dump")
        if turn == 1:
            fleet.push("a", "--files=none")
    fleet.run("roll-up", "--once")
    lab.run("opctl", "--shutdown")
    # As ageing does it, an hour later: one slice, with the id of the first.
    for sql in (
        "CREATE TABLE merged AS SELECT (SELECT min(id) FROM slices), event_id, thread_id, state,"
        " cpu, frame_id, stack_id, sum(samples), sum(weight) FROM counts GROUP BY 2, 3, 4, 5, 6, 7",
        "DELETE FROM counts",
        "INSERT INTO counts SELECT * FROM merged",
        "UPDATE slices SET detail = 1, ended_ns = (SELECT max(ended_ns) FROM slices)",
        "DELETE FROM slices WHERE id > (SELECT min(id) FROM slices)",
    ):
        lab.change_session(sql)
    fleet.push("a")
    assert int(fleet.servers[0].query("SELECT countIf(samples < 0) FROM opsample.counts")) > 0
    assert fleet.report("--tree").rows == lab.report("--tree").rows


def test_expire_drops_the_old_and_a_push_does_not_bring_it_back(lab, fleet):
    program = lab.build("ratio", "ratio.c")
    lab.record("--session-dir=old", program, 5)
    lab.record(program, 3)
    month = 30 * 86400 * 10**9
    times = f"SET started_ns = started_ns - {month}, ended_ns = ended_ns - {month}"
    lab.run("sqlite3", "old/current.db", f"UPDATE runs {times}; UPDATE slices {times}")
    fleet.push("old", "--session-dir=old")
    fleet.push("new")
    assert fleet.hosts().keys() == {"old", "new"}
    fleet.run("expire", "--older-than=7d")
    fleet.run("expire", "--older-than=+1d")  # as find(1) spells it
    fleet.push("old", "--session-dir=old")
    assert fleet.hosts().keys() == {"new"}
    assert fleet.report("--lines").rows == lab.report("--lines").rows
    stored = fleet.servers[0].query("SELECT sum(samples) FROM opsample.counts")
    assert int(stored) == lab.report().total


def test_a_reader_of_the_session_can_push_and_arguments_stay_home(lab, fleet):
    lab.record(lab.build("ratio", "ratio.c"), 3, "hunter2")
    lab.run("chown", "-R", ALICE, lab.session)
    fleet.push("a", user=ALICE)
    assert fleet.report().total == lab.report().total
    for table in ("tasks", "batches"):
        assert "hunter2" not in fleet.servers[0].query(f"SELECT * FROM opsample.{table}")


def test_tls_is_verified(lab, fleet):
    need("openssl")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    lab.run("openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(lab.folder / "cert.pem", lab.folder / "key.pem")
    with proxy(fleet.servers[0], tls=context) as front:
        command = ["opfleet", "status", f"--server={front.url}"]
        assert "cannot verify the certificate" in lab.refusal(*command)
        assert "No host" in lab.run(*command, env={"OPSAMPLE_FLEET_CA_FILE": "cert.pem"}).stdout


def test_tables_of_a_later_version_are_refused(lab, fleet):
    fleet.run("init")
    fleet.servers[0].query("INSERT INTO opsample.versions VALUES (99)")
    for command in ("init", "status"):
        assert "upgrade opsample" in lab.refusal("opfleet", command, f"--server={fleet.url}")
