"""Ending all of a person's sessions and sign-in tokens, wherever they are."""

from django.db import transaction
from django.db.models import F

from audiences.locks import lock_people
from audiences.models import Person
from inbox.models import SignInLink


@transaction.atomic(durable=True)
def end_sessions(person: Person) -> None:
    """Owns its transaction. An unused link goes too, since it could be in the history of a shared browser."""
    lock_people([person.pk])
    Person.objects.filter(pk=person.pk).update(
        session_version=F("session_version") + 1, token_version=F("token_version") + 1
    )
    SignInLink.objects.filter(person=person).delete()
