from messages_project.core.queue.wakeups import Queue
from messages_project.core.queue.work import Step
from messages_project.monitoring.recounting import count_earlier_deliveries

STEPS: dict[Queue, list[Step]] = {
    Queue.UPKEEP: [Step("count_earlier_deliveries", count_earlier_deliveries, rests_below=1)]
}
