"""Whose language is in force. Every page, route and render that is for a person runs inside `speaking`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.conf import settings
from django.utils import translation

from audiences.languages.catalogues import catalogue_for
from audiences.languages.tags import language_tag
from audiences.languages.wanted import reader_name, wanted_languages


def installation_language() -> str:
    return language_tag(settings.INSTALLATION_LANGUAGE)


def spoken_language() -> str:
    """The tag of the language that our own words are in now."""
    return language_tag(translation.get_language())


def wanted_by(own: str, tenants: str, browsers: Sequence[str] = ()) -> tuple[str, ...]:
    return (own,) if own else tuple(browsers) or (tenants or installation_language(),)


def own_language(chosen: str | None, in_directory: str) -> str:
    """Empty if they have none."""
    return chosen or in_directory


@contextmanager
def speaking(own: str, tenants: str, browsers: Sequence[str] = (), *, name: str = "") -> Iterator[None]:
    """Content follows the first of `own`, `browsers` and `tenants` that is given, or else the installation's language.

    Our own words follow the first that has a catalogue. `name` is the reader's.
    """
    token, named = wanted_languages.set(wanted_by(own, tenants, browsers)), reader_name.set(name)
    try:
        with translation.override(catalogue_for([tag for tag in (own, *browsers, tenants) if tag])):
            yield
    finally:
        wanted_languages.reset(token)
        reader_name.reset(named)
