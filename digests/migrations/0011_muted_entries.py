from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("digests", "0010_attempts_by_address"),
    ]

    operations = [
        migrations.AlterField(
            model_name="entry",
            name="outcome",
            field=models.TextField(
                choices=[
                    ("included", "Included"),
                    ("deduplicated", "Deduplicated"),
                    ("already_read", "Already Read"),
                    ("quarantined", "Quarantined"),
                    ("retracted", "Retracted"),
                    ("expired", "Expired"),
                    ("resolved", "Resolved"),
                    ("off", "Off"),
                    ("muted", "Muted"),
                    ("ineligible", "Ineligible"),
                    ("no_address", "No Address"),
                    ("suppressed", "Suppressed"),
                    ("bounced", "Bounced"),
                    ("spilled", "Spilled"),
                    ("moved", "Moved"),
                    ("carried_over", "Carried Over"),
                ]
            ),
        ),
    ]
