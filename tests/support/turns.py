from django.test import Client

from audiences.models import Person
from inbox.sign_in import sessions
from messages_project.core.web.callers import PersonCaller

CSRF_TOKEN = "a" * 32


def caller(name, tenant="acme"):
    return PersonCaller(*Person.objects.values_list("pk", "tenant").get(external_id=name, tenant__key=tenant))


def cookies_of(name, tenant="acme"):
    """The headers of a browser in which that person is signed in."""
    session = Client().session
    sessions.begin(session, caller(name, tenant).id)
    session.save()
    return {"cookie": f"messages_session={session.session_key}; messages_csrf={CSRF_TOKEN}", "x-csrftoken": CSRF_TOKEN}
