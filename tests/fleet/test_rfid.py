"""A node's `marker` may be an RFID tag's UID, which the operator and the robots know however it is spelt."""

import asyncio
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_client.drivers.interface import Sighting
from agent_client.network.site import open_site
from agent_client.trial.run import run_trial
from deploy.fleet.site.inventory import InventoryFile
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.tags import TagTable, written_uid

IN_HEX = [
    *("04:A2:3B:1A", "04a23b1a", " 04 A2 3B 1A\r\n", "0x04 0xA2 0x3B 0x1A", "04-a2-3b-1a", "0x04a23b1a"),
    *("4 A2 3B 1A", "0x4a23b1a", "04A2 3B1A", "0x04, 0xA2, 0x3B, 0x1A", "['0x4', '0xa2', '0x3b', '0x1a']"),
    *("Card UID: 04 A2 3B 1A", "UID Value: 0x04 0xA2 0x3B 0x1A", "b'04a23b1a'", "\x0204A23B1A\x03"),
]
OTHERWISE = [
    *("4a23b1a", "1A:3B:A2:04", "1a3ba204", "1a3ba24", "04 A2 3B 1A 87"),
    *("77740826", "0077740826", "440115716", "19901651591", "4,162,59,26", "[4, 162, 59, 26, 135]"),
]


def write_inventory(*nodes):
    """Write an inventory with a node for each line of settings."""
    tables = [
        f'[[node]]\nname = "n{number:02}"\neui64 = "02:00:00:00:00:00:00:{number:02}"\n{settings}\n'
        for number, settings in enumerate(nodes, 1)
    ]
    Path("site").mkdir()
    Path("site/inventory.toml").write_text("format = 1\n" + "".join(tables))


@pytest.mark.parametrize("text", IN_HEX)
def test_a_marker_is_written_in_any_spelling_of_hex(text):
    write_inventory(f"marker = {json.dumps(text)}")
    assert InventoryFile(Path("site")).read().node[0].marker == "04:A2:3B:1A"


async def test_the_operator_and_a_robot_agree_on_every_spelling(cli):
    markers = ['"04a23b1a"', '"04123456"', '"04 A2 3B 1A 00 61 80"', '"0F:00:A2:3B:1A"', '"7"', "12"]
    write_inventory(*(f"marker = {marker}" for marker in markers), 'place = "1,2"')
    assert cli("fleet", "init", "site", "--robots", 1).status == 0
    inventory = InventoryFile(Path("site")).read()
    names = dict.fromkeys(IN_HEX + OTHERWISE, "n01")
    names |= {"4123456": "n02", "4 12 34 56": "n02", "4a23b1a06180": "n03", "1304274629845376": "n03"}
    names |= {"0f00a23b1a": "n04", "7": "n05", "12": "n06", "1, 2": "n07", "N07": "n07"}
    async with open_site("site/bundles/r1") as site:
        for tag, name in names.items():
            assert (site.usual_tag(tag), inventory.find_board(tag).name) == (name, name)
        for tag in ("04:A2:3B:1B", "04:A2:3B", "04:A2:3B:1A:00", "88:04:A2:3B", "A2:3B:1A:04", "0x12", ""):
            assert site.identify(tag) is None
            with pytest.raises(InputError, match="has no node"):
                inventory.find(tag)


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ('marker = "4 a2 3b 1a"', "04:A2:3B:1A is used twice: by n01 and by n02"),
        ('marker = "1A:3B:A2:04"', "both 04:A2:3B:1A of n01 and 1A:3B:A2:04 of n02, since RFID readers"),
        ("marker = 77740826", "77740826 could mean both 77740826 of n02 and 04:A2:3B:1A of n01"),
        ('place = "04-a2-3b-1a"', "both 04:A2:3B:1A of n01 and 04-a2-3b-1a of n02"),
        ('marker = "0200000000000001"', "the EUI-64 of n01 could be taken for the marker or place of n02"),
        ('marker = "04:A2:3B"', "(n02): marker must be a whole number from 0, or an RFID tag's UID"),
        ('marker = "O4:A2:3B:1B"', "'O4:A2:3B:1B' will not do"),
        ('marker = "162,162,59,26"', "will not do"),
        ('marker = "ac8c5ea"', "will not do"),
        ("marker = -1", "will not do"),
        ("aruco = 1000", "aruco must be a whole number from 0 to 999"),
    ],
)
def test_an_ambiguous_or_wrong_marker_is_refused(cli, second, reason):
    write_inventory('marker = "04:A2:3B:1A"', second)
    assert reason in cli("fleet", "init", "site").complaint


def test_places_that_look_alike_without_their_signs_stay_apart():
    places = ["1.5,2.25", "-1.5,2.25", "1-2-3-4", "01-02-03-04", "0x1", "1"]
    table = TagTable((tag, tag) for tag in [*places, "04:A2:3B:1A"])
    assert [table.find(place) for place in places] == places


@given(
    st.lists(st.binary(min_size=4, max_size=10), min_size=1, max_size=3, unique=True),
    st.sampled_from(["", " ", ":", "-", ", "]),
    st.sampled_from(["{:02x}", "{:02X}", "{:X}", "0x{:02X}"]),
)
def test_a_uid_is_never_taken_for_another(uids, separator, style):
    try:
        table = TagTable((written_uid(uid.hex()), uid.hex()) for uid in uids)
    except InputError:
        assert len(uids) > 1
        return
    for uid in uids:
        assert table.find(separator.join(map(style.format, uid))) == uid.hex()


class RfidRobot:
    def __init__(self):
        self.sighting = Sighting("4 A2 3B 1A", [90])

    async def sense(self):
        return self.sighting

    async def follow(self, exit_label):
        self.sighting = Sighting("0xdeadbeef", [270], entry=270, distance=1)


@pytest.mark.system
def test_a_trial_by_uids_from_start_to_collection(site, cli):
    file = InventoryFile(Path("site"))
    file.document["node"][0]["marker"] = "04:A2:3B:1A"
    file.document["node"][1]["marker"] = "de ad be ef"
    file.save()
    assert cli("fleet", "init", "site").status == 0
    assert cli("fleet", "start", "site", "--start", "04a23b1a", "--goal", "DE-AD-BE-EF").status == 0

    async def drive():
        async with open_site("site/bundles/r1") as directory:
            return await run_trial(directory, RfidRobot())

    assert asyncio.run(drive()) == "arrived"
    summary = cli("fleet", "collect", "site", "journals", "--out", "run", "--json").json
    assert (summary["arrived"], summary["problems"]) == (1, [])
