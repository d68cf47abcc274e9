import time
from datetime import datetime
from functools import partial

from audiences.routing.channels import CHANNELS
from digests.buffering.closing import close_due
from digests.composing.rendering import render_due
from digests.providers.registry import provider_channels
from digests.sending.loop import send_due
from digests.sending.provider_threads import provider_threads
from digests.transitions import sending_queue
from messages_project.core.queue.wakeups import Queue
from messages_project.core.queue.work import Step

# While another channel has work, one that had none is not asked again for this long.
REST_SECONDS = 0.1
_rests_until: dict[str, float] = {}
_served_at: dict[str, float] = {}


def send_on_each_channel(queue: Queue, *, now: datetime) -> int:
    """A channel for which nobody has a provider costs nothing."""
    provided = provider_channels()
    provider_threads.providers = len(provided)
    served = [name for name, channel in CHANNELS.items() if sending_queue(channel) == queue]
    names = [name for name in served if CHANNELS[name].adapter or name in provided.values()]
    resting = [name for name in names if _rests_until.get(name, 0) > time.monotonic()]
    # It ends at the first call, since `now` is out of date after it. That channel then goes to the back of the line.
    for name in sorted(names, key=lambda name: (name in resting, _served_at.get(name, 0))):
        if send_due(name, now=now):
            _served_at[name], _rests_until[name] = time.monotonic(), 0
            return 1
        _rests_until[name] = time.monotonic() + REST_SECONDS
    return 0


STEPS: dict[Queue, list[Step]] = {
    Queue.DIGESTS: [
        Step("close_buffers", close_due),
        Step("render_digests", render_due),
        Step("send_summaries", partial(send_on_each_channel, Queue.DIGESTS)),
    ],
    Queue.MAIL: [Step("send_digests", partial(send_on_each_channel, Queue.MAIL))],
}
