"""How large a maze one laptop hosts, in network namespaces, with mDNS and CURVE."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from statistics import median

import psutil

from tests.bench.figure import Figure
from tests.fleet import watching as watch
from tests.fleet.floor import ROBOTS, Floor
from tests.fleet.namespaces import Lan, await_line

# It makes every sync take as long as on a Mac. With ONE_AT_A_TIME, the disk also takes them one after another.
SLOW_SYNC = """
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
static pthread_mutex_t disk = PTHREAD_MUTEX_INITIALIZER;
int fsync(int file) {
    int queues = access("ONE_AT_A_TIME", F_OK) == 0;
    if (queues) pthread_mutex_lock(&disk);
    usleep(18000);
    if (queues) pthread_mutex_unlock(&disk);
    return syscall(SYS_fsync, file);
}
int fdatasync(int file) { return fsync(file); }
"""
# It prints when the last node first tells a reader that the trial is stopped.
AWAIT_STOP = """
import asyncio, sys, time
from pathlib import Path
from deploy.fleet.control.operator import operate
async def main():
    async with operate(Path("site"), 30) as operator:
        await operator.survey()
        print("watching", flush=True)
        async def await_stop(node, route):
            while not (await operator.link.request(route, {"op": "read", "node": node, "trial": None}))["stopped"]:
                await asyncio.sleep(0.1)
        await asyncio.gather(*(await_stop(node, found[0].route) for node, found in operator.boards.items()))
        print(time.monotonic(), flush=True)
asyncio.run(main())
"""


@contextmanager
def site_of(*init):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), closing(Lan()) as lan:
        yield Floor(lan, *init)


def timed(action, *arguments):
    began = time.monotonic()
    action(*arguments)
    return time.monotonic() - began


def cores_used(*processes, seconds=20):
    meters = [psutil.Process(process.pid) for process in processes]
    for meter in meters:
        meter.cpu_percent()
    time.sleep(seconds)
    return [meter.cpu_percent() / 100 for meter in meters]


def watched_host():
    with site_of("--maze", "kruskal:37x37", "--robots", 4, "--nodes", 400) as floor:
        assert len(floor.inventory.node) == 400
        floor.start_hosting()
        yield Figure("400 hosted nodes, idle: cores", cores_used(floor.host, seconds=10)[0], at_most=0.02)
        watcher = floor.lan.start("laptop", "waycairn", *watch.WATCH, merged=True)
        watch.address_of(watcher)
        floor.fleet("start", "site")
        host, own = cores_used(floor.host, watcher)
        yield Figure("with a watcher: the host's cores", host)
        yield Figure("the host's and the watcher's cores", host + own, at_most=0.4)
        for command in ("check", "stop", "start"):
            began = time.monotonic()
            outcome = floor.fleet(command, "site")
            yield Figure(f"`fleet {command}`: seconds", time.monotonic() - began)
            yield Figure("it reached all 400", " 400 boards" in outcome.out, at_least=1)


def large_trial():
    with site_of("--maze", "kruskal:60x60", "--robots", 10, "--nodes", 1000) as floor:
        assert len(floor.inventory.node) == 1000
        yield Figure("1,000 hosted nodes, until announced: seconds", timed(floor.start_hosting))
        names = [f"r{number}" for number in range(1, 11)]
        for name in names[len(ROBOTS) :]:
            floor.lan.add(name)
        watcher = floor.lan.start("laptop", "waycairn", *watch.WATCH, merged=True)
        floor.put_down(names, "--wait")
        yield Figure("`fleet check`: seconds", timed(floor.fleet, "check", "site"))
        yield Figure("`fleet start`: seconds", timed(floor.fleet, "start", "site"))
        yield Figure("until 10 robots are at the goal: seconds", timed(floor.await_arrivals))
        yield Figure("`fleet stop`: seconds", timed(floor.fleet, "stop", "site"))
        seen, collected = watch.result_of(watcher), floor.collected()
        yield Figure("robots that arrived", collected["arrived"], at_least=10)
        yield Figure("their visits", collected["visits"])
        is_alike = not seen["problems"] and watch.told_by(seen) == watch.told_by(collected)
        yield Figure("`watch` agrees with `collect`", is_alike, at_least=1)


def stop_on_the_way():
    for maze, nodes, limit_s in (("kruskal:8x7", 15, 1), ("kruskal:37x37", 400, 2)):
        with site_of("--maze", maze, "--robots", 4, "--nodes", nodes) as floor:
            floor.start_hosting()
            floor.put_down(ROBOTS, "--wait", step_s=60)
            seconds = [until_bodies_stand_s(floor) for _ in range(7)]
        name = f"{nodes} nodes: from typing `stop` to 4 bodies that stand between nodes, seconds"
        yield Figure(name, median(seconds), at_most=limit_s)
        yield Figure("the slowest of 7", max(seconds))


def until_bodies_stand_s(floor):
    floor.start_trial(ROBOTS)
    time.sleep(1 + random.random())
    began = time.monotonic()
    stopping = floor.lan.start("laptop", "waycairn", "fleet", "stop", "site")
    for robot in floor.robots.values():
        await_line(robot, "the body is not at the goal")
    seconds = time.monotonic() - began
    stopping.wait()
    floor.await_waiting()
    return seconds


def slow_disk():
    with site_of("--maze", "kruskal:8x7", "--nodes", 100) as floor:
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", "slow.so", "-xc", "-"], input=SLOW_SYNC.encode(), check=True
        )
        slowed = ("env", f"LD_PRELOAD={Path('slow.so').absolute()}")
        await_line(floor.lan.start("laptop", *slowed, "waycairn", "fleet", "host", "site"), "announced")

        def halt_s():
            floor.fleet("start", "site", "--deadline", 60)
            reader = floor.lan.start("r1", sys.executable, "-c", AWAIT_STOP)
            await_line(reader, "watching")
            began = time.monotonic()
            floor.fleet("stop", "site", "--deadline", 60)
            return float(reader.stdout.readline()) - began

        seconds = [halt_s() for _ in range(5)]
        yield Figure(
            "18 ms a sync: from typing `stop` to 100 halted nodes, seconds", median(seconds), at_most=1
        )
        yield Figure("the slowest of 5", max(seconds))
        Path("ONE_AT_A_TIME").touch()
        yield Figure("the same on a disk that takes one sync at a time", halt_s())


BENCHMARKS = []
if os.geteuid() == 0:
    BENCHMARKS = [watched_host, large_trial, stop_on_the_way]
    if shutil.which("cc"):
        BENCHMARKS.append(slow_disk)
