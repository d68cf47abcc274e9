from messages_project.core.queue.wakeups import Queue
from messages_project.core.queue.work import Step
from publications.activity.sequencing import ROWS_AT_A_TIME, sequence
from publications.delivery.amending import amend
from publications.delivery.announcing import announce
from publications.delivery.awaiting import follow_directories
from publications.delivery.broadcasts import make_children
from publications.delivery.discovery import discover, discover_large
from publications.delivery.fanout import deliver
from publications.delivery.retraction import expire_due, sweep
from publications.outbox.cursors import send_activity
from publications.outbox.sending import notify

STEPS: dict[Queue, list[Step]] = {
    Queue.DELIVERY: [
        Step("apply_amendments", amend, rests_below=1),
        Step("discover_audiences", discover),
        Step("fan_out", deliver),
        Step("expand_broadcasts", make_children, rests_below=1),
    ],
    Queue.DISCOVERY: [Step("discover_large_audiences", discover_large)],
    Queue.UPKEEP: [
        Step("expire_publications", expire_due),
        Step("sweep_withdrawn_items", sweep),
        Step("announce_amendments", announce),
        Step("resume_incomplete_deliveries", follow_directories),
        Step("sequence_activity", sequence, rests_below=ROWS_AT_A_TIME),
    ],
    Queue.OUTBOX: [Step("send_activity", send_activity, rests_below=1), Step("notify_subscribers", notify)],
}
