"""Robots that run the production program in this process, on bodies that know what they really did."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

from agent_client.discovery import Located
from agent_client.drivers.interface import DriverError, GoneError, Sighting
from agent_client.network.site import open_site
from agent_client.trial.run import run_trial
from deploy.fleet.site.inventory import InventoryFile
from node_daemon.protocol.errors import WaycairnError
from sim_harness.mazes.layout import place_nodes
from sim_harness.mazes.load import load_maze


class Ground:
    """The site's maze as it is built, with a label at each node."""

    def __init__(self):
        maze, inventory = load_maze("site/maze.txt"), InventoryFile(Path("site")).read()
        names = {board.place: board.name for board in inventory.in_use}
        self.layout = place_nodes(maze)
        self.labels = [names[maze.place(cell)] for cell in self.layout.cell]
        self.start, (self.goal,) = self.layout.starts[0], self.layout.goals
        self.others = [node for node in range(len(self.layout)) if node not in (self.start, self.goal)]


@dataclass
class Body:
    ground: Ground
    bundle: str
    journals: str = "journals"
    odometer: float = 1
    false_goal: int | None = None
    silent: set = field(default_factory=set)
    """The labels of the nodes that do not answer it."""
    sends_reports: bool = True
    reads_labels_for: int = 10**9
    fails_after: int | None = None
    failure: Exception = field(default_factory=lambda: GoneError("the line has closed"))
    on_move: object = None
    distance: float = 0
    moves: int = 0
    outcome: object = None
    """The ending of its program, or the error."""

    def __post_init__(self):
        self.put_down(self.ground.start)

    def put_down(self, node, restarted=False):
        self.node, self._came_by, self._is_put_back = node, None, restarted

    @property
    def has_arrived(self):
        return self.outcome == "arrived" and self.node == self.ground.goal

    @property
    def is_lost(self):
        return isinstance(self.outcome, GoneError)

    async def sense(self):
        layout, came_by = self.ground.layout, self._came_by
        return Sighting(
            tag=self.ground.labels[self.node] if self.moves < self.reads_labels_for else None,
            exits=layout.labels(self.node),
            entry=None if came_by is None else layout.label[layout.back[came_by]],
            distance=0 if came_by is None else layout.length[came_by] * self.odometer,
            at_goal=self.node == self.false_goal,
            restarted=self._is_put_back,
        )

    async def follow(self, label):
        if self.moves == self.fails_after:
            self.fails_after = None
            raise self.failure
        layout = self.ground.layout
        self._came_by = layout.exit_labelled(self.node, label)
        self.node = layout.target[self._came_by]
        self.distance += layout.length[self._came_by]
        self.moves += 1
        self._is_put_back = False
        await (self.on_move(self) if self.on_move else asyncio.sleep(0))  # other robots get their turn

    async def drive(self, **options):
        async with open_site(Path("site/bundles", self.bundle)) as site:
            self._cut_off(site)
            try:
                self.outcome = await run_trial(site, self, journals=self.journals, **options)
            except WaycairnError as error:
                self.outcome = error
        return self

    def _cut_off(self, site):
        """A silent node is found to be so at once, which spares the tests its timeouts."""
        locate, request = site.locate, site.link.request

        async def locate_unless_silent(tag):
            return Located(site.identify(tag), None) if tag in self.silent else await locate(tag)

        async def request_without_report(address, message):
            return await request(address, {key: value for key, value in message.items() if key != "report"})

        site.locate = locate_unless_silent
        if not self.sends_reports:
            site.link.request = request_without_report


def stalled():
    return DriverError("the left motor has stalled")


def drive(*bodies, **options):
    """They drive side by side."""

    async def together():
        return await asyncio.gather(*(body.drive(**options) for body in bodies))

    return asyncio.run(together())
