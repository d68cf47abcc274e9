"""How Celery's beat stops. A signal can come in the middle of a frame to or from the broker."""

import signal
import sys

from celery import beat, signals


class Scheduler(beat.Scheduler):
    """It keeps no file."""

    def close(self) -> None:
        # After half a frame the broker would never answer a goodbye.
        self.connection.collect()
        super().close()


@signals.beat_init.connect
def exit_on_signals(sender: beat.Service, **_: object) -> None:
    """Celery's own handler writes to the broker, and so can wait for a lock that the interrupted code holds."""

    def stop(*_: object) -> None:
        # In a destructor, Python prints an exit's traceback and carries on.
        sender.stop()
        sys.unraisablehook = lambda _: None
        sys.exit()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
