import asyncio

import pytest
import zmq
import zmq.asyncio

from agent_client.link import Link, NodeError
from agent_client.zmq_transport import ZmqTransport
from node_daemon.protocol.codec import decode_request, encode
from node_daemon.protocol.trial import Trial
from tests.frames import NODE, OTHER

READ = {"op": "read", "node": NODE, "trial": None}


@pytest.fixture
async def transport():
    async with ZmqTransport(max_connections=2) as transport:
        yield transport


@pytest.fixture
async def mock():
    """A node's socket, with the test playing the node."""
    with zmq.asyncio.Context() as context, context.socket(zmq.ROUTER) as socket:
        socket.linger = 0
        socket.bind("tcp://127.0.0.1:*")
        yield socket


async def take(mock):
    peer, frame = await mock.recv_multipart()
    return peer, decode_request(frame)[0]


class Scripted:
    def __init__(self, *replies):
        self.replies, self.pauses = list(replies), 0

    async def exchange(self, *_):
        return self.replies.pop(0)

    async def pause(self, seconds):
        self.pauses += 1


async def test_tries_are_bounded():
    script = Scripted(None, {"op": "refused", "code": "busy", "reason": ""}, None, "never asked for")
    assert await Link(script, tries=3).request("", READ) is None
    assert (script.replies, script.pauses) == (["never asked for"], 1)


async def test_a_node_that_is_down_is_silent(transport, short_dir):
    assert await Link(transport, timeout_s=0.01).request(f"ipc://{short_dir}/nobody", READ) is None


async def test_a_lost_request_is_repeated_and_a_stale_reply_ignored(transport, mock):
    link = Link(transport, timeout_s=0.05, tries=1000)
    asking = asyncio.create_task(link.request(mock.last_endpoint.decode(), READ))
    await take(mock)
    peer, request_id = await take(mock)
    for reply_id, trial in ((request_id + 1, 8), (request_id, 9)):
        await mock.send_multipart([peer, encode(reply_id, Trial(trial).routing(NODE))])
    assert (await asking)["trial"] == 9


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Trial(1).routing(OTHER), f"node {OTHER} is at"),
        ({**Trial(1).routing(NODE), "n": [1]}, "bad reply: n: needs one entry per exit"),
        ({"op": "refused", "code": "limit", "reason": "too\nmuch"}, r"refused: too\\nmuch"),
    ],
)
async def test_a_wrong_answer_is_an_error(transport, mock, reply, reason):
    asking = asyncio.create_task(Link(transport, timeout_s=60).request(mock.last_endpoint.decode(), READ))
    peer, request_id = await take(mock)
    await mock.send_multipart([peer, encode(request_id, reply)])
    with pytest.raises(NodeError, match=reason):
        await asking


async def test_the_cache_of_connections_is_bounded(transport, mock, short_dir):
    addresses = [f"ipc://{short_dir}/{name}" for name in "abc"]
    for address in addresses:
        mock.bind(address)
    link = Link(transport, timeout_s=60)
    for address in addresses * 2:
        asking = asyncio.create_task(link.request(address, READ))
        peer, request_id = await take(mock)
        await mock.send_multipart([peer, encode(request_id, Trial(1).routing(NODE))])
        assert await asking
    assert list(transport._connections) == addresses[1:]
