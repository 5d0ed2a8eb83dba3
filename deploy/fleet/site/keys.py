"""A site's secret keys are made once. A missing one is taken back from its bundle, and never replaced unasked.

A key that has been revoked is remembered for good, whatever becomes of its robot's entry. It is never issued again.
"""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import zmq
from pydantic import BaseModel, RootModel

from deploy.fleet.site.inventory import OPERATOR, UNLISTED, Inventory
from node_daemon.protocol import site as formats
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.site import SECRET_FILE, NodeBundle, PublicKey, RobotBundle
from sim_harness.system.atomic_write import write_atomically

PRIVATE = 0o600
_IssuedKeys = RootModel[dict[str, PublicKey]]  # by the owner's name
_RevokedKeys = RootModel[dict[PublicKey, str]]  # with the name of the robot that had each
_Model = TypeVar("_Model", bound=BaseModel)


class Keyring:
    """The keyring holds a key for each board and robot, by name, in the site's `keys/` and again in each bundle."""

    def __init__(self, site: Path) -> None:
        self._site = site
        self._issued_file = site / "public-keys.json"
        self._revoked_file = site / "revoked-keys.json"

    def find_or_make_secrets(self, inventory: Inventory, replace_lost: bool = False) -> dict[str, bytes]:
        """Return every secret key that the inventory needs, by its owner's name. This writes nothing."""
        found = {name: self._find(name) for name in (OPERATOR, UNLISTED)}
        for board in inventory.node:
            found[board.name] = self._find(board.name) or self._find_under_former_name(board.eui64)
        found |= {robot.name: self._find(robot.name) for robot in inventory.robot}
        issued, revoked = self._issued(), self.revoked(inventory)
        has_unrecorded_loss = not issued and self._has_lost_any(found)
        renewed = {}
        for robot in inventory.active_robots:
            if self._public_key(robot.name, issued) in revoked:
                del found[robot.name]
                renewed[robot.name] = _new_secret()
        lost, mismatched = [], []
        for name, secret in found.items():
            if not secret and (has_unrecorded_loss or name in issued or self._bundle(name).exists()):
                lost.append(name)
            elif secret and name in issued and issued[name] != _public(secret):
                mismatched.append(name)
        if (owners := lost + mismatched) and not replace_lost:
            whose = ", ".join(owners[:6]) + (", ..." if len(owners) > 6 else "")
            raise InputError(
                f"the secret keys that were made for {whose} are in neither {self._site / 'keys'} nor "
                f"{self._site / 'bundles'}. Restore keys/ from your backup, or run `waycairn fleet init` with "
                "--new-keys and install every bundle again"
            )
        return {name: secret or _new_secret() for name, secret in found.items()} | renewed

    def save(self, inventory: Inventory, secrets: Mapping[str, bytes]) -> None:
        """Write the secret keys, and the records of which public keys are issued and which are revoked."""
        revoked = self.revoked(inventory)
        write_atomically(self._revoked_file, json.dumps(revoked, indent=1, sort_keys=True) + "\n")
        (self._site / "keys").mkdir(mode=0o700, exist_ok=True)
        for name, secret in secrets.items():
            if self._find(name) not in (None, secret):  # a revoked key is replaced by its successor
                (self._bundle(name) / SECRET_FILE).unlink(missing_ok=True)
                self._key_file(name).unlink(missing_ok=True)
            if not self._key_file(name).exists():
                write_atomically(self._key_file(name), secret + b"\n", PRIVATE)
        public = {name: _public(secret) for name, secret in secrets.items()}
        write_atomically(self._issued_file, json.dumps(public, indent=1) + "\n")

    def public(self, name: str) -> str:
        return _public(self.secret(name))

    def secret(self, name: str) -> bytes:
        if not (secret := self._find(name)):
            raise InputError(f"{self._key_file(name)} is missing; run `waycairn fleet init {self._site}`")
        return secret

    def robot_keys(self, inventory: Inventory) -> list[str]:
        """List the public keys of the robots that the nodes should admit."""
        return [self.public(robot.name) for robot in inventory.active_robots]

    def revoked(self, inventory: Inventory) -> dict[str, str]:
        """Return every public key that has ever been revoked here, with the name of the robot that had it."""
        if self._revoked_file.exists():
            revoked = _load(_RevokedKeys, self._revoked_file).root
        else:
            revoked = self._revoked_by_bundles()
        for robot in inventory.robot:
            if robot.revoked and (key := self._public_key(robot.name, self._issued())):
                revoked[key] = robot.name
        return revoked

    def _revoked_by_bundles(self) -> dict[str, str]:
        """Return the robots' keys that the nodes' bundles do not admit. Before release 0.7 no record was kept."""
        path = self._bundle(UNLISTED) / "node.json"
        if not path.exists():
            return {}
        admitted = _load(NodeBundle, path).robots
        names = {each.parent.name for each in self._site.glob("bundles/*/robot.json")} - {OPERATOR}
        keys = {self._public_key(name, {}): name for name in names}
        return {key: name for key, name in keys.items() if key and key not in admitted}

    def _has_lost_any(self, found: Mapping[str, bytes | None]) -> bool:
        """Tell by its labels and bundles whether a site has lost a key. Release 0.2.0 recorded no issued keys."""
        if not found[OPERATOR]:
            return (self._site / "labels.html").exists()
        files = [*self._site.glob("keys/*.key"), *self._site.glob(f"bundles/*/{SECRET_FILE}")]
        held = {_public(_read_secret(path)) for path in files}
        used = set[str | None]()
        if (path := self._bundle(OPERATOR) / "robot.json").exists():
            bundle = _load(RobotBundle, path)
            used |= {bundle.unlisted_key, *(node.key for node in bundle.nodes)}
        if (path := self._bundle(UNLISTED) / "node.json").exists():
            used |= set(_load(NodeBundle, path).robots)
        return not used <= held

    def _issued(self) -> dict[str, str]:
        return _load(_IssuedKeys, self._issued_file).root if self._issued_file.exists() else {}

    def _public_key(self, name: str, issued: Mapping[str, str]) -> str | None:
        """Derive a public key from its secret, or take it from `issued` if the secret is lost."""
        secret = self._find(name)
        return _public(secret) if secret else issued.get(name)

    def _find(self, name: str) -> bytes | None:
        """Return the secret key of this name, from `keys/` or from its bundle. The two copies must agree."""
        file, copy = self._key_file(name), self._bundle(name) / SECRET_FILE
        secrets = {_read_secret(path) for path in (file, copy) if path.exists()}
        if len(secrets) > 1:
            raise InputError(f"{file} and {copy} are different keys; move away the one that is not installed")
        return secrets.pop() if secrets else None

    def _find_under_former_name(self, eui64: str) -> bytes | None:
        return self._find(self._bundle_names[eui64]) if eui64 in self._bundle_names else None

    @cached_property
    def _bundle_names(self) -> dict[str | None, str]:
        paths = self._site.glob("bundles/*/node.json")
        return {_load(NodeBundle, path).eui64: path.parent.name for path in paths}

    def _key_file(self, name: str) -> Path:
        return self._site / "keys" / f"{name}.key"

    def _bundle(self, name: str) -> Path:
        return self._site / "bundles" / name


def _load(model: type[_Model], path: Path) -> _Model:
    return formats.parse_settings(model, path.read_bytes(), path)


def _read_secret(path: Path) -> bytes:
    return formats.parse_secret(path.read_bytes(), path.stat().st_mode, path)


def _new_secret() -> bytes:
    return zmq.curve_keypair()[1]


def _public(secret: bytes) -> str:
    return zmq.curve_public(secret).decode()
