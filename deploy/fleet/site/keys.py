"""A site's secret keys. Each is made once. A missing one is taken back from its bundle, and never replaced unasked.

A key that has been revoked is remembered for good, whatever becomes of its robot's entry. It is never issued again.
"""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import zmq
from pydantic import RootModel

from deploy.fleet.site.inventory import OPERATOR, UNLISTED, Inventory
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.site import (
    SECRET_FILE,
    NodeBundle,
    PublicKey,
    RobotBundle,
    parse_secret,
    parse_settings,
)
from sim_harness.system.atomic_write import write_atomically

PRIVATE = 0o600
_Issued = RootModel[dict[str, PublicKey]]  # by name
_Revoked = RootModel[dict[PublicKey, str]]  # the name of the robot that had it


class Keyring:
    def __init__(self, site: Path) -> None:
        self._site = site
        self._record = site / "public-keys.json"
        self._revocations = site / "revoked-keys.json"

    def gather(self, inventory: Inventory, replace_lost: bool = False) -> dict[str, bytes]:
        """Every secret that the inventory needs, found or made. It writes nothing."""
        names = [
            OPERATOR,
            UNLISTED,
            *(each.name for each in inventory.node),
            *(each.name for each in inventory.robot),
        ]
        found = {name: self._find(name) for name in names}
        for board in inventory.node:
            found[board.name] = found[board.name] or self._under_another_name(board.eui64)
        issued, revoked = self._issued(), self.revoked(inventory)
        any_lost = not issued and self._has_lost_any(found)
        renewed = {}
        for robot in inventory.robot:
            if not robot.revoked and self._key_of(robot.name, issued) in revoked:
                del found[robot.name]
                renewed[robot.name] = zmq.curve_keypair()[1]
        lost = [
            name
            for name, secret in found.items()
            if not secret and (any_lost or name in issued or self._copy_of(name).parent.exists())
        ]
        others = [
            name
            for name, secret in found.items()
            if secret and issued.get(name) not in (None, _public(secret))
        ]
        if (lost or others) and not replace_lost:
            whose = ", ".join([*lost, *others][:6]) + (", ..." if len(lost) + len(others) > 6 else "")
            raise InputError(
                f"the secret keys that were made for {whose} are in neither {self._site / 'keys'} nor "
                f"{self._site / 'bundles'}. Restore keys/ from your backup, or run `waycairn fleet init` with "
                "--new-keys and install every bundle again"
            )
        return {name: secret or zmq.curve_keypair()[1] for name, secret in found.items()} | renewed

    def revoked(self, inventory: Inventory) -> dict[str, str]:
        """Give every public key that has ever been revoked here, with the name of the robot that had it."""
        if self._revocations.exists():
            revoked = parse_settings(_Revoked, self._revocations.read_bytes(), self._revocations).root
        else:
            revoked = self._shut_out_of_bundles()
        for robot in inventory.robot:
            if robot.revoked and (key := self._key_of(robot.name, self._issued())):
                revoked[key] = robot.name
        return revoked

    def _shut_out_of_bundles(self) -> dict[str, str]:
        """Without a record, as before release 0.7, a revoked robot shows by a bundle that the nodes do not admit."""
        path = self._site / "bundles" / UNLISTED / "node.json"
        if not path.exists():
            return {}
        admitted = parse_settings(NodeBundle, path.read_bytes(), path).robots
        names = {each.parent.name for each in self._site.glob("bundles/*/robot.json")} - {OPERATOR}
        keys = {self._key_of(name, {}): name for name in names}
        return {key: name for key, name in keys.items() if key and key not in admitted}

    def _issued(self) -> dict[str, str]:
        if not self._record.exists():
            return {}
        return parse_settings(_Issued, self._record.read_bytes(), self._record).root

    def _key_of(self, name: str, issued: Mapping[str, str]) -> str | None:
        secret = self._find(name)
        return _public(secret) if secret else issued.get(name)

    def _under_another_name(self, eui64: str) -> bytes | None:
        return self._find(self._bundled[eui64]) if eui64 in self._bundled else None

    @cached_property
    def _bundled(self) -> dict[str | None, str]:
        """The name that each node has in its bundle."""
        paths = self._site.glob("bundles/*/node.json")
        return {parse_settings(NodeBundle, path.read_bytes(), path).eui64: path.parent.name for path in paths}

    def _has_lost_any(self, found: Mapping[str, bytes | None]) -> bool:
        """For a site of release 0.2.0, which has no record: its labels and bundles show what keys it has had."""
        if not found[OPERATOR]:
            return (self._site / "labels.html").exists()
        files = [*self._site.glob("keys/*.key"), *self._site.glob(f"bundles/*/{SECRET_FILE}")]
        held = {_public(parse_secret(path.read_bytes(), path.stat().st_mode, path)) for path in files}
        used = set[str | None]()
        for path in self._site.glob(f"bundles/{OPERATOR}/robot.json"):
            bundle = parse_settings(RobotBundle, path.read_bytes(), path)
            used |= {bundle.unlisted_key, *(node.key for node in bundle.nodes)}
        for path in self._site.glob(f"bundles/{UNLISTED}/node.json"):
            used |= set(parse_settings(NodeBundle, path.read_bytes(), path).robots)
        return not used <= held

    def keep(self, inventory: Inventory, secrets: Mapping[str, bytes]) -> None:
        write_atomically(
            self._revocations, json.dumps(self.revoked(inventory), indent=1, sort_keys=True) + "\n"
        )
        (self._site / "keys").mkdir(mode=0o700, exist_ok=True)
        for name, secret in secrets.items():
            if self._find(name) not in (None, secret):  # a revoked key gives way to its successor
                self._copy_of(name).unlink(missing_ok=True)
                self._file_of(name).unlink(missing_ok=True)
            if not self._file_of(name).exists():
                write_atomically(self._file_of(name), secret + b"\n", PRIVATE)
        public = {name: _public(secret) for name, secret in secrets.items()}
        write_atomically(self._record, json.dumps(public, indent=1) + "\n")

    def public(self, name: str) -> str:
        return _public(self.secret(name))

    def secret(self, name: str) -> bytes:
        if not (secret := self._find(name)):
            raise InputError(f"{self._file_of(name)} is missing; run `waycairn fleet init {self._site}`")
        return secret

    def robot_keys(self, inventory: Inventory) -> list[str]:
        return [self.public(robot.name) for robot in inventory.robot if not robot.revoked]

    def _file_of(self, name: str) -> Path:
        return self._site / "keys" / f"{name}.key"

    def _copy_of(self, name: str) -> Path:
        return self._site / "bundles" / name / SECRET_FILE

    def _find(self, name: str) -> bytes | None:
        file, copy = self._file_of(name), self._copy_of(name)
        secrets = {
            parse_secret(path.read_bytes(), path.stat().st_mode, path)
            for path in (file, copy)
            if path.exists()
        }
        if len(secrets) > 1:
            raise InputError(f"{file} and {copy} are different keys; move away the one that is not installed")
        return secrets.pop() if secrets else None


def _public(secret: bytes) -> str:
    return zmq.curve_public(secret).decode()
