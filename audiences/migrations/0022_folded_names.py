from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audiences", "0021_encrypted_columns"),
    ]

    operations = [
        migrations.AddField(model_name="person", name="search_text", field=models.TextField(editable=False, null=True)),
    ]
