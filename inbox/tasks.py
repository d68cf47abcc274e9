from inbox.items.operations import end_snoozes
from inbox.items.undo import forget_old_edits
from inbox.sign_in.one_time_links import forget_expired_sign_ins
from messages_project.core.queue.wakeups import Queue
from messages_project.core.queue.work import Step

STEPS: dict[Queue, list[Step]] = {
    Queue.UPKEEP: [
        Step("end_snoozes", end_snoozes),
        Step("forget_expired_sign_ins", forget_expired_sign_ins),
        Step("forget_old_edits", forget_old_edits),
    ]
}
