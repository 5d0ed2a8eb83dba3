import asyncio
import json
import shutil
import stat
from pathlib import Path

import pytest
import zmq

from agent_client.link import NodeError
from agent_client.network.site import open_site
from deploy.fleet.site.inventory import InventoryFile
from tests.fleet.forking import Forked
from tests.frames import depart
from tests.programs import NODE_COMMAND, finish


async def ask(site, **fields):
    node, address = await site.locate("n01")
    return await site.link.request(address, {"node": node, **fields})


async def visit(site, seq=1):
    vectors = {"exits": [0], "r": [0], "e": [1], "marks": {}, "node_marks": {}}
    return await ask(site, op="depart", trial=1, robot=1, run=0, seq=seq, revision=0, **vectors)


def opened(name):
    return open_site(Path("site/bundles", name), timeout_s=0.2, tries=100)


async def state():
    async with opened("operator") as operator:
        return await ask(operator, op="read", trial=None)


async def test_an_unlisted_key_is_refused(site):
    before = await state()
    Path("site/bundles/r1/secret.key").write_bytes(zmq.curve_keypair()[1])
    async with opened("r1") as robot:
        with pytest.raises(NodeError, match=r"refused the key in site/bundles/r1/secret\.key"):
            await visit(robot)
    assert await state() == before


async def test_a_revoked_key_is_refused_on_old_connections_and_after_a_restart(site, start_board):
    async with opened("r1") as robot:
        assert (await visit(robot))["n"] == [1]
        shutil.copytree("site/bundles/n01", "old-bundle")
        with Forked("waycairn", "fleet", "revoke", "site", "r1") as command:
            assert command.wait() == 0
        with pytest.raises(NodeError, match=r"key .* has been revoked"):
            await visit(robot, seq=2)
        eui64 = robot.identify("n01")
    site["n01"].kill()
    start_board("--bundle", "old-bundle", eui64=eui64, listen=site["n01"].address)
    async with opened("r1") as robot, opened("r2") as other:
        with pytest.raises(NodeError, match="refused the key in"):
            await visit(robot, seq=3)
        assert await ask(other, op="ping")
    assert (await state())["n"] == [1]


async def test_a_robot_may_not_act_as_the_operator(site):
    before = await state()
    async with opened("r1") as robot:
        for request in (
            {"op": "begin", "trial": 2, "goal": True},
            {"op": "stop", "trial": 1},
            {"op": "read", "trial": 1},
            {"op": "inspect"},
            {"op": "revoke", "key": "a" * 40},
        ):
            with pytest.raises(NodeError, match="needs the operator's key"):
                await ask(robot, **request)
    assert await state() == before


async def test_a_node_with_keys_hangs_up_on_plain_text(site):
    socket = zmq.Context.instance().socket(zmq.DEALER)
    with socket, socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
        socket.linger = 0
        socket.connect(site["n01"].address)
        socket.send(depart(node=(await state())["node"]))
        assert monitor.poll(20_000)
        socket.disable_monitor()
    assert (await state())["revision"] == 0


def test_secrets_are_private_and_stand_nowhere_else(cli):
    cli("fleet", "init", "site", "--maze", "example:tiny", "--robots", 2)
    files = [path for path in Path("site").rglob("*") if path.is_file()]
    secrets = {path.read_text().strip() for path in files if path.suffix == ".key"}
    assert len(secrets) == 9 + 2 + 2
    for path in files:
        if path.suffix == ".key":
            assert stat.S_IMODE(path.stat().st_mode) == 0o600
        else:
            assert not any(secret in path.read_text() for secret in secrets)
    Path("site/bundles/n01/secret.key").chmod(0o644)
    assert (
        "chmod 600"
        in finish(*NODE_COMMAND, "--bundle", "site/bundles/n01", "--listen", "tcp://127.0.0.1:*").complaint
    )


def files_of_site():
    return {path: path.read_bytes() for path in Path("site").rglob("*") if path.is_file()}


def test_missing_keys_are_taken_back_from_the_bundles(cli):
    cli("fleet", "init", "site", "--nodes", 2, "--robots", 1)
    before = files_of_site()
    shutil.rmtree("site/keys")
    assert cli("fleet", "init", "site").status == 0
    assert files_of_site() == before


@pytest.mark.parametrize(
    ("gone", "reason"),
    [
        (["keys", "bundles"], "made for operator, unlisted, n01, n02, r1 are in neither"),
        (["keys", "bundles", "public-keys.json"], "made for operator"),
        (["keys/n02.key", "bundles"], "made for n02 are"),
        (["keys/r1.key", "bundles/r1/secret.key", "public-keys.json"], "r1 are in neither"),
        (["keys", "bundles/n01", "public-keys.json"], "made for n01"),
        (["inventory.toml"], "other identities"),
    ],
)
def test_what_is_lost_is_replaced_only_on_request(cli, gone, reason):
    cli("fleet", "init", "site", "--nodes", 2, "--robots", 1)
    for path in (Path("site", name) for name in gone):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    before = files_of_site()
    assert reason in cli("fleet", "init", "site", "--nodes", 3).complaint
    assert cli("fleet", "revoke", "site", "r1").complaint
    assert files_of_site() == before
    if "inventory.toml" not in gone:
        assert cli("fleet", "init", "site", "--new-keys").status == 0
        assert all(path.read_bytes() == old for path, old in before.items() if path.suffix == ".key")


def test_keys_from_another_site_overwrite_no_bundle(cli):
    for name in ("site", "other"):
        cli("fleet", "init", name, "--nodes", 1)
    shutil.copy("other/keys/n01.key", "site/keys")
    before = files_of_site()
    assert "are different keys" in cli("fleet", "init", "site").complaint
    assert files_of_site() == before


def public_key_in(bundle):
    return zmq.curve_public(Path(bundle, "secret.key").read_bytes().strip()).decode()


@pytest.mark.parametrize(
    "edit", ["deleted", "deleted before release 0.7", "deleted, with a rest", "unflagged"]
)
def test_a_revoked_key_is_never_issued_again(site, cli, start_board, edit):
    shutil.copytree("site/bundles/r2", "lost-robot")
    shutil.copytree("site/bundles/n01", "old-bundle")
    cli("fleet", "revoke", "site", "r2")
    file = InventoryFile(Path("site"))
    if edit == "unflagged":
        del file.document["robot"][1]["revoked"]
    else:
        del file.document["robot"][1]
    file.save()
    if edit == "deleted before release 0.7":
        Path("site/revoked-keys.json").unlink(missing_ok=True)
    if edit == "deleted, with a rest":
        cli("fleet", "init", "site")
    for _ in range(2):
        assert cli("fleet", "init", "site", "--robots", 2).status == 0
    admitted = json.loads(Path("site/bundles/n01/node.json").read_text())["robots"]
    assert admitted == [public_key_in("site/bundles/r1"), public_key_in("site/bundles/r2")]
    assert public_key_in("lost-robot") not in admitted

    async def visit_as_lost_robot():
        async with open_site(Path("lost-robot"), timeout_s=0.2, tries=100) as robot:
            await visit(robot)

    site["n01"].kill()
    eui64 = file.read().node[0].eui64
    start_board("--bundle", "old-bundle", "--store", "fresh.sqlite", eui64=eui64, listen=site["n01"].address)
    assert cli("fleet", "start", "site", "--start", "n01", "--goal", "n02").status == 0
    with pytest.raises(NodeError, match="refused the key"):
        asyncio.run(visit_as_lost_robot())
