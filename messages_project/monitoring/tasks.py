from messages_project.core.queue.wakeups import Queue
from messages_project.core.queue.work import Step
from messages_project.monitoring.tallies import tally_settled

STEPS: dict[Queue, list[Step]] = {Queue.UPKEEP: [Step("count_finished_work", tally_settled)]}
