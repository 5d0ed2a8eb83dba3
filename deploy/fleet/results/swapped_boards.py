"""Telling which visits a node still holds, if its board was swapped or it lost its store during a trial."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from agent_client.trial.journal import Entry
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Routing


def mark_forgotten(entries: Iterable[Entry], nodes: Mapping[EUI64, Routing], trial: int) -> set[EUI64]:
    """Sets `forgotten` on each visit that another board, or another trial, has counted. Returns the swapped nodes."""
    by_daemon: defaultdict[EUI64, defaultdict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        if entry["node"] and (receipt := entry["receipt"]):
            if entry["trial"] != trial:  # its first node was a spare
                entry["forgotten"] = True
            elif "instance" in receipt:
                by_daemon[EUI64.parse(entry["node"])][receipt["instance"]].append(entry)
    swapped = set()
    for node in by_daemon.keys() & nodes.keys():
        for instance in _of_other_stores(by_daemon[node], nodes[node]):
            swapped.add(node)
            for entry in by_daemon[node][instance]:
                entry["forgotten"] = True
    return swapped


def _of_other_stores(visits: Mapping[int, list[Entry]], now: Routing) -> set[int]:
    """A daemon that is restarted has a new instance, and goes on from the revision of the one before."""
    revisions = {
        instance: [entry["receipt"]["revision"] for entry in entries if entry["receipt"]]
        for instance, entries in visits.items()
    }
    unexplained = min(revisions.pop(now.get("instance", -1), [now["revision"] + 1])) - 1
    while earlier := [instance for instance, seen in revisions.items() if max(seen) <= unexplained]:
        unexplained = min(revisions.pop(max(earlier, key=lambda instance: max(revisions[instance])))) - 1
    return set(revisions)
