"""Workflows as a user writes them. They run in Temporal's sandbox."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

with workflow.unsafe.imports_passed_through():
    from messages_activity import MessagesActivities
    from messages_client import Accepted, Message

OPTIONS = {
    # Outlasts the test run: the SDK prints a panic if a local activity's timer fires after its worker has gone.
    "start_to_close_timeout": timedelta(hours=1),
    "retry_policy": RetryPolicy(initial_interval=timedelta(milliseconds=10), maximum_attempts=5),
}


@workflow.defn
class Run:
    """Gives each message to the named activity."""

    @workflow.run
    async def run(self, activity: str, messages: list[Message], activity_id: str | None) -> list[Accepted]:
        options = OPTIONS | {"result_type": Accepted, "activity_id": activity_id}
        return [await workflow.execute_activity(activity, message, **options) for message in messages]


@workflow.defn
class PublishThenRetract:
    @workflow.run
    async def run(self, message: Message) -> str:
        receipt = await workflow.execute_local_activity_method(MessagesActivities.publish, message, **OPTIONS)
        identity = [receipt.source, receipt.id]
        retracted = await workflow.execute_activity_method(MessagesActivities.retract, args=identity, **OPTIONS)
        return retracted.delivery.state
