"""Build the wheel folder: all that a board needs to install Waycairn offline, apart from its bundle.

`waycairn fleet build` calls this. It also runs as a script from a clone, and so uses only the standard library.
"""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

DEPLOY = Path(__file__).resolve().parent
ALWAYS_SHIPPED = {"install.py", "waycairn-node.service", "waycairn-robot.service", "waycairn-wifi.conf"}
SHIPPED = ALWAYS_SHIPPED | {"waycairn-wifi.service", "90-waycairn-journal.conf"}  # these are new since 0.9.0
INSTALLERS_FILES = ["INSTALLER", "RECORD", "REQUESTED", "direct_url.json"]
MACHINES = ["aarch64", "x86_64"]
GLIBC_MINOR = 35  # of Ubuntu 22.04, which has Python 3.10
PYTHONS = ["3.11", "3.13"]  # of Debian 12 and 13

# pip picks wheels for the target that it is given, but judges markers such as `python_version < "3.13"` by the
# interpreter that runs it, and has no option to change that.
PIP_WITH_MARKERS = """
import runpy
from pip._vendor.packaging import markers
environment = markers.default_environment() | {!r}
markers.default_environment = environment.copy
runpy.run_module("pip", run_name="__main__")
"""


class BuildError(Exception):
    """The build was refused or has failed, and nothing was written."""

    def __init__(self, reason: str, exit_status: int = 2) -> None:
        super().__init__(reason)
        self.exit_status = exit_status


def build(folder: Path, pythons: Sequence[str] | None, machine: str, wheel: Path | None) -> str:
    """Write the wheel folder and FOLDER.tar, and return a line that says so."""
    pythons = sorted(set(pythons or PYTHONS))
    _check_request(folder, pythons, machine, wheel)
    target = folder.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch, "staged")
        wheels = _download_all((wheel or _own_wheel(Path(scratch))).resolve(), staged, machine, pythons)
        for name in SHIPPED:
            shutil.copyfile(DEPLOY / name, staged / name)
        _write_manifest(staged, machine, wheels)
        if target.exists():
            shutil.rmtree(target)
        shutil.copytree(staged, target)
    _write_archive(target)
    return f"wrote {folder} and {folder}.tar for {machine}, Python {' and '.join(pythons)}"


def _check_request(folder: Path, pythons: Sequence[str], machine: str, wheel: Path | None) -> None:
    for python in pythons:
        if not re.fullmatch(r"3\.[1-9]\d", python):
            raise BuildError(
                f"--python takes 3.10 or later, one at a time and without a patch level, not {python}"
            )
    if machine not in MACHINES:
        raise BuildError(f"--machine takes {' or '.join(MACHINES)}, not {machine}")
    if wheel and not wheel.is_file():
        raise BuildError(f"there is no wheel {wheel}")
    if folder.exists() and not _is_empty_or_wheel_folder(folder):
        raise BuildError(f"{folder} exists and is not a wheel folder: name a new one")
    archive = Path(f"{folder.resolve()}.tar")
    if archive.exists() and not _is_wheel_archive(archive):
        raise BuildError(f"{archive} exists and is not a wheel folder's archive: name a new folder")
    if not find_spec("pip"):
        raise BuildError(f"building needs pip: run {sys.executable} -m ensurepip")


def _is_empty_or_wheel_folder(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    names = [path.name for path in folder.iterdir()]
    return not names or _are_files_of_a_build(names)


def _is_wheel_archive(path: Path) -> bool:
    with suppress(OSError, tarfile.TarError), tarfile.open(path) as tar:
        return _are_files_of_a_build(tar.getnames())
    return False


def _are_files_of_a_build(names: Sequence[str]) -> bool:
    """Tell whether these are the files of a wheel folder, from this release or an earlier one."""
    others = {name for name in names if not name.endswith(".whl")}
    return {*ALWAYS_SHIPPED, "manifest.json"} <= others <= {*SHIPPED, "manifest.json"}


def _own_wheel(folder: Path) -> Path:
    """Make a wheel of this very Waycairn, from its clone or else from its installed files."""
    installed = next(iter(metadata.distributions(name="waycairn", path=[str(DEPLOY.parent)])), None)
    if installed is None:
        _pip("wheel", "--no-deps", "--wheel-dir", folder, DEPLOY.parent)
        return next(folder.glob("*.whl"))
    path = folder / f"waycairn-{installed.version}-py3-none-any.whl"
    # Installing added the commands, the bytecode and notes of its own, which no wheel has.
    files = [file for file in installed.files or () if file.parts[0] != ".." and file.suffix != ".pyc"]
    with zipfile.ZipFile(path, "w") as wheel:
        record = ""
        for file in sorted(file for file in files if file.name not in INSTALLERS_FILES):
            wheel.writestr(zipfile.ZipInfo(str(file)), file.read_binary())
            digest = urlsafe_b64encode(hashlib.sha256(file.read_binary()).digest()).decode().rstrip("=")
            record += f"{file},sha256={digest},{len(file.read_binary())}\n"
        name = f"waycairn-{installed.version}.dist-info/RECORD"
        wheel.writestr(zipfile.ZipInfo(name), f"{record}{name},,\n")
    return path


def _pip(*arguments: str | Path, markers: dict[str, str] | None = None) -> None:
    program = ["-c", PIP_WITH_MARKERS.format(markers)] if markers else ["-m", "pip"]
    command = [sys.executable, *program, "--quiet", "--disable-pip-version-check", *arguments]
    if subprocess.run(command).returncode:
        raise BuildError(f"pip {arguments[0]} failed, so nothing was written", exit_status=1)


def _download_all(wheel: Path, folder: Path, machine: str, pythons: Sequence[str]) -> dict[str, list[str]]:
    """Download what each Python needs, and return the names by Python. They may need different versions."""
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        names = list(pool.map(lambda each: _download(wheel, Path(scratch, each), machine, each), pythons))
        for python in pythons:
            shutil.copytree(Path(scratch, python), folder, dirs_exist_ok=True)
    return dict(zip(pythons, names, strict=True))


def _download(wheel: Path, folder: Path, machine: str, python: str) -> list[str]:
    """Fill the folder with the wheels that one Python needs, and return their names."""
    # pip does not infer the older manylinux tags from a newer one.
    tags = [f"manylinux_2_{minor}" for minor in range(GLIBC_MINOR, 16, -1)] + ["manylinux2014"]
    target = [f"--platform={tag}_{machine}" for tag in tags]
    target += [f"--python-version={python}", "--implementation=cp", "--only-binary=:all:"]
    markers = {
        "os_name": "posix",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": machine,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "python_version": python,
        "python_full_version": f"{python}.0",
        "implementation_version": f"{python}.0",
    }
    # pip comes along because a board may have neither pip nor ensurepip.
    _pip("download", *target, "--dest", folder, wheel, "pip", markers=markers)
    return sorted(path.name for path in folder.iterdir())


def _write_manifest(folder: Path, machine: str, wheels: dict[str, list[str]]) -> None:
    files = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(folder.iterdir())}
    manifest = {"format": 2, "machine": machine, "wheels": wheels, "files": files}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


def _write_archive(folder: Path) -> None:
    """Write FOLDER.tar. Equal folders give equal archives, so the playbook does not push a mere rebuild."""
    with tarfile.open(f"{folder}.tar", "w") as tar:
        for path in sorted(folder.iterdir()):
            member = tarfile.TarInfo(path.name)
            member.size = path.stat().st_size
            with path.open("rb") as content:
                tar.addfile(member, content)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(epilog="`waycairn fleet build --help` explains the options.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", action="append", dest="pythons")
    parser.add_argument("--machine", default=MACHINES[0])
    parser.add_argument("--wheel", type=Path)
    try:
        print(build(**vars(parser.parse_args())))
    except BuildError as error:
        parser.exit(error.exit_status, f"build.py: {error}\n")
