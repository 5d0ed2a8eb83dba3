"""No task of a group outlives it."""

import asyncio

import pytest

from sim_harness.system.task_group import TaskGroup


async def linger(began, ended):
    """Wait for ever, and need several turns of the loop to clean up."""
    try:
        began.set()
        await asyncio.Event().wait()
    finally:
        for _ in range(5):
            await asyncio.sleep(0)
        ended.append("cleaned up")


async def test_it_waits_for_a_task_that_another_has_started():
    tasks, ended = TaskGroup(), []

    async def child():
        await asyncio.sleep(0)
        ended.append("child")

    async def parent():
        tasks.start(child())

    tasks.start(parent())
    await tasks.wait()
    assert ended == ["child"]


async def test_a_failure_is_raised_once_the_others_have_cleaned_up():
    tasks, began, ended = TaskGroup(), asyncio.Event(), []

    async def fail():
        await began.wait()
        raise KeyError("mine")

    tasks.start(linger(began, ended))
    tasks.start(fail())
    with pytest.raises(KeyError, match="mine"):
        await tasks.wait()
    assert ended == ["cleaned up"]


async def test_cancelling_it_lets_the_tasks_clean_up():
    tasks, began, ended = TaskGroup(), asyncio.Event(), []
    tasks.start(linger(began, ended))
    waiting = asyncio.create_task(tasks.wait())
    await began.wait()
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
    assert ended == ["cleaned up"]
