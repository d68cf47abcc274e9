"""One run: clients at work, faults upon them, calm, and the verdict."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from chaos import aftermath
from chaos.clients import people
from chaos.clients.follow_ups import FollowUps
from chaos.clients.offers import WAYS
from chaos.clients.publishers import Publisher
from chaos.clients.readers import Follower, Reader, Recipients
from chaos.faults import KINDS, LONG_SECONDS, ON_ONE_MACHINE, inflict, schedule
from chaos.stage import Stage, until
from chaos.verdict import Verdict, shortfalls
from chaos.world import READERS, World


def run(stage: Stage, *, seed: int, faults: int) -> Verdict:
    troubles = []
    with closing(World(stage, seed)) as world:
        retractor, amender, recipients = FollowUps(world), FollowUps(world), Recipients(world)
        writers = [retractor.run, amender.run, *(Publisher(world, way, retractor, amender).run for way in WAYS)]
        writers += [partial(people.mute, world), partial(people.pause, world)]
        writers += [people.Mover(world, channel).run for channel in stage.providers]
        readers = [recipients.read_the_queue, recipients.read_the_servers, world.keep_signed_in]
        readers += [Follower(world, world.history.followed).run, *(Reader(world, name).run for name in READERS)]
        with ThreadPoolExecutor(len(writers) + len(readers)) as pool:
            writing, reading = [pool.submit(each) for each in writers], [pool.submit(each) for each in readers]
            try:
                inflict(schedule(seed, faults, KINDS if stage.second else ON_ONE_MACHINE), stage, world.history)
                stage.await_health()
                until(lambda: not shortfalls(world.history, faults), pause=0.5)
                world.enough.set()
                for client in writing:
                    client.result()
                if stage.second:  # TCP may still be sending a request again that a partition dropped.
                    time.sleep(LONG_SECONDS)
                print("Waiting for the work to end, and then checking it", file=sys.stderr)
                if not aftermath.settle(world):
                    troubles.append("The work had not come to an end long after the last fault.")
            finally:
                world.enough.set()
                world.over.set()
        for client in reading:
            client.result()
        aftermath.observe(world)

    audit = stage.messages.run("audit", check=False)
    if audit.returncode:
        broken = [line for line in audit.stdout.splitlines() if line.startswith("BROKEN")]
        troubles += [f"messages audit: {line}" for line in broken or [audit.stderr]]
    return Verdict(world.history, faults, troubles)
