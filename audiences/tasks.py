from celery import signals

from audiences.preferences import follow_tenant_settings
from audiences.scim.pull import remote
from audiences.scim.pull.pulling import pull_due
from messages_project.core.queue.wakeups import Queue
from messages_project.core.queue.work import Step

STEPS: dict[Queue, list[Step]] = {
    Queue.UPKEEP: [Step("follow_tenant_settings", follow_tenant_settings)],
    Queue.DIRECTORIES: [Step("pull_directories", pull_due)],
}


@signals.worker_shutting_down.connect
def stop_pulling(**_: object) -> None:
    remote.stopping.set()
