"""A person's session on the pages. Membership is checked every time that it is read."""

from dataclasses import replace

from django.contrib.sessions.backends.base import SessionBase
from django.db import transaction
from django.db.models import F

from audiences.identity.authentication import caller_among
from audiences.locks import lock_people
from audiences.models import Person, Provider
from inbox.models import SignInLink
from messages_project.core.audit_log.recording import record
from messages_project.core.web.callers import PersonCaller

# Stored sessions hold these keys, so they cannot change.
_PERSON, _VERSION = "person", "era"
_SIGNED_OUT = "signed_out"
# Until it is true, each page has a script that looks for an earlier user's push subscription.
_PUSH_CHECKED = "push_checked"


def begin(session: SessionBase, person_id: int) -> None:
    end(session)
    session[_PERSON] = person_id
    session[_VERSION] = Person.objects.values_list("session_version", flat=True).get(pk=person_id)
    session[_PUSH_CHECKED] = not Provider.objects.filter(settings__kind="webpush").exists()


def note_push_checked(session: SessionBase) -> None:
    session[_PUSH_CHECKED] = True


def end(session: SessionBase) -> None:
    """An operator's sign-in to the admin, in the same browser, is left alone."""
    session.pop(_PERSON, None)
    session.pop(_SIGNED_OUT, None)
    session.cycle_key()


def sign_out(session: SessionBase) -> None:
    end(session)
    session[_SIGNED_OUT] = True


def has_signed_out(session: SessionBase) -> bool:
    """By their own choice, and not because the session ran out or was ended for them."""
    return _SIGNED_OUT in session


def is_deactivated(session: SessionBase) -> bool:
    return _PERSON in session and Person.objects.filter(pk=session[_PERSON], active=False).exists()


def last_holder(session: SessionBase) -> Person | None:
    """Only for their language, since the session may have been ended for them."""
    return Person.objects.select_related("tenant").filter(pk=session[_PERSON]).first() if _PERSON in session else None


def person_of(session: SessionBase) -> PersonCaller | None:
    members = Person.objects.filter(pk=session.get(_PERSON, 0), session_version=session.get(_VERSION, 0), active=True)
    found = caller_among(members)
    return replace(found, expires_at=session.get_expiry_date()) if found else None


@transaction.atomic(durable=True)
def end_sessions(person: Person) -> None:
    """Owns its transaction. Ends all of their sessions and sign-in tokens, wherever they are.

    An unused link goes too, since it could be in the history of a shared browser.
    """
    lock_people([person.pk])
    Person.objects.filter(pk=person.pk).update(
        session_version=F("session_version") + 1, token_version=F("token_version") + 1
    )
    SignInLink.objects.filter(person=person).delete()
    record("person.signed_out", person)
