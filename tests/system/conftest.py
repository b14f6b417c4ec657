import os
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from support import SOURCE, Lab, sysctl

sys.path.append(str(SOURCE / "tests/browser"))
import browsers  # noqa: E402


# A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def open_folder():
    """Unlike pytest's own, one that other users can enter."""
    folder = Path(tempfile.mkdtemp(prefix="opsample-test-")).resolve()
    folder.chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def programs():
    """A copy of the build that every user can run."""
    build = Path(os.environ["OPSAMPLE_BUILD"])
    folder = open_folder()
    for part in ("bin", "libexec", "libexec/opsample"):
        (folder / part).mkdir()
        (folder / part).chmod(0o755)
        for file in (build / part).iterdir():
            if file.is_file() and (os.access(file, os.X_OK) or file.suffix == ".cjs"):
                shutil.copy(file, folder / part)
                (folder / part / file.name).chmod(0o755)
    yield folder / "bin"
    shutil.rmtree(folder)


@pytest.fixture
def lab(programs):
    yield from open_lab(programs)


@pytest.fixture(scope="module")
def shared_lab(programs):
    """For recordings that a file's tests only read."""
    yield from open_lab(programs)


@pytest.fixture(scope="module", params=browsers.PROGRAMS)
def browser(request):
    if missing := browsers.what_is_missing(request.param):
        pytest.skip(f"needs {missing}")
    page = browsers.Page(request.param)
    yield page
    page.close()


@pytest.fixture
def page(browser):
    """It must end without an error, a dialog or a request."""
    before = browser.do("complaints")
    browser.resize(1366, 768)
    yield browser
    assert browser.do("complaints") == before


def open_lab(programs):
    if os.geteuid() != 0 and sysctl("perf_event_paranoid") > 2:
        pytest.skip("needs root, or kernel.perf_event_paranoid at 2 or less")
    previous_mask = os.umask(0o022)
    lab = Lab(programs, open_folder())
    yield lab
    for process in lab.background:
        process.kill()
        process.wait()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            program = Path("/proc", pid, "exe").readlink()
            if program.is_relative_to(programs.parent) or program.is_relative_to(lab.folder):
                os.kill(int(pid), signal.SIGKILL)
    shutil.rmtree(lab.folder, ignore_errors=True)
    os.umask(previous_mask)
