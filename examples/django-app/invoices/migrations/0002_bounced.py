from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("invoices", "0001_initial")]

    operations = [migrations.AddField("invoice", "bounced", models.BooleanField(default=False))]
