"""The layouts and options of opreport and opannotate."""

import csv
import io
import json
import re
import shutil

import pytest
from support import SOURCE, WORKLOADS, Report, line_of, need

PERCENT = r"(?:[ \d]\d\.\d{4}|100\.000)"


@pytest.fixture
def recorded(lab):
    lab.record(lab.build("ratio", "ratio.c"), "8")
    return lab


def test_summary_has_oprofiles_layout(lab):
    library = lab.build("libspin.so", "endless_library.c", "-shared", "-fPIC")
    lab.record("--duration=0.3", lab.build("main", "endless_main.c", str(library)))
    lines = lab.run("opreport").stdout.splitlines()
    assert re.fullmatch(r"CPU: .*, speed \d+ MHz \(estimated\)", lines[0])
    assert lines[1] == "Profiling through timer interrupt"
    titles = ["        cpu-clock|", "  samples|      %|", "-" * 18]
    assert lines[3:6] == titles and lines[7:10] == ["\t" + title for title in titles]
    assert lines[6] == f"{lab.report().total:9} 100.000 main"
    assert re.fullmatch(rf"\t[ \d]{{9}} {PERCENT} libspin.so", lines[10])


def test_function_and_address_tables_have_oprofiles_layout(recorded):
    titles, first = recorded.run("opreport", "-xlgwa", "ratio").stdout.splitlines()[3:5]
    assert (
        titles
        == "vma      samples  cum. samples  %        cum. %     "
        + "linenr info".ljust(28)
        + "symbol name"
    )
    declared = line_of("ratio.c", "three_quarters") - 1
    place = f"ratio.c:{declared}".ljust(28)
    assert re.fullmatch(
        rf"[0-9a-f]{{8}} [\d ]{{23}}{PERCENT}  {PERCENT}    {place}three_quarters", first
    )

    rows = recorded.run("opreport", "-n", "-dg", "-i", "quarter").stdout.splitlines()
    details = [row.split() for row in rows[1:]]
    assert all(row.startswith("  0") for row in rows[1:]) and details == sorted(details)
    assert sum(int(row[1]) for row in details) == int(rows[0].split()[1])


def test_threshold_sorting_and_symbol_filters(recorded):
    def names(*options):
        return [row["symbol"] for row in recorded.report("-l", *options).rows]

    assert names("-t=10%") == ["three_quarters", "quarter"]
    assert (
        names("-t10", "-r") == names("-t", "10", "--sort=symbol") == ["quarter", "three_quarters"]
    )
    assert names("-t", "50") == names("-i", "three*") == ["three_quarters"]
    assert "quarter" not in names("-e", "quarter")


def test_image_may_be_a_path_a_link_a_copy_a_name_or_a_pattern(recorded):
    (recorded.folder / "bin").mkdir()
    (recorded.folder / "bin/link").symlink_to("../ratio")
    shutil.copy(recorded.folder / "ratio", recorded.folder / "bin/copy")
    everything = recorded.report().samples(application="ratio")
    for word in [
        "./ratio",
        recorded.folder / "ratio",
        "bin/link",
        "bin/copy",
        "*/rat*",
        "image:ratio",
    ]:
        assert recorded.report(word).total == everything
    assert recorded.report("ratio", cwd="/").total == everything
    path = {"PATH": f"{recorded.folder}/bin:{recorded.env['PATH']}"}
    assert recorded.report("link", env=path).total == everything


def test_csv_has_the_rows_of_json_and_a_file_name_picks_the_format(recorded):
    recorded.run("opreport", "-l", "-o", "out.CSV")
    recorded.run("opreport", "-l", "-o", "out.json")
    from_json = json.loads((recorded.folder / "out.json").read_text())["rows"]
    from_csv = csv.DictReader(io.StringIO((recorded.folder / "out.CSV").read_text()))
    assert [(row["symbol"] or None, int(row["samples"])) for row in from_csv] == [
        (row["symbol"], row["samples"]) for row in from_json
    ]


def test_hostile_names_stay_text(lab):
    name = '=1+1,"x"\x1b[2J\n\udcff'
    lab.record(lab.build(name, "named.c"), "100")
    for options in (
        ["-f"],
        ["-lf", "--group-by=thread,image"],
        ["--format=csv", "--group-by=process,image"],
    ):
        result = lab.run("opreport", *options)
        assert "\x1b" not in result.stdout + result.stderr and r"\x1b[2J\x0a" in result.stdout
    assert next(csv.DictReader(io.StringIO(result.stdout)))["process"].startswith("'=1+1,")
    assert lab.report().top("image").endswith(name.replace("\udcff", "\ufffd"))


def test_cpp_names_are_demangled_unless_asked_otherwise(lab):
    lab.record(lab.build("work", "-x", "c++", "named.c", compiler="g++"), "100")
    assert lab.report("-l").top("symbol") == "work(double)"
    assert lab.report("-l", "-D", "none").top("symbol") == "_Z4workd"
    assert lab.report("-i", "_Z4workd").total == lab.report("-i", "work").total


def test_cpp_function_is_selected_as_people_write_it(lab):
    (lab.folder / "names.cpp").write_text(
        """#include <string>
        std::string tagged(int) { return {}; }
        template <class T> T twice(T n) { return n * 2; }
        template long twice(long);
        int two(int a, int) { return a; }
        int two(char** a) { return **a; }
        int two(char* a) { return *a; }"""
    )
    library = lab.build("names.so", "names.cpp", "-shared", "-fPIC", compiler="g++")
    lab.make_session(library, [start for start, _ in lab.symbols(library).values()])
    for words, rows in [
        ("tagged", 1),
        ("twice", 1),
        ("twice<long>", 1),
        ("two", 3),
        ("two(char*)", 1),
        ("two(int, int),twice", 2),
    ]:
        assert len(lab.report("-i", words).rows) == rows, words


def test_two_programs_relative_sources_stay_apart(lab):
    for name in ("one", "two"):
        (lab.folder / name).mkdir()
        shutil.copy(WORKLOADS / "named.c", lab.folder / name / "main.c")
        lab.run(
            "gcc",
            "-O2",
            "-g",
            f"-I{WORKLOADS}",
            f"-DNAME={name}",
            f"-ffile-prefix-map={lab.folder / name}=.",
            "main.c",
            cwd=lab.folder / name,
        )
    lab.record("sh", "-c", "one/a.out 100; two/a.out 100")
    result = lab.run("opannotate", "-s", "--include-file=main.c", cwd=lab.folder / "one")
    assert result.stdout.count('for file : "main.c"') == 2 and "by its name alone" in result.stderr


def test_moved_sources_are_found_and_written_with_their_line_numbers(lab):
    (lab.folder / "old/src").mkdir(parents=True)
    shutil.copy(WORKLOADS / "named.c", lab.folder / "old/src")
    lab.record(lab.build("work", "old/src/named.c"), "100")
    (lab.folder / "old").rename(lab.folder / "new")
    for options in (["-d", "new"], ["-d", "new", "-b", lab.folder / "old"]):
        assert "BURN(ms)" in lab.run("opannotate", "-s", *options).stdout
    assert lab.run("opannotate", "-s", "-d", "new", "-o", "out").stdout == ""
    written = (lab.folder / f"out{lab.folder}/old/src/named.c").read_text().splitlines()
    assert re.match(rf" *\d+ {PERCENT} :  BURN\(ms\)", written[line_of("named.c", "work") - 1])


def test_output_folder_never_overwrites_a_source(lab):
    source = lab.folder / "own.c"
    shutil.copy(WORKLOADS / "named.c", source)
    lab.record(lab.build("work", "own.c"), "100")
    assert "would overwrite" in lab.refusal("opannotate", "-s", "-o", "/", "--include-file=own.c")
    assert source.read_text() == (WORKLOADS / "named.c").read_text()


@pytest.mark.parametrize("way", ["build ID", "link", "link without build ID"])
def test_separate_debug_file_is_found_and_a_stale_one_is_not_used(lab, way):
    need("objcopy")
    flags = ["-Wl,--build-id=none"] if way == "link without build ID" else ["-Wl,--build-id"]
    program = lab.build("work", "named.c", *flags)
    debug = lab.folder / ".debug/work.debug"
    if way == "build ID":
        found = re.search(r"Build ID: (\w\w)(\w+)", lab.run("readelf", "-n", program).stdout)
        debug = lab.folder / f"store/.build-id/{found[1]}/{found[2]}.debug"
    (lab.folder / "store").mkdir()
    debug.parent.mkdir(parents=True)
    lab.run("objcopy", "--only-keep-debug", program, debug)
    lab.run(
        "objcopy",
        "--strip-all",
        *([] if way == "build ID" else [f"--add-gnu-debuglink={debug}"]),
        program,
    )
    lab.record(program, "100")
    assert (
        lab.annotation("--debug-dirs=store").share(symbol="work", line=line_of("named.c", "work"))
        > 0.8
    )

    lab.run(
        "objcopy", "--only-keep-debug", lab.build("other", "named.c", "-DNAME=other", *flags), debug
    )
    assert set(lab.annotation("--debug-dirs=store").by("symbol", image=program)) == {None}


def test_session_of_format_1_opens_whole(lab):
    fixture = SOURCE / "tests/fixtures/format-1.db"
    report = Report(lab.run("opreport", "--format=json", "--group-by=thread,cpu,image", fixture))
    expected = json.loads(fixture.with_suffix(".json").read_text())
    assert [{key: row[key] for key in want} for row, want in zip(report.rows, expected)] == expected
    assert len(report.rows) == len(expected)


@pytest.mark.parametrize("microseconds, is_told", [(300, False), (5000, True)])
def test_throttling_is_told_unless_it_rounds_to_nothing(lab, microseconds, is_told):
    program = lab.build("work", "named.c")
    lab.make_session(program, [lab.symbols(program)["work"][0]])
    lab.change_session(
        "INSERT INTO losses (slice_id, event_id, cpu, cause, samples, duration_ns, incidents) "
        f"VALUES (1, 1, 0, 'throttled', 0, {microseconds * 1000}, 1)"
    )
    assert ("held cpu-clock back" in lab.run("opreport").stderr) == is_told
