"""The bundles that are made from a site's inventory and keys."""

import json
from collections.abc import Mapping
from pathlib import Path

from deploy.fleet.site.inventory import OPERATOR, UNLISTED, Inventory
from deploy.fleet.site.keys import PRIVATE, Keyring
from node_daemon.protocol.site import SECRET_FILE, KnownNode, NodeBundle, RobotBundle
from sim_harness.system.atomic_write import write_atomically


def write_bundles(site: Path, inventory: Inventory, secrets: Mapping[str, bytes]) -> None:
    keys, folder = Keyring(site), site / "bundles"
    if not (site / ".gitignore").exists():
        write_atomically(site / ".gitignore", "/keys/\n/bundles/\n/stores/\n")
    keys.keep(inventory, secrets)
    folder.mkdir(mode=0o700, exist_ok=True)

    def write(file: str, bundle: NodeBundle | RobotBundle) -> None:
        (folder / bundle.name).mkdir(mode=0o700, exist_ok=True)
        write_atomically(folder / bundle.name / file, bundle.model_dump_json(indent=1) + "\n", PRIVATE)
        write_atomically(folder / bundle.name / SECRET_FILE, secrets[bundle.name] + b"\n", PRIVATE)

    operators, robots = [keys.public(OPERATOR)], keys.robot_keys(inventory)
    for name, eui64 in (*((node.name, node.eui64) for node in inventory.node), (UNLISTED, None)):
        write("node.json", NodeBundle(name=name, eui64=eui64, operators=operators, robots=robots))

    known = [
        KnownNode(eui64=n.eui64, tags=n.tags, key=keys.public(n.name), address=n.address)
        for n in inventory.node
    ]
    shared = RobotBundle(
        name=OPERATOR,
        swarm_size=len(robots),
        directions=inventory.directions,
        mdns=inventory.mdns,
        nodes=known,
        unlisted_key=keys.public(UNLISTED),
    )
    write("robot.json", shared)
    for robot in inventory.robot:
        if not robot.revoked:
            write("robot.json", shared.model_copy(update={"name": robot.name, "number": robot.number}))

    hosts = {node.name: {"ansible_host": node.host or f"{node.name}.local"} for node in inventory.in_use}
    write_atomically(folder / "hosts.json", json.dumps({"nodes": {"hosts": hosts}}, indent=1) + "\n", PRIVATE)
