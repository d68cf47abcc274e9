"""Templates, and the events that use them."""

from django.utils import timezone

from audiences.queries import tenant_named
from publications.content.templates.definitions import Definition
from publications.content.templates.versions import save_version
from tests.support.clients import event

TYPE = "invoice.issued"


def save(title, *, tenant=None, type=TYPE, sample=None, de=None, by="eve", based_on=None, **fields):
    """`fields` are the English text's, and `de` is the German one or its title."""
    german = {"de": {"title": de} if isinstance(de, str) else de} if de else {}
    languages = {"en": {"title": title, **fields}} | german
    definition = Definition(sample={"number": 1} | (sample or {}), languages=languages)
    return save_version(tenant and tenant_named(tenant), type, definition, by=by, now=timezone.now(), based_on=based_on)


def untitled(number=7, *, attributes=None, **options):
    made = event(**{"type": TYPE} | options, attributes={"number": number} | (attributes or {}))
    del made["data"]["title"]
    return made
