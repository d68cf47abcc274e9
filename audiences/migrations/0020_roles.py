import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0019_issuers_for_operators"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterModelOptions(name="operator", options={"verbose_name": "role"}),
        migrations.AlterField(
            model_name="operator",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="roles", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="operator",
            name="role",
            field=models.CharField(
                choices=[
                    ("administrator", "Administrator: everything"),
                    ("operator", "Operator: changes people, templates and settings that hold no secret"),
                    ("support", "Support: looks people up, lifts suppressions and sends again"),
                    ("viewer", "Viewer: reads what an operator reads"),
                    ("editor", "Editor: changes templates and reads statistics"),
                    ("analyst", "Analyst: reads templates and statistics"),
                ],
                default="operator",
                max_length=20,
            ),
            preserve_default=False,
        ),
        migrations.RunSQL(
            """
            UPDATE audiences_operator SET role = CASE
                WHEN editor AND read_only THEN 'analyst' WHEN editor THEN 'editor' ELSE 'viewer'
            END WHERE editor OR read_only
            """,
            """
            UPDATE audiences_operator
            SET editor = role IN ('editor', 'analyst'), read_only = role IN ('support', 'viewer', 'analyst')
            """,
        ),
        migrations.RemoveField(model_name="operator", name="editor"),
        migrations.RemoveField(model_name="operator", name="read_only"),
    ]
