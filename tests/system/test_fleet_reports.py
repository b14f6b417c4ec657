"""A fleet's reports are those of the sessions that were pushed to it."""

import json
import re
import shutil
import subprocess
import time
from collections import Counter

import pytest
from fleets import fleet_server, open_fleet
from support import PYTHON, SOURCE, WORKLOADS, needs_root

pytestmark = needs_root

TABLES = [
    [],
    ["-l"],
    ["--lines"],
    ["-l", "--children"],
    ["--tree"],
    ["--group-by=thread,symbol"],
    ["--lines", "--own-code"],
    ["-l", "--since=200ms", "--until=700ms"],
    ["--timeline"],
]
VIEWS = {
    "stacks": [*TABLES, ["-l", "ratio"], ["-l", "--process=ratio"], ["-l", "--thread=rat*"]],
    "waits": [*TABLES, ["--threads"], ["--wall", "-l"], ["--off-cpu", "--group-by=cause"]],
    "heap": [*TABLES, ["--leaks"], ["--event=heap-live", "-l"], ["--event=heap-peak", "--tree"]],
    "script": [*TABLES, ["-l", "--frames=script"], ["--lines", "lines.py"]],
    "calls": [["--syscalls"], ["--syscalls", "--group-by=target"], ["--syscalls", "--lines"]],
}


def record_all(lab):
    for name in ("ratio.c", "burn.h", "lines.py"):
        shutil.copy(WORKLOADS / name, lab.folder)
    commands = {
        "stacks": ["-g", lab.build("ratio", lab.folder / "ratio.c")],
        "waits": ["--off-cpu", "sh", "-c", "./ratio 10 | cat; sleep 0.4; ./ratio 5"],
        "heap": ["-g", "--heap", PYTHON, "-c", "a = [bytes(9999) * 3 for _ in range(20000)]"],
        "script": ["-g", PYTHON, "lines.py", "ratio"],
        "calls": ["--syscalls", lab.build("known_calls", "known_calls.c")],
    }
    commands["heap"][-1] += "; sum(range(50_000_000)); import os; os._exit(0)"
    for host, command in commands.items():
        lab.record(f"--session-dir={host}", *command)


def answers(lab, kind, *source):
    def document(*command):
        result = lab.run(*command, "--format=json", *source, status=None)
        if result.returncode != 0:
            return result.stderr
        whole = json.loads(result.stdout)
        figures = ("name", "samples", "weight", "idle", "lost")
        if kind != "calls":
            figures += ("filtered",)
        return [{key: event[key] for key in figures} for event in whole["events"]], whole["rows"]

    found = {" ".join(view): document("opreport", *view) for view in VIEWS[kind]}
    found["folded"] = lab.run("opreport", "--format=folded", *source).stdout
    if kind == "stacks":
        found["source"] = lab.run("opannotate", "-s", "ratio", *source).stdout.partition("*/")[2]
        found["assembly"] = document("opannotate", "-a", "ratio")
        assert "line:three_quarters" in found["source"]
    return found


@pytest.fixture(scope="module", params=[1, 2], ids=["one node", "two shards"])
def pushed(request, shared_lab):
    """The fleet, and what each host's session said before it and its program were deleted."""
    lab = shared_lab
    record_all(lab)
    with open_fleet(lab, request.param) as fleet:
        for host in VIEWS:
            fleet.push(host, f"--session-dir={host}", f"--label=kind={host}")
        local = {host: answers(lab, host, f"--session-dir={host}") for host in VIEWS}
        for name in [*VIEWS, "home"]:
            shutil.rmtree(lab.folder / name, ignore_errors=True)
        for name in ("ratio", "ratio.c", "known_calls"):
            (lab.folder / name).unlink()
        assert all(int(each.query("SELECT count() FROM opsample.counts")) for each in fleet.servers)
        yield fleet, local
    for server in fleet.servers:
        shutil.rmtree(server.folder)


@pytest.mark.parametrize("host", VIEWS)
def test_reports_equal_the_local_ones(pushed, host):
    fleet, local = pushed
    remote = answers(fleet.lab, host, fleet.option, f"--host={host}")
    for view, expected in local[host].items():
        assert view in ("folded", "source") or not isinstance(expected, str), view
        assert remote[view] == expected, view


def test_rolling_up_changes_no_report(pushed):
    fleet, local = pushed
    assert re.search(r"added up: [1-9]", fleet.run("roll-up", "--once").stderr)
    assert "added up: 0" in fleet.run("roll-up", "--once").stderr
    for host in ("stacks", "waits"):
        assert answers(fleet.lab, host, fleet.option, f"--label=kind={host}") == local[host]


def test_the_whole_is_the_sum_of_the_hosts(pushed):
    fleet, local = pushed
    expected = Counter()
    for host in ("stacks", "waits", "script"):
        for row in local[host]["-l"][1]:
            expected[host] += row["samples"] if row["event"] == "cpu-clock" else 0
    chosen = ["--host=stacks,wa*,SCRIPT", "--event=cpu-clock"]
    assert fleet.report("--group-by=host", *chosen).by("host") == expected
    by_label = fleet.report("--group-by=label:kind", *chosen).by("label")
    assert by_label == {f"kind={host}": samples for host, samples in expected.items()}
    sql = "SELECT host, sum(samples) FROM profile GROUP BY host"
    rows = fleet.lab.run("opreport", fleet.option, "--format=csv", "--sql", sql, *chosen).stdout
    assert rows.split()[1:] == [f"{host},{samples}" for host, samples in sorted(expected.items())]
    for view in (["-l"], ["--timeline"], ["--group-by=process"]):
        assert fleet.report(*view, *chosen).total == sum(expected.values())


@pytest.mark.parametrize("name", ["all.html", "all.svg", "all.pb.gz", "all.callgrind"])
def test_the_formats_work_over_all_hosts(pushed, name):
    fleet, _ = pushed
    fleet.lab.run("opreport", fleet.option, "-o", name)
    assert (fleet.lab.folder / name).stat().st_size > 1000


def test_a_read_only_account_can_report_and_cannot_push(pushed):
    fleet, _ = pushed
    lab = fleet.lab
    (lab.folder / "password").write_text(f"\ufeff{fleet_server.READERS_PASSWORD}\r\n\r\n")
    env = {"OPSAMPLE_FLEET_USER": "reader", "OPSAMPLE_FLEET_PASSWORD_FILE": "password"}
    assert fleet.report("-l", env=env).rows == fleet.report("-l").rows
    server = f"--server={fleet.url}"
    assert "may only read" in lab.refusal("opfleet", "expire", server, "--older-than=1s", env=env)
    (lab.folder / "password").write_text("not this one")
    error = lab.refusal("opreport", fleet.option, env=env)
    assert "refused the user or the password" in error and "not this one" not in error


def test_the_guides_sql_names_functions(pushed):
    fleet, _ = pushed
    sql = re.search(r"```sql\n(.*?)```", (SOURCE / "docs/fleet.md").read_text(), re.S)[1]
    assert "three_quarters" in "".join(server.query(sql) for server in fleet.servers)


def test_a_comparison_is_of_the_mean_host(lab):
    program = lab.build("ratio", "ratio.c")
    with open_fleet(lab, 2) as fleet:
        weights = []
        for release, turns, hosts in (("old", 10, 19), ("new", 20, 2)):
            lab.record(f"--session-dir={release}", program, turns)
            weights.append(lab.report(f"--session-dir={release}").event["weight"])
            for number in range(hosts):
                fleet.push(f"{release}{number}", f"--session-dir={release}", f"--label=r={release}")
        sides = [fleet.option, "--diff", "label:r=old", "label:r=new"]
        assert "the mean host" in lab.run("opreport", *sides).stdout
        event = json.loads(lab.run("opreport", "-l", "--format=json", *sides).stdout)["events"][0]
        assert event["change_percent"] == pytest.approx(100 * (weights[1] / weights[0] - 1), 1e-4)
        assert event["significant"]
        by_host = lab.run("opreport", "--group-by=host", "--format=json", *sides)
        rows = {row["host"]: row for row in json.loads(by_host.stdout)["rows"]}
        assert [rows["old3"]["old_weight"], rows["new1"]["weight"]] == weights
        assert "the sum of its hosts" in by_host.stderr
        unmarked = [fleet.option, "--diff", "r=old", "r=new"]
        assert "label:r=old" in lab.refusal("opreport", *unmarked, status=2)
        # The new run takes 800 ms at least. Its last slice may be from after the program's end.
        assert "warning: missing" in fleet.report("--since=-500ms").stderr
        assert "nobody is missing" in fleet.report("--host=old1,nobody").stderr
        fleet.servers[1].kill()
        assert f"no answer from {fleet.servers[1].url}" in lab.refusal("opreport", fleet.option)


def test_a_new_shard_takes_later_recordings_and_changes_no_report(lab):
    def rows_on(server):
        return int(server.query("SELECT count() FROM opsample.counts"))

    def push_hosts(name):
        lab.record("-g", f"--session-dir={name}", program, 5)
        for number in range(8):
            fleet.push(f"{name}{number}", f"--session-dir={name}")
        local = lab.report("-l", f"--session-dir={name}").by("symbol")
        return {symbol: 8 * samples for symbol, samples in local.items()}

    program = lab.build("ratio", "ratio.c")
    with open_fleet(lab) as fleet, fleet_server.FleetServer(lab.folder / "added") as added:
        expected = Counter(push_hosts("early"))
        fleet.run("roll-up", "--once")
        lab.run("opfleet", "init", f"--server={added.url}", f"--server={fleet.url}")
        assert fleet.report("-l").by("symbol") == expected
        expected.update(push_hosts("soon"))
        assert rows_on(added) == 0

        for server in (*fleet.servers, added):  # the hour's notice is over
            server.query(f"INSERT INTO opsample.shards VALUES (1, '{added.url}', {time.time_ns()})")
            server.query("OPTIMIZE TABLE opsample.shards FINAL")
        expected.update(push_hosts("later"))
        assert rows_on(added) > 0
        for number in range(8):
            fleet.push(f"early{number}", "--session-dir=early")
        for name in ("early", "soon", "later", "home"):
            shutil.rmtree(lab.folder / name, ignore_errors=True)
        program.unlink()
        assert fleet.report("-l").by("symbol") == expected
        fleet.run("roll-up", "--once")
        assert lab.report(f"--fleet={added.url}", "-l").by("symbol") == expected
        assert "give --server for each" in lab.refusal("opfleet", "init", f"--server={fleet.url}")


def test_small_weights_survive_the_mean_of_many_hosts(lab):
    with open_fleet(lab) as fleet:
        for name, command in (("a", [lab.build("ratio", "ratio.c"), 1]), ("b", ["ls", "/"])):
            lab.run("operf", "-g", "-e", "page-faults:1", f"--session-dir={name}", *command)
            for number in range(17):
                size = "many" if number else "two"
                fleet.push(f"{name}{number}", f"--session-dir={name}", f"--label=m={size}")
        sides = [fleet.option, "--diff", "label:m=many", "label:m=two", "--format=json"]
        change = json.loads(lab.run("opreport", *sides).stdout)["events"][0]["change_percent"]
        assert abs(change) < 2  # each run's total is rounded to a whole fault


def test_names_and_labels_stay_text(lab):
    host, label = "a'b\\\"; DROP TABLE x --,é", "k'=v\\', 1); --[x]=,"
    lab.record(lab.build("it's {a}", "ratio.c"), 3)
    with open_fleet(lab) as fleet:
        fleet.push(host, "--label", label)
        fleet.push("other", "--label=k'=w")
        report = fleet.report("--group-by=host,label,application", f"--label={label}")
        assert report.by("host") == {host: lab.report().total}
        assert report.top("label") == label and report.samples(application="it's {a}") > 0
        assert fleet.hosts().keys() == {host, "other"}


@pytest.mark.parametrize(
    "command, status, cause",
    [
        ("opreport --fleet=db:8123", 2, "a server is a URL"),
        ("opreport --fleet=http://me:secret@127.0.0.1:1", 2, "can't hold a user"),
        ("opreport --fleet=http://127.0.0.1:1 --group-by=cpu", 2, "no CPUs"),
        ("opreport --fleet=http://127.0.0.1:1 session:a", 2, "reads no session"),
        ("opreport --fleet=http://127.0.0.1:1 --diff", 2, "takes two sides"),
        ("opreport --fleet=http://127.0.0.1:1 --label=x", 2, "KEY=VALUE"),
        ("opfleet status", 2, "--server="),
        ("opfleet status --server=http://127.0.0.1:1 --once", 2, "not for status"),
        ("opfleet expire --server=http://127.0.0.1:1", 2, "--older-than"),
        ("opfleet expire --server=http://127.0.0.1:1 --older-than=30", 2, "with its unit"),
        ("opfleet expire --server=http://127.0.0.1:1 --older-than=1.5", 2, "with its unit"),
        ("opfleet expire --server=http://127.0.0.1:1 --older-than=-30", 2, "with its unit"),
        ("opfleet expire --server=http://127.0.0.1:1 --keep=6M", 2, "with its unit"),
    ],
)
def test_bad_input_names_its_cause(lab, command, status, cause):
    error = lab.refusal(*command.split(), status=status)
    assert cause in error and "secret" not in error


def test_the_demo_reports_two_hosts(lab, programs):
    with open_fleet(lab):
        pass  # skips without a server
    demo = [SOURCE / "scripts/fleet-demo", programs]
    shown = subprocess.run(demo, capture_output=True, text=True, check=True, timeout=300).stdout
    assert re.search(r"web-2 .*three_quarters", shown) and "Old: release=1.4" in shown
