import pytest

from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64


@pytest.mark.parametrize(
    "text",
    ["f2:00:ab:00:00:00:00:2a", "F2-00-AB-00-00-00-00-2A", "f200AB000000002a", " f200ab000000002a\r\n"],
)
def test_every_spelling_is_the_same_node(text):
    assert EUI64.parse(text) == b"\xf2\x00\xab\0\0\0\0\x2a"
    assert str(EUI64.parse(text)) == "f2:00:ab:00:00:00:00:2a"


@pytest.mark.parametrize(
    "text", ["", "f2:00:ab:00:00:2a", "f200ab000000002g", "f2:00-ab:00:00:00:00:2a", "0" * 17]
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="not an EUI-64"):
        EUI64.parse(text)
