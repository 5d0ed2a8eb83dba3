"""`python3 tests/deploy/prepare.py`: download, once, the Debian systems and wheels that these tests use.

apt works in a scratch folder with this machine's sources, and installs nothing on this machine.
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
NATIVE = platform.machine()
DEBIAN_NAMES = {"aarch64": "arm64", "x86_64": "amd64"}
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

SETTINGS = tomllib.loads((PROJECT / "pyproject.toml").read_text())
BUILD_TOOLS = SETTINGS["build-system"]["requires"]
_WANTED = repr([PACKAGES, BUILD_TOOLS, SETTINGS["project"]["dependencies"]])
CACHE = Path(
    os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache",
    "waycairn-tests",
    hashlib.sha256(_WANTED.encode()).hexdigest()[:12],
)


def run(*command):
    subprocess.run([*map(str, command)], check=True, stdout=subprocess.DEVNULL)


def unpack_debian(machine, root):
    with tempfile.TemporaryDirectory() as scratch:
        for folder in "lists/partial", "archives/partial":
            Path(scratch, folder).mkdir(parents=True)
        Path(scratch, "status").touch()
        settings = {
            "APT::Architecture": DEBIAN_NAMES[machine],
            "APT::Architectures": DEBIAN_NAMES[machine],
            "Dir::State::Lists": f"{scratch}/lists",
            "Dir::State::status": f"{scratch}/status",
            "Dir::Cache": scratch,
        }
        Path(scratch).chmod(0o755)  # apt downloads as a user of its own
        apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--no-install-recommends", *PACKAGES)
        root.mkdir(parents=True)
        for package in Path(scratch, "archives").glob("*.deb"):
            run("dpkg-deb", "--extract", package, root)
    for name in "passwd", "group":
        shutil.copyfile(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    for name in "dev", "proc", "root", "run", "tmp":
        (root / name).mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)
    for name in "bin", "sbin", "lib", "lib64":
        if (root / "usr" / name).is_dir() and not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")
    for name in "doc", "locale", "man":
        shutil.rmtree(root / "usr/share" / name, ignore_errors=True)
    # Debian compiles the standard library when it installs it. Bytecode is the same on every machine.
    run("/usr/bin/python3", "-m", "compileall", "-q", "-j0", root / f"usr/lib/python{python_of(root)}")


def python_of(root):
    return (root / "usr/bin/python3").readlink().name.removeprefix("python")


def main():
    if (CACHE / "complete").exists():
        return
    shutil.rmtree(CACHE, ignore_errors=True)
    for machine in {"aarch64", NATIVE}:
        root = CACHE / machine / "root"
        unpack_debian(machine, root)
        target = ["--machine", machine, "--python", python_of(root)]
        run(sys.executable, PROJECT / "deploy/build.py", CACHE / machine / "wheels", *target)
    run(sys.executable, "-m", "pip", "download", "--quiet", "--dest", CACHE / "build-tools", *BUILD_TOOLS)
    (CACHE / "complete").touch()


if __name__ == "__main__":
    main()
