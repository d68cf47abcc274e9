import json
from typing import Any

from django.db import migrations, models
from django.utils import timezone


def fill_in(apps: Any, schema_editor: Any) -> None:
    """Of what was sent, the relay never asks for the subject."""
    entries = apps.get_model("messages_django", "OutboxEntry").objects.using(schema_editor.connection.alias)
    for entry in entries.filter(kind="publish", sent_at=None).iterator():
        event = json.loads(entry.event)
        if "subject" in event:
            entry.subject, entry.resolves = event["subject"], event["data"].get("resolves")
            entry.save(update_fields=["subject", "resolves"])
    entries.filter(state="refused").update(sent_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [
        ("messages_django", "0001_initial"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="outboxentry",
            name="messages_outbox_unsent",
        ),
        migrations.AddField(
            model_name="outboxentry",
            name="resolves",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="outboxentry",
            name="subject",
            field=models.CharField(blank=True, db_default="", default="", max_length=255),
        ),
        migrations.AlterField(
            model_name="outboxentry",
            name="sent_at",
            field=models.DateTimeField(blank=True, null=True, verbose_name="finished at"),
        ),
        migrations.AlterField(
            model_name="outboxentry",
            name="state",
            field=models.CharField(
                choices=[
                    ("waiting", "Waiting"),
                    ("held", "Held for its original"),
                    ("sent", "Sent"),
                    ("refused", "Refused"),
                    ("cancelled", "Cancelled"),
                ],
                default="waiting",
                max_length=10,
            ),
        ),
        migrations.AddIndex(
            model_name="outboxentry",
            index=models.Index(
                condition=models.Q(("state", "waiting"), ("state", "held"), _connector="OR"),
                fields=["id"],
                name="messages_outbox_in_line",
            ),
        ),
        migrations.AddIndex(
            model_name="outboxentry",
            index=models.Index(fields=["original_id"], name="messages_outbox_original"),
        ),
        migrations.AddIndex(
            model_name="outboxentry",
            index=models.Index(fields=["subject", "id"], name="messages_outbox_subject"),
        ),
        migrations.AddIndex(
            model_name="outboxentry",
            index=models.Index(
                condition=models.Q(("resolves__isnull", False)),
                fields=["subject", "id"],
                name="messages_outbox_resolution",
            ),
        ),
        migrations.RunPython(fill_in, migrations.RunPython.noop, hints={"model_name": "outboxentry"}),
    ]
