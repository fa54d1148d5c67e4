"""Lets requests that arrive together share one trip to the database, which costs about the same for one as for many."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from typing import Generic, TypeVar

from starlette.concurrency import run_in_threadpool

Answer = TypeVar("Answer")

_WAIT_SECONDS = 0.002


class Gathering(Generic[Answer]):
    """`answer` runs in a thread, and may leave questions out. What it raises is raised for all that asked."""

    def __init__(self, answer: Callable[[Collection[str]], Mapping[str, Answer]]) -> None:
        self._answer = answer
        self._open: dict[asyncio.AbstractEventLoop, tuple[set[str], asyncio.Task[Mapping[str, Answer]]]] = {}

    async def ask(self, question: str) -> Answer | None:
        if (loop := asyncio.get_running_loop()) not in self._open:
            self._open[loop] = set(), loop.create_task(self._answers(loop))
        questions, answers = self._open[loop]
        questions.add(question)
        return (await asyncio.shield(answers)).get(question)

    async def _answers(self, loop: asyncio.AbstractEventLoop) -> Mapping[str, Answer]:
        await asyncio.sleep(_WAIT_SECONDS)
        questions, _ = self._open.pop(loop)
        return await run_in_threadpool(self._answer, questions)
