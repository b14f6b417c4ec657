"""The two promises: released sessions open whole, and released command lines keep working."""

import json

import pytest
import released
from support import SOURCE, needs_root

FORMATS = sorted(folder for folder in SOURCE.glob("tests/fixtures/format-*") if folder.is_dir())
NEWEST = int(FORMATS[-1].name.removeprefix("format-"))
SESSIONS = [(folder, session) for folder in FORMATS for session in released.QUESTIONS]


def without_new_keys(now, before):
    """A later release may add keys to an object, and nothing else."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {key: without_new_keys(now[key], before[key]) for key in before if key in now}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return [without_new_keys(*pair) for pair in zip(now, before)]
    return now


@pytest.mark.parametrize("is_migrated", [False, True], ids=["as it is", "migrated"])
@pytest.mark.parametrize("fixtures, session", SESSIONS, ids=lambda part: str(part).split("/")[-1])
def test_released_session_gives_its_released_reports_and_is_left_unchanged(
    lab, fixtures, session, is_migrated
):
    released.unpack(fixtures, session, lab.folder)
    database = lab.folder / session / "current.db"
    if is_migrated:
        lab.run("opctl", f"--session-dir={session}", "--save=migrated")
        for file in database.parent.glob("current.db*"):
            file.unlink()
        database.with_stem("migrated").rename(database)
        assert lab.query("PRAGMA user_version", database) == [(NEWEST,)]
    contents = database.read_bytes()
    expected = json.loads((fixtures / f"{session}.json").read_text())
    for question, before in expected["reports"].items():
        now = released.ask(question, session, lab.folder, lab.env["PATH"])
        assert without_new_keys(now, before) == before, question
    assert released.view_totals(database) == expected["views"]
    assert database.read_bytes() == contents


@needs_root
@pytest.mark.parametrize("fixtures", FORMATS, ids=lambda folder: folder.name)
def test_released_session_opens_on_read_only_media(lab, fixtures):
    released.unpack(fixtures, "waits", lab.folder)
    expected = lab.report("--threads", "--session-dir=waits").rows
    if lab.run("mount", "-o", "bind,ro", "waits", "waits", status=None).returncode:
        pytest.skip("needs to mount a folder")
    try:
        assert lab.report("--threads", "--session-dir=waits").rows == expected
    finally:
        lab.run("umount", "waits")


@pytest.mark.parametrize("fixtures", FORMATS, ids=lambda folder: folder.name)
def test_recording_is_appended_to_a_released_session(lab, fixtures):
    released.unpack(fixtures, "import", lab.folder)
    before = lab.report("-l", "--session-dir=import").by("symbol")
    lab.record("--append", "-d", "import", lab.build("work", "named.c"), 200)
    after = lab.report("-l", "--session-dir=import").by("symbol")
    assert after["work"] > 100 and after["heavy"] == before["heavy"] > 0


@pytest.mark.parametrize("fixtures", FORMATS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("program", released.PROGRAMS)
def test_released_options_and_their_abbreviations_keep_their_meaning(lab, fixtures, program):
    today = released.options_in(lab.run(program, "--help").stdout)
    for name, option in json.loads((fixtures / "options.json").read_text())[program].items():
        assert option["letter"] in ("", today[name]["letter"]), name
        lab.run(program, *released.spelled(option["shortest"], option))
        stolen = [other for other in today if name.startswith(other) and other != name]
        assert not [other for other in stolen if other.startswith(option["shortest"])], name
