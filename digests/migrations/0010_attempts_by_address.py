from django.db import migrations, models
from django.db.models.functions import Lower


class Migration(migrations.Migration):
    dependencies = [
        ("digests", "0009_sensitive_content"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                models.Func(Lower("to"), function="hashtext", output_field=models.IntegerField()),
                condition=~models.Q(provider="") | models.Q(to__contains="@"),
                name="attempt_by_address",
            ),
        ),
    ]
