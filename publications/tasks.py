from messages_project.core.queue.wakeups import Queue
from messages_project.core.queue.work import Step
from publications.delivery.amending import amend
from publications.delivery.announcing import announce
from publications.delivery.awaiting import follow_directories
from publications.delivery.broadcasts import make_children
from publications.delivery.discovery import discover, discover_large
from publications.delivery.fanout import deliver
from publications.delivery.retraction import expire_due, sweep
from publications.outbox.sending import notify

STEPS: dict[Queue, list[Step]] = {
    Queue.DELIVERY: [amend, discover, deliver, make_children],
    Queue.DISCOVERY: [discover_large],
    Queue.UPKEEP: [expire_due, sweep, announce, follow_directories],
    Queue.OUTBOX: [notify],
}
SELDOM_NEEDED: set[Step] = {amend, make_children}
