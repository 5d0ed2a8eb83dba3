"""`python3 tests/deploy/prepare.py`: download, once, the Debian systems and wheels that these tests use.

mmdebstrap takes them from the Debian mirror in this machine's apt sources, and installs nothing on this machine.
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import tomllib

PROJECT = Path(__file__).resolve().parents[2]
NATIVE = platform.machine()
DEBIAN_NAMES = {"aarch64": "arm64", "x86_64": "amd64"}
SUITES = {"3.11": "bookworm", "3.13": "trixie"}  # Debian 12 and 13, by their Python
# No pip and no python3-venv, as on a board that has never been online.
PACKAGES = [
    "python3",
    "base-passwd",
    "coreutils",
    "dash",
    "libc-bin",
    "libstdc++6",
    "passwd",
    "tar",
    "util-linux",
]
BOOTABLE_PACKAGES = [
    "python3",
    "dbus",
    "iproute2",
    "network-manager",
    "openssh-server",
    "sudo",
    "systemd-sysv",
]

SETTINGS = tomllib.loads((PROJECT / "pyproject.toml").read_text())
BUILD_TOOLS = SETTINGS["build-system"]["requires"]
_WANTED = repr([SUITES, PACKAGES, BOOTABLE_PACKAGES, BUILD_TOOLS, SETTINGS["project"]["dependencies"]])
CACHE = Path(
    os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache",
    "waycairn-tests",
    hashlib.sha256(_WANTED.encode()).hexdigest()[:12],
)
BOOTABLE = CACHE / "bootable"


def run(*command):
    subprocess.run([*map(str, command)], check=True, stdout=subprocess.DEVNULL)


def root_of(machine, python):
    return CACHE / machine / SUITES[python]


def offline(machine):
    """An environment in which pip takes the cache in place of the package index."""
    links = " ".join((CACHE / name).as_uri() for name in (f"{machine}/wheels", "build-tools"))
    return {**os.environ, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": links}


def debian_mirror():
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    query = ["apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)", f"Release: {suite}"]
    return subprocess.check_output([*query, "Component: main"], text=True).split()[0]


def bootstrap(root, suite, packages, *options):
    root.parent.mkdir(parents=True, exist_ok=True)
    command = ["mmdebstrap", "--quiet", "--mode=root", f"--include={','.join(packages)}", *options]
    run("unshare", "--mount", *command, suite, root, debian_mirror())
    for name in "doc", "locale", "man":
        shutil.rmtree(root / "usr/share" / name, ignore_errors=True)


def unpack_debian(machine, python):
    """Runs none of the system's programs, so it works for any machine."""
    root = root_of(machine, python)
    bootstrap(root, SUITES[python], PACKAGES, "--variant=extract", f"--arch={DEBIAN_NAMES[machine]}")
    for name in "passwd", "group":
        shutil.copyfile(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    for name in "dev", "proc", "root", "run", "tmp":
        (root / name).mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)
    for name in "bin", "sbin", "lib", "lib64":
        if (root / "usr" / name).is_dir() and not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")


def compile_library(machine, python):
    """Debian does this when it installs Python. Bytecode is the same on every machine, so a native one can."""
    native = BOOTABLE if python == "3.13" else root_of(NATIVE, python)
    (native / "mnt").mkdir(exist_ok=True)
    script = 'mount --bind "$0" "$1/mnt" && chroot "$1" /usr/bin/python3 -m compileall -q /mnt'
    run(
        "unshare", "--mount", "sh", "-c", script, root_of(machine, python) / f"usr/lib/python{python}", native
    )


def main():
    if (CACHE / "complete").exists():
        return
    shutil.rmtree(CACHE, ignore_errors=True)
    bootstrap(BOOTABLE, SUITES["3.13"], BOOTABLE_PACKAGES, "--variant=minbase")
    run(
        "chroot", BOOTABLE, "systemctl", "--quiet", "disable", "NetworkManager"
    )  # a test that needs it starts it
    for machine, python in dict.fromkeys([(NATIVE, "3.11"), ("aarch64", "3.11"), ("aarch64", "3.13")]):
        unpack_debian(machine, python)
        compile_library(machine, python)
    for machine in {"aarch64", NATIVE}:
        run(sys.executable, PROJECT / "deploy/build.py", CACHE / machine / "wheels", "--machine", machine)
    run(sys.executable, "-m", "pip", "download", "--quiet", "--dest", CACHE / "build-tools", *BUILD_TOOLS)
    (CACHE / "complete").touch()


if __name__ == "__main__":
    main()
