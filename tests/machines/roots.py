"""Other releases of Debian, in folders that are kept from one run to the next."""

import os
import shutil
import subprocess

import pytest
from support import SOURCE, need

CACHE = SOURCE / "build-machines"
PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def run_slowly(*command, **options):
    """For builds and downloads, which outlast a Lab's limit."""
    result = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3600,
        **options,
    )
    assert result.returncode == 0, result.stdout[-8000:]
    return result.stdout


def bootstrap(name, suite, *packages):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    need("debootstrap", "unshare")
    root = CACHE / name
    if not (root / "bootstrapped").exists():
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir(parents=True)
        more = [f"--include={','.join(packages)}"] if packages else []
        run_slowly("unshare", "--mount", "debootstrap", "--variant=minbase", *more, suite, root)
        (root / "bootstrapped").touch()
    return root


def run_inside(root, script, folders):
    """Runs a script in the root, with `folders` of this machine bound at the places they map to.

    The mounts, and whatever is written in /var/lib/oprofile, end with the script.
    """
    set_up = """root=$1 script=$2; shift 2
        for folder in proc sys dev; do mount --rbind /$folder "$root/$folder"; done
        mkdir -p "$root/var/lib/oprofile"
        mount -t tmpfs -o mode=700 none "$root/var/lib/oprofile"
        while [ $# -gt 0 ]; do mkdir -p "$root$2"; mount --bind "$1" "$root$2"; shift 2; done
        exec chroot "$root" sh -exc "$script"
    """
    binds = [part for pair in folders.items() for part in pair]
    command = ["unshare", "--mount", "sh", "-ec", set_up, "sh", root, script, *binds]
    proxies = {key: value for key, value in os.environ.items() if key.lower().endswith("_proxy")}
    return run_slowly(*command, env={"PATH": PATH, "HOME": "/root"} | proxies)


def from_conda(package):
    """A folder with that package of conda-forge's, and nothing that it depends on."""
    need("micromamba")
    folder = CACHE / package.replace("=", "-")
    if not (folder / "include").exists():
        run_slowly(
            "micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "--no-deps", package
        )
    return folder
