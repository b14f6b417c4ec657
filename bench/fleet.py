"""A fleet on one ClickHouse: the cost of a push, the bytes stored, and reports over 1,000 hosts.

The simulated hosts' rows are drawn, by the server, from a real recording of the compiler with its
stacks. Each host runs one of four services, and has ROWS_A_MINUTE rows in each minute.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from measure import COMPILE, OPERF, PYTHON, Bench, bounded, compared, cpu_nanoseconds, figure

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))
from fleet_server import FleetServer  # noqa: E402

HOSTS, SERVICES, ROWS_A_MINUTE = 1000, 4, 300
MINUTE = 60 * 10**9


def pushing(bench: Bench, server: FleetServer) -> Iterator[str]:
    """Two pushes of a minute each, after the first has sent the programs.

    Two CPUs at eight times the rate stand for 16 at 99 Hz.
    """
    with bench.beside(f"{PYTHON} 100000", copies=2):
        bench.run("opctl --start --event=cpu-clock --frequency=792 --callgraph=128")
        try:
            time.sleep(5)
            bench.run("opctl --dump")
            with bench.beside(f"opfleet push --server={server.url}") as (pusher,):
                time.sleep(30)
                before = cpu_nanoseconds(pusher.pid)
                time.sleep(120)
                share = (cpu_nanoseconds(pusher.pid) - before) / 120e9
        finally:
            bench.run("opctl --shutdown")
    yield bounded("a CPU's share to push 16 busy CPUs at 99 Hz", 100 * share, "%", 0.1)
    yield bounded("stored for a row of those counts", bytes_a_row(server), "B", 20)


def bytes_a_row(server: FleetServer) -> float:
    return float(
        server.query(
            "SELECT sum(data_compressed_bytes) / sum(rows) FROM system.parts"
            " WHERE active AND table = 'counts'"
        )
    )


def prepare(bench: Bench, server: FleetServer) -> None:
    """Leaves the compiler's samples in `drawn`, and only their stacks and files in the fleet."""
    bench.new_session(f"{OPERF} -g {COMPILE}")
    bench.run(f"opfleet init --server={server.url}")
    bench.run(f"opfleet push --once --server={server.url}")
    for sql in (
        "CREATE TABLE drawn ENGINE = Memory AS SELECT rowNumberInAllBlocks() AS choice, * FROM"
        " (SELECT service, event, image, offset, stack FROM opsample.counts"
        " ARRAY JOIN range(toUInt64(samples)) AS i WHERE service IN"
        " (SELECT id FROM opsample.services WHERE name = 'cc1plus') ORDER BY stack)",
        "CREATE TABLE first ENGINE = Memory AS SELECT * FROM opsample.batches LIMIT 1",
        "TRUNCATE TABLE opsample.counts",
        "TRUNCATE TABLE opsample.batches",
        "INSERT INTO opsample.services SELECT week, id + n, concat('other', toString(n)),"
        f" application, image, idle FROM opsample.services ARRAY JOIN range({SERVICES}) AS n"
        " WHERE name = 'cc1plus' AND n > 0",
    ):
        server.query(sql)


def simulate(bench: Bench, server: FleetServer, start: int, minutes: range) -> float:
    """Every tenth host of a service has the label tenth=yes. Returns the time of the roll-ups."""
    samples = int(server.query("SELECT count() FROM drawn"))
    sender = f"toUInt64(100 + n), toUInt64(2 + (intDiv(n, {SERVICES}) % 10 = 0))"
    seconds = 0.0
    for minute in range(start + minutes.start, start + minutes.stop):
        attempt = f"toUInt64({minute * HOSTS} + n)"
        server.query(
            f"INSERT INTO opsample.counts SELECT {minute}, {minute * MINUTE} + second * 1000000000"
            f" + 500000000, 1000000000, {attempt}, {sender}, service + n % {SERVICES},"
            " intHash64(n), event, 0, image, offset, stack, 1, 10101010"
            " FROM (SELECT number % 60 AS second,"
            f" intDiv(number, {ROWS_A_MINUTE}) AS n, intHash64(number + {minute << 32}) % {samples}"
            f" AS draw, toUInt64(draw) AS choice FROM numbers({HOSTS * ROWS_A_MINUTE}))"
            " ANY INNER JOIN drawn USING choice"
        )
        server.query(
            f"INSERT INTO opsample.batches SELECT 100 + n, {minute}, {attempt}, pushed,"
            f" concat('host-', toString(n)), if(intDiv(n, {SERVICES}) % 10 = 0, 'tenth=yes', ''),"
            f" {sender}, folder, {start * MINUTE}, {minute * MINUTE}, {(minute + 1) * MINUTE}, 0,"
            f" events, [toInt64({ROWS_A_MINUTE})], 0, kernel, machine, cpu_model, cpu_mhz, cpus,"
            f" target, settings FROM first ARRAY JOIN range({HOSTS}) AS n"
        )
        if minute % 10 == 9:
            seconds += bench.run(f"opfleet roll-up --once --server={server.url}").seconds
    return seconds


def reporting(bench: Bench, server: FleetServer) -> Iterator[str]:
    prepare(bench, server)
    start = int(time.time()) // 600 * 10 - 60
    rolling = simulate(bench, server, start, range(60))
    while server.query("SELECT count() FROM system.merges") != "0":
        time.sleep(0.5)
    rows = HOSTS * ROWS_A_MINUTE * 60
    service = f"--fleet={server.url} --process=other1"
    if bench.event(f"-l {service}")["samples"] != rows // SERVICES:
        raise SystemExit("the report doesn't have the service's samples")
    stacks = server.query("SELECT uniqExact(stack) FROM drawn")
    yield bounded(f"stored for each of {rows} simulated rows", bytes_a_row(server), "B", 20)
    yield f"| rolling them up | {figure(rolling)} s | | | | |"
    for what, options, most in (("functions", "-l", 1), ("flame graph", "-o flame.svg", 3)):
        command = f"opreport {service} {options}"
        first = bench.first(command).seconds
        yield f"| the first {what}, with downloads | {figure(first)} s | | | | |"
        seconds = bench.seconds(command)
        yield bounded(f"a service's {what}, {stacks} stacks, an hour", seconds, "s", most)
        yield bounded("  its memory", bench.small(command).megabytes, "MB", 300)
        for tenth, option in (("hosts", "--label=tenth=yes"), ("range", "--since=-6m")):
            less = bench.seconds(f"{command} {option}")
            yield compared(f"  against a tenth of the {tenth}", seconds, less, "s", 3)
    by_host = bench.seconds(f"opreport {service} --group-by=host", runs=1)
    yield f"| the same by host, which no roll-up helps | {figure(by_host)} s | | | | |"


def rows(bench: Bench) -> Iterator[str]:
    with FleetServer(bench.folder / "server") as server:
        yield from reporting(bench, server)
        server.query("DROP DATABASE opsample")
        bench.run(f"opfleet init --server={server.url}")
        bench.run("opctl --reset")
        yield from pushing(bench, server)
