"""A robot's own record of one run of its program: a header line, then a line per visit, each synced to disk."""

import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from agent_client.agent import Agent
from agent_client.robot import Visit
from node_daemon.protocol.release import VERSION

FORMAT_VERSION = 1


class Journal:
    def __init__(self, folder: Path, name: str, agent: Agent, settings: Mapping[str, Any]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"robot-{agent.robot}-{agent.run:016x}.jsonl"
        self._agent = agent
        self._released_s: float | None = None
        self._file = self.path.open("x", encoding="utf-8")
        header = {
            "journal": FORMAT_VERSION,
            "version": VERSION,
            "name": name,
            "robot": agent.robot,
            "run": agent.run,
        }
        self._write({**header, **settings})

    def record(self, visit: Visit) -> None:
        """The robot's own clock starts as it leaves its first node. Nothing relies on the time of day."""
        now_s = time.monotonic()
        if self._released_s is None or visit.sighting.restarted:
            self._released_s = now_s
        elapsed_s = round(now_s - self._released_s, 3)
        own = {"trial": self._agent.trial, "time_s": elapsed_s, "restarted": visit.sighting.restarted}
        self._write({**own, "tag": visit.sighting.tag, **visit.record()})

    def _write(self, fields: Mapping[str, Any]) -> None:
        self._file.write(json.dumps(fields, separators=(",", ":")) + "\n")
        self._file.flush()
        os.fsync(self._file.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
