"""Which of an app's values name people. A key is a person's id only in a model of people."""

from typing import Any

from django.db.models import Model, QuerySet
from django.db.models.expressions import Col

from messages_django.configuration import models_of_people
from messages_django.values import key_of, plain


def plain_people(value: Any) -> Any:
    """One person or many, as ids. Raises for the key of anything else, which could be a stranger's id."""
    if any(getattr(each, "is_anonymous", None) is True for each in (value if isinstance(value, list) else [value])):
        raise TypeError("An anonymous user has no id. Give a user who is signed in.")
    if isinstance(value, QuerySet):
        if value.query.default_cols:
            _model_of_people(value.model)
        for column in value.query.select:  # Those of `values_list`.
            if isinstance(column, Col):
                _check_column(column.target)
    return plain(value, key=_id_of)


def _id_of(instance: Model) -> str:
    """A subclass may have a key of its own, beside the one that it inherits."""
    return key_of(instance, _model_of_people(instance._meta.model)._meta.pk.attname)


def _model_of_people(model: type[Model]) -> type[Model]:
    people = models_of_people()
    if found := next((parent for parent in model.__mro__ if parent in people), None):
        return found
    raise _not_people(model)


def _not_people(model: type[Model]) -> TypeError:
    return TypeError(
        f"{model._meta.label} is not a model of people, so its key could reach a stranger. "
        'Give users or their ids, or list the model in MESSAGES["PEOPLE"].'
    )


def _check_column(field: Any) -> None:
    """A column that is no model's key holds ids of the app's own choosing."""
    people = models_of_people()
    while field.is_relation and not (field.primary_key and field.model in people):
        field = field.target_field
    if field.primary_key and field.model not in people:
        raise _not_people(field.model)
