"""Gives each job its turn at a worker, and stops it when nobody waits for it.

There are two lanes, so that a small request never waits behind a large one. A job with a short body starts in the quick
lane, and shows by running that it belongs in the heavy one.
"""

import asyncio

from scoreline.datasets.backend import Report
from scoreline.server.jobs.machine import usable_cores, usable_memory
from scoreline.server.jobs.pools import Claim, Pool
from scoreline.server.jobs.receiving import QUICK_BODY_BYTES, Abandoned, Incoming, Reception
from scoreline.server.jobs.supervisor import Displaced, RunningJob, Supervisor
from scoreline.server.jobs.tiny import TINY_BYTES, TinyRequests
from scoreline.server.jobs.worker import Order, WrittenReply
from scoreline.server.settings import Settings

QUICK_SECONDS = 0.2
"""How long a job may keep others waiting in the quick lane."""

SLOT_BYTES = 256 << 20
"""A worker in each lane takes half of this before any job, so memory, like the cores, bounds the slots."""


class Admission:
    def __init__(self, settings: Settings) -> None:
        memory = (settings.memory_bytes or usable_memory()) // settings.workers
        slots = settings.compute_slots or max(1, min(usable_cores() // settings.workers, memory // SLOT_BYTES))
        self.quick = Pool("quick_slots", max(2, slots), 8 * settings.queue_length, settings.queue_seconds)
        self.heavy = Pool("heavy_slots", slots, settings.queue_length, settings.queue_seconds)
        self.supervisor = Supervisor(memory, self.quick.capacity + slots, settings.deadline_seconds)
        self.reception = Reception(settings, self.supervisor)
        self.tiny = TinyRequests()

    async def reply(self, request: Incoming, order: Order, report: Report | None) -> WrittenReply:
        if reply := self.tiny.reply(order):
            return reply
        run = RunningJob(order, report, self.supervisor.deadline_seconds)
        lane = self.quick if request.size <= QUICK_BODY_BYTES else self.heavy
        computing = asyncio.create_task(self._in_turn(run, lane))
        # With the body read, the only message left is the one that says that the client has gone.
        leaving = asyncio.ensure_future(request.receive())
        leaving.add_done_callback(lambda _: computing.cancel())
        try:
            reply = await computing
        except asyncio.CancelledError:
            if leaving.done():
                raise Abandoned from None
            raise
        finally:
            leaving.cancel()
        if reply.is_tiny and request.size <= TINY_BYTES:
            self.tiny.learn(order)
        return reply

    async def _in_turn(self, run: RunningJob, lane: Pool) -> WrittenReply:
        slots = 1
        while True:
            with Claim(self.quick) as quick, Claim(self.heavy) as heavy:
                await (quick if lane is self.quick else heavy).grow_to(slots)
                try:
                    return await self._attempt(run, quick, heavy)
                except Displaced as displaced:
                    run.interruption = None
                    lane = self.heavy
                    # With every heavy slot it runs alone, and is not stopped for the same cause again.
                    slots = lane.capacity if displaced.needs_all_memory else slots

    async def _attempt(self, run: RunningJob, quick: Claim, heavy: Claim) -> WrittenReply:
        running = asyncio.wrap_future(self.supervisor.threads.submit(self.supervisor.run, run))
        try:
            while True:
                await asyncio.wait((running,), timeout=QUICK_SECONDS if quick.size else None)
                if running.done():
                    return running.result()
                if heavy.grow_at_once(1):
                    quick.shrink_to(0)
                elif self.quick.queue:
                    run.interruption = run.interruption or Displaced(needs_all_memory=False)
        except asyncio.CancelledError:
            run.interruption = Abandoned()
            # Its slot and its body stay taken until the worker is dead.
            await asyncio.gather(running, return_exceptions=True)
            raise
