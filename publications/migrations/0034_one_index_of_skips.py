from django.contrib.postgres.operations import RemoveIndexConcurrently
from django.db import migrations


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("publications", "0033_lists_in_order")]

    # skips_of_batch begins with the same column.
    operations = [RemoveIndexConcurrently("skipped", "skips_of_delivery")]
