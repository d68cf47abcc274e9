from inbox.items.operations import end_snoozes
from inbox.items.undo import forget_old_edits
from inbox.sign_in.one_time_links import forget_expired_sign_ins
from messages_project.core.queue.wakeups import Queue
from messages_project.core.queue.work import Step

STEPS: dict[Queue, list[Step]] = {Queue.UPKEEP: [end_snoozes, forget_expired_sign_ins, forget_old_edits]}
