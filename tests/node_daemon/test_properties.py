import contextlib
import tempfile
from collections import Counter
from pathlib import Path

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from node_daemon.node import Node
from node_daemon.protocol.codec import decode_reply, decode_request, encode
from node_daemon.protocol.errors import ProtocolError
from node_daemon.store import Store
from tests.frames import NODE, arrive, depart, read

LABELS = [0, 90, 180]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
    max_leaves=8,
)
VALUES = st.integers(-(2**53), 2**53) | st.floats(-1e15, 1e15)


@pytest.mark.parametrize("examples", [10, pytest.param(100, marks=pytest.mark.system)])
def test_a_request_survives_the_wire(examples):
    @settings(max_examples=examples)
    @given(
        st.integers(0, 2**63 - 1),
        st.dictionaries(st.from_regex("[a-z]{1,24}", fullmatch=True), VALUES, max_size=16),
    )
    def check(request_id, marks):
        _, request = decode_request(
            depart(node_marks=marks, marks={name: [None, value] for name, value in marks.items()})
        )
        assert request["node_marks"] == marks
        assert decode_request(encode(request_id, request)) == (request_id, request)

    check()


@pytest.mark.parametrize("examples", [50, pytest.param(500, marks=pytest.mark.system)])
def test_the_codec_raises_nothing_but_a_one_line_refusal(examples):
    @settings(max_examples=examples)
    @given(
        st.binary()
        | st.builds(
            lambda key, value: depart(**{key: value}),
            st.sampled_from(list(msgpack.unpackb(depart()))),
            ANYTHING,
        )
    )
    def check(data):
        for decode in (decode_request, decode_reply):
            with contextlib.ExitStack() as stack:
                stack.push(lambda _, error, __: isinstance(error, ProtocolError) and str(error).isprintable())
                assert decode(data)[1]["op"] == "depart"

    check()


class VisitsReply(RuleBasedStateMachine):
    """Requests in any order, repeated at will, with restarts, against a model of a few lines."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.node, self.now = None, 0
        self.highest, self.n, self.returns = Counter(), Counter(), Counter()
        self.restart()

    @rule()
    def restart(self):
        if self.node:
            self.node.memory.close()
        self.node = Node(Store(Path(self.folder.name, "node.sqlite"), NODE, sync=False), turn_s=1)

    @rule(robot=st.integers(0, 2), seq=st.integers(1, 9), wait=st.sampled_from([0, 0.4, 2]))
    def arrives(self, robot, seq, wait):
        self.now += wait
        self.node.receive(bytes([robot]), arrive(robot=robot, seq=seq), self.now)
        assert self.node.wake_at_s is None or self.node.wake_at_s <= self.now + 1

    @rule(
        trial=st.integers(1, 2),
        robot=st.integers(0, 2),
        seq=st.integers(1, 9),
        left=st.sampled_from([None, *LABELS]),
        returned=st.sampled_from([None, *LABELS]),
    )
    def departs(self, trial, robot, seq, left, returned):
        vectors = {
            "r": [-(label == returned) for label in LABELS],
            "e": [int(label == left) for label in LABELS],
        }
        outgoing = self.node.receive(
            b"me", depart(trial=trial, robot=robot, seq=seq, exits=LABELS, **vectors), self.now
        )
        assert (outgoing[0][0], msgpack.unpackb(outgoing[0][1])["op"]) == (b"me", "routing")
        if seq > self.highest[trial, robot]:
            self.highest[trial, robot] = seq
            self.returns[trial, returned] = min(self.returns[trial, returned] + 1, self.n[trial, returned])
            self.n[trial, left] += 1

    @invariant()
    def counts_match(self):
        for trial in (1, 2):
            reply = msgpack.unpackb(self.node.receive(b"me", read(trial), self.now)[0][1])
            assert (reply["n"] or [0] * 3) == [self.n[trial, label] for label in LABELS]
            assert (reply["gamma"] or [0] * 3) == [-self.returns[trial, label] for label in LABELS]

    def teardown(self):
        self.node.memory.close()
        self.folder.cleanup()


@pytest.mark.parametrize("examples", [10, pytest.param(100, marks=pytest.mark.system)])
def test_visits_count_as_in_the_model(examples):
    run_state_machine_as_test(VisitsReply, settings=settings(max_examples=examples))
