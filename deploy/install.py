"""Install or upgrade Waycairn on this board, offline, from the wheel folder that holds this file.

A release is built and tried beside the running one. The service is then stopped, every file is switched, and
the service is started; if it does not start, the old files come back. While files are mixed SWITCHING exists,
and the units refuse to start. Nothing here touches /var/lib, where the state is.

Only the standard library is used, in syntax that an older Python can read far enough to be told so.
"""

from __future__ import annotations

import argparse
import fcntl
import grp
import hashlib
import json
import os
import platform
import pwd
import select
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).resolve().parent
HOME = Path("/opt/waycairn")
RELEASES = HOME / "releases"
CURRENT = HOME / "current"
SWITCHING = HOME / "switching"
BUNDLE = Path("/etc/waycairn")
UNITS = Path("/etc/systemd/system")
NODE_UNIT, ROBOT_UNIT = "waycairn-node.service", "waycairn-robot.service"
NODE_AT_BOOT = UNITS / "multi-user.target.wants" / NODE_UNIT
WIFI_UNIT = "waycairn-wifi.service"
WIFI_AT_BOOT = UNITS / "NetworkManager.service.wants" / WIFI_UNIT
COPIED = [  # each from the file of the same name in the wheel folder
    UNITS / NODE_UNIT,
    UNITS / ROBOT_UNIT,
    UNITS / WIFI_UNIT,
    Path("/etc/NetworkManager/conf.d/waycairn-wifi.conf"),
    Path("/etc/systemd/journald.conf.d/90-waycairn-journal.conf"),
]
USER = "waycairn"
PYTHON = ".".join(platform.python_version_tuple()[:2])
START_TIMEOUT_S = 120


class BadInput(Exception):
    status = 2


class Failed(Exception):
    status = 1


class File(NamedTuple):
    content: bytes
    mode: int = 0o644
    group: int = 0


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2] or "no message"


def run(purpose: str, *command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise Failed(f"could not {purpose}: {last_line(done.stderr)}")


def read_manifest() -> dict[str, Any]:
    """Read the list of the wheel folder's files, and check each against its digest."""
    try:
        manifest: dict[str, Any] = json.loads((FOLDER / "manifest.json").read_bytes())
    except (OSError, ValueError):
        raise BadInput(f"{FOLDER} is not a wheel folder: make one with `waycairn fleet build`") from None
    for name, digest in manifest["files"].items():
        path = FOLDER / name
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != digest:
            raise BadInput(f"{path} is missing or damaged: copy the wheel folder again")
    return manifest


def check_platform(manifest: dict[str, Any]) -> None:
    # 32-bit Raspberry Pi OS may run a 64-bit kernel, so the machine's name does not tell.
    if sys.maxsize < 2**32:
        raise BadInput("this is a 32-bit system: Waycairn needs the 64-bit Raspberry Pi OS")
    for option, built, here in (
        ("machine", [manifest["machine"]], platform.machine()),
        ("python", manifest["wheels"], PYTHON),
    ):
        if here not in built:
            raise BadInput(
                f"the wheels are for {option} {' and '.join(built)} but this board has {here}: "
                f"build them with --{option} {here}"
            )


def read_bundle(folder: Path) -> dict[str, bytes]:
    names = [name for name in ("node.json", "robot.json") if (folder / name).is_file()]
    if len(names) != 1 or not (folder / "secret.key").is_file():
        raise BadInput(f"{folder} is not a bundle: it needs secret.key and either node.json or robot.json")
    bundle = {name: (folder / name).read_bytes() for name in [*names, "secret.key"]}
    try:
        json.loads(bundle[names[0]])
    except ValueError:
        raise BadInput(f"{folder / names[0]} is not JSON: copy the bundle again") from None
    return bundle


def add_user() -> int:
    """Add the service's user unless it exists, and return the id of its group."""
    try:
        return pwd.getpwnam(USER).pw_gid
    except KeyError:
        account = ["--system", "--user-group", "--home-dir=/var/lib/waycairn", "--shell=/usr/sbin/nologin"]
        run(f"add the user {USER}", "useradd", *account, USER)
        return grp.getgrnam(USER).gr_gid


def build_release(manifest: dict[str, Any]) -> Path:
    """Make the release's virtual environment. It cannot be moved, so it is built in place and marked when whole."""
    # Named for the Python too: an upgrade of the system to another one breaks the environment.
    release = RELEASES / hashlib.sha256(json.dumps([PYTHON, manifest]).encode()).hexdigest()[:12]
    if (release / "complete").exists():
        return release
    shutil.rmtree(release, ignore_errors=True)
    wheels = [FOLDER / name for name in manifest["wheels"][PYTHON]]
    (pip,) = [wheel for wheel in wheels if wheel.name.startswith("pip-")]
    wheels.remove(pip)
    # Compiling everything is slow on a board. The test start (`try_node`) compiles what the program loads.
    install = ["--isolated", "install", "--no-index", "--no-cache-dir", "--no-compile", *wheels]
    try:
        run("make a virtual environment", sys.executable, "-I", "-m", "venv", "--without-pip", release)
        run("install the wheels", release / "bin/python", "-I", pip / "pip", *install)
    except Failed:
        shutil.rmtree(release, ignore_errors=True)
        raise
    os.sync()
    (release / "complete").touch()
    return release


def try_node(release: Path, bundle: dict[str, bytes]) -> None:
    """Start the new daemon on the new bundle, on loopback and away from the real store."""
    scratch = HOME / "trial"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    command = [
        f"{release}/bin/waycairn-node",
        f"--bundle={scratch}",
        "--no-store",
        "--listen=tcp://127.0.0.1:*",
    ]
    try:
        for name, content in bundle.items():
            write_entry(scratch / name, File(content, 0o600))
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as daemon:
            assert daemon.stdout
            assert daemon.stderr
            try:
                spoke = select.select([daemon.stdout], [], [], START_TIMEOUT_S)[0]
                if spoke and "listening" in daemon.stdout.readline():
                    return
                if spoke:
                    daemon.wait(START_TIMEOUT_S)
            finally:
                daemon.kill()
            reason = last_line(daemon.stderr.read()).replace(f"{scratch}/", "")
    finally:
        shutil.rmtree(scratch)
    error = BadInput if daemon.returncode == BadInput.status else Failed
    raise error(f"the daemon does not start with this bundle, so the service was left alone: {reason}")


def read_entry(path: Path) -> File | Path | None:
    """Return what is at a path: a file, the target of a link, or None."""
    if path.is_symlink():
        return Path(os.readlink(path))  # noqa: PTH115 (Path.readlink needs Python 3.9)
    if not path.exists():
        return None
    status = path.stat()
    return File(path.read_bytes(), status.st_mode & 0o7777, status.st_gid)


def write_entry(path: Path, entry: File | Path | None) -> None:
    """Put a file, a link or nothing at a path, in one atomic step."""
    if entry is None:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    if isinstance(entry, Path):
        draft.symlink_to(entry)
    else:
        draft.touch(mode=0o600)
        draft.write_bytes(entry.content)
        os.chown(draft, 0, entry.group)
        draft.chmod(entry.mode)
    draft.replace(path)


def wanted_entries(release: Path, bundle: dict[str, bytes], group: int) -> dict[Path, File | Path | None]:
    """List what each of the installer's paths should hold once this release is installed."""
    entries: dict[Path, File | Path | None] = {CURRENT: release}
    for name in "node.json", "robot.json", "secret.key":
        entries[BUNDLE / name] = File(bundle[name], 0o640, group) if name in bundle else None
    for path in COPIED:
        entries[path] = File((FOLDER / path.name).read_bytes())
    entries[WIFI_AT_BOOT] = UNITS / WIFI_UNIT
    entries[NODE_AT_BOOT] = UNITS / NODE_UNIT if "node.json" in bundle else None
    return entries


def is_booted() -> bool:
    """Tell whether systemd runs. It does not in the chroot of an image that is being prepared."""
    return Path("/run/systemd/system").is_dir()


def switch(entries: dict[Path, File | Path | None]) -> None:
    """Stop the services, write the entries, and start the node again."""
    SWITCHING.touch()
    os.sync()
    for unit in NODE_UNIT, ROBOT_UNIT:
        if is_booted() and (UNITS / unit).exists():
            run(f"stop {unit}", "systemctl", "stop", unit)
    for path, entry in entries.items():
        write_entry(path, entry)
    os.sync()
    SWITCHING.unlink()
    os.sync()
    if is_booted():
        run("reload systemd", "systemctl", "daemon-reload")
        if entries[NODE_AT_BOOT]:
            run(f"start {NODE_UNIT}", "systemctl", "start", NODE_UNIT)


def activate(entries: dict[Path, File | Path | None]) -> bool:
    """Switch to the entries, or back if the node then fails to start. Return whether anything changed."""
    before = {path: read_entry(path) for path in entries}
    interrupted = SWITCHING.exists()
    if before == entries and not interrupted:
        is_active = ["systemctl", "is-active", "--quiet", NODE_UNIT]
        if not (is_booted() and entries[NODE_AT_BOOT] and subprocess.run(is_active).returncode):
            return False
    try:
        switch(entries)
    except (Failed, OSError) as error:
        if interrupted:  # what was there before is a mixture, and must not run
            SWITCHING.touch()
            raise
        switch(before)
        raise Failed(f"{error} (the board was put back as it was)") from None
    for release in RELEASES.iterdir():
        if release not in (entries[CURRENT], before[CURRENT]):
            (release / "complete").unlink(missing_ok=True)
            shutil.rmtree(release)
    return True


def install(bundle_folder: Path) -> None:
    manifest = read_manifest()
    check_platform(manifest)
    if os.geteuid():
        raise BadInput("run the installer as root, with sudo")
    bundle = read_bundle(bundle_folder)
    os.umask(0o022)
    RELEASES.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(HOME, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)  # held until exit
    except BlockingIOError:
        raise Failed("another installer is running on this board") from None
    release = build_release(manifest)
    entries = wanted_entries(release, bundle, add_user())
    role = "node" if "node.json" in bundle else "robot"
    if any(read_entry(path) != entry for path, entry in entries.items()):
        if role == "node":
            try_node(release, bundle)
        else:
            run("start the new robot program", release / "bin/waycairn-robot", "--help")
    outcome = "installed" if activate(entries) else "unchanged"
    print(f"{outcome}: {role}, release {release.name}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bundle", type=Path, help="this board's folder from SITE/bundles")
    try:
        install(parser.parse_args().bundle)
    except (BadInput, Failed, OSError, subprocess.TimeoutExpired) as error:
        print(f"install.py: {error}", file=sys.stderr)
        return getattr(error, "status", Failed.status)
    return 0


if __name__ == "__main__":
    sys.exit(main())
