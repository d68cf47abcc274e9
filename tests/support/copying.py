"""Rows that are made once through the product's code, and put back in one trip to the database."""

from django.apps import apps
from psycopg import sql

_NEXT_IDS = "SELECT setval({sequence}, nextval({sequence}) + {span});"
_PUT_BACK = "INSERT INTO {table} ({columns}) SELECT {values} FROM json_populate_recordset(NULL::{table}, {rows});"


def copy_rows(superuser, tables):
    """Returns SQL that fills these tables as they are now.

    Each run of it gives the rows new ids, since a process remembers things by id, such as whose turn it is.
    """
    shifts, reserving, inserting = {}, [], []
    models = [each for each in apps.get_models() if each._meta.db_table in tables and each.objects.exists()]
    for model in models:
        if model._meta.auto_field:
            ids, sequence = model.objects.values_list("pk", flat=True), f"'{model._meta.db_table}_id_seq'"
            reserving.append(_NEXT_IDS.format(sequence=sequence, span=max(ids) - min(ids)))
            shifts[model._meta.pk] = f" - {max(ids)} + currval({sequence})"
    for model in models:
        table, fields = model._meta.db_table, [field for field in model._meta.concrete_fields if not field.generated]
        [(rows,)] = superuser.execute(f"SELECT json_agg(row)::text FROM {table} row")
        values = (f'"{field.column}"{shifts.get(getattr(field, "target_field", field), "")}' for field in fields)
        columns = ", ".join(f'"{field.column}"' for field in fields)
        inserting.append(_PUT_BACK.format(table=table, columns=columns, values=", ".join(values), rows=sql.quote(rows)))
    return "".join(reserving + inserting)
