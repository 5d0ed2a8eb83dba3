"""A lab's floor in network namespaces: the commands of docs/deploying.md, and checks that know only the maze."""

import json
from pathlib import Path

from deploy.fleet.site.inventory import InventoryFile
from sim_harness.mazes.layout import place_nodes
from sim_harness.mazes.load import load_maze
from sim_harness.runs.folder import RunFolder
from tests.fleet.namespaces import await_line

MAZE = "kruskal:8x7"
ROBOTS = ("r1", "r2", "r3", "r4")


class Floor:
    def __init__(self, lan, *init):
        self.lan, self.robots, self.boards, self.host = lan, {}, {}, None
        for name in ("laptop", *ROBOTS):
            lan.add(name)
        if init:
            self.fleet("init", "site", *init)
        self.inventory = InventoryFile(Path("site")).read()
        self.maze = load_maze("site/maze.txt")

    def fleet(self, *arguments, status=0):
        outcome = self.lan.run("laptop", "waycairn", "fleet", *arguments)
        assert outcome.status == status, outcome
        return outcome

    def start_hosting(self, on_boards=()):
        if self.host:
            self.host.terminate()
            assert self.host.wait() == 0
        without = ("--without", ",".join(on_boards)) if on_boards else ()
        self.host = self.lan.start("laptop", "waycairn", "fleet", "host", "site", *without)
        self.boards = {name: self.boot(name, name) for name in on_boards}
        for daemon in (self.host, *self.boards.values()):
            await_line(daemon, "announced")

    def boot(self, host, bundle):
        self.lan.add(host)
        return self.lan.start(
            host, "waycairn-node", "--bundle", f"site/bundles/{bundle}", "--store", f"{host}.sqlite"
        )

    def pull_plug(self, name):
        self.lan.unplug(name)
        self.boards[name].kill()

    def put_down(self, names=ROBOTS, *options, step_s=0.0):
        for name in names:
            body = ("waycairn", "body", "site", "--step-time", step_s, "--")
            robot = ("waycairn-robot", "--bundle", f"site/bundles/{name}", "--serial", "{port}", *options)
            self.robots[name] = self.lan.start(name, *body, *robot, merged=True)
        for name in names if "--wait" in options else ():
            await_line(self.robots[name], "waiting at")

    def start_trial(self, names):
        self.fleet("start", "site")
        for name in names:
            await_line(self.robots[name], "setting off")

    def await_arrivals(self, names=None):
        for name in names or self.robots:
            assert "the body is at the goal" in await_line(self.robots[name], "the body is"), name

    def await_waiting(self):
        for robot in self.robots.values():
            await_line(robot, "waiting at")

    def collected(self):
        """Its summary, once every robot's visits have been walked through the maze and the figures made again."""
        summary = self.fleet("collect", "site", "journals", "--json").json
        assert (summary["outcome"], summary["problems"], summary["arrived"]) == (
            "arrived",
            [],
            len(self.robots),
        )
        layout, eui64_at = place_nodes(self.maze), {each.place: each.eui64 for each in self.inventory.node}
        visits = [each for each in RunFolder(Path(summary["folder"])).events() if each["event"] == "visit"]
        driven = []
        for robot in {visit["robot"] for visit in visits}:
            node, steps = layout.starts[0], 0
            for visit in (each for each in visits if each["robot"] == robot):
                assert (visit["node"], visit["step"]) == (eui64_at[self.maze.place(layout.cell[node])], steps)
                if visit["left"] is not None:
                    taken = layout.exit_labelled(node, visit["left"])
                    node, steps = layout.target[taken], steps + layout.length[taken]
            assert node in layout.goals
            driven.append(steps)
        assert (summary["last_arrival"], summary["shortest"]) == (max(driven), self.maze.shortest)
        return summary | {"log": visits}


def journal_lines(robot):
    paths = sorted(Path("journals").glob(f"robot-{robot}-*"), key=lambda path: path.stat().st_mtime)
    return [json.loads(line) for line in paths[-1].read_text().splitlines()[1:]] if paths else []
