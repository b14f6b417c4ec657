"""SQL with names: it agrees with the reports, and can only read."""

import csv
import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from stacks import CHAIN_FLAGS, folded

BY_SYMBOL = "SELECT symbol, sum(weight) AS weight FROM profile GROUP BY 1"


@pytest.fixture(scope="module")
def lab(shared_lab):
    shared_lab.record("-g", shared_lab.build("wander", "wander.c", flags=CHAIN_FLAGS), 300)
    return shared_lab


def rows(lab, sql, *options):
    return json.loads(lab.run("opreport", f"--sql={sql}", "--format=json", *options).stdout)["rows"]


def weights(report, *keys):
    sums = Counter()
    for row in report:
        sums[tuple(row[key] for key in keys)] += row["weight"]
    return sums


def test_it_agrees_with_the_reports_by_symbol_and_by_line(lab):
    assert weights(rows(lab, BY_SYMBOL), "symbol") == weights(lab.report("-l").rows, "symbol")
    lines = rows(lab, "SELECT file, line, weight FROM profile")
    assert weights(lines, "file", "line") == weights(lab.report("--lines").rows, "file", "line")


def test_it_sees_only_the_selected_samples(lab):
    ((total,),) = map(dict.values, rows(lab, "SELECT sum(samples) FROM profile", "--until=100ms"))
    assert 0 < total == lab.report("--until=100ms").total < lab.report().total


def test_stacks_agree_with_the_folded_ones(lab):
    sql = """SELECT sum(samples) AS samples FROM profile
             WHERE stack_id IN (SELECT stack_id FROM stacks WHERE symbol = 'main')"""
    expected = sum(count for path, count in folded(lab).items() if "main" in path)
    assert rows(lab, sql) == [{"samples": expected}] and expected > 200


def test_text_and_csv_have_the_same_rows(lab):
    sql = "SELECT command, sum(samples), '=1+1' FROM profile WHERE command NOTNULL GROUP BY 1"
    (row,) = rows(lab, sql)
    command, samples, _ = row.values()
    assert command.endswith("wander 300")
    text = lab.run("opreport", f"--sql={sql}").stdout.splitlines()
    assert text[1].split() == [*command.split(), str(samples), "=1+1"]
    table = list(
        csv.reader(lab.run("opreport", f"--sql={sql}", "--format=csv").stdout.splitlines())
    )
    assert table[1] == [command, str(samples), "'=1+1"]


def test_exported_file_has_the_same_tables(lab):
    lab.run("opreport", "--format=sqlite", "-o", "named.db")
    with closing(sqlite3.connect(lab.folder / "named.db")) as store:
        for sql in (BY_SYMBOL, "SELECT symbol, max(depth) FROM stacks GROUP BY 1"):
            assert store.execute(sql).fetchall() == [tuple(row.values()) for row in rows(lab, sql)]
    assert "session itself" in lab.refusal(
        "opreport", "--format=sqlite", "-o", lab.database, status=2
    )


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM profile",
        "ATTACH 'made.db' AS other",
        "VACUUM INTO 'made.db'",
        "PRAGMA writable_schema = 1",
        "SELECT 1; DROP TABLE profile",
        "SELECT load_extension('made.db')",
        "SELECT nothing_like_it FROM profile",
        "",
    ],
)
def test_anything_but_one_valid_query_is_refused(lab, sql):
    result = lab.run("opreport", f"--sql={sql}", status=None)
    assert result.returncode in (1, 2) and result.stdout == "" and ": error: " in result.stderr
    assert not (lab.folder / "made.db").exists()
