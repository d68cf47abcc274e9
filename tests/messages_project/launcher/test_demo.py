from messages_project.core.queue.wakeups import Queue
from messages_project.launcher import demo
from messages_project.monitoring.audit import audit
from tests.support.clients import Person, Publisher, ok
from tests.support.workers import Workers


def test_the_demo_has_a_summary_a_sent_digest_and_a_failed_one_and_is_added_once(db, smtp):
    demo.add_sample_data("a password")
    demo.add_sample_data("a password")

    ada, operator = Person("ada", "demo"), Publisher("demo", "demo")
    [summary] = [item for item in ada.items() if item["kind"] == "summary"]
    assert len(summary["entries"]) == 3
    assert (len(ada.items()), ada.counts()["unread"]) == (12, 10)
    [invoice] = [item for item in ada.items() if item["revised_at"]]
    assert invoice["body_text"].startswith("Hello Ada") and invoice["body_text"].endswith("Total  €1,340.00")
    assert [file["name"] for file in invoice["attachments"]] == ["Invoice 2231.pdf"]
    assert [item["resolved"]["title"] for item in ada.items() if item["resolved"]] == ["Approved by Cy"]
    threads = [
        (each["count"], each["actor_count"], each["muted"]) for each in ada.all("/inbox/threads") if each["actors"]
    ]
    assert threads == [(5, 5, False), (1, 1, True)]
    assert len(operator.digests(state="sent", channel="email")) == len(smtp.accepted) == 5
    assert [len(digest["attempts"]) for digest in operator.digests(state="failed")] == [3, 3]

    Workers().drain(Queue.UPKEEP)
    email, inbox = ok(operator.get("/tenants/lighthouse/statistics", by="channel"))["items"]
    assert inbox["sent"] > inbox["read"] > inbox["clicked"] > 100
    assert min(email[name] for name in ("sent", "failed", "clicked", "unsubscribed")) > 0
    assert not any(audit().values())
