"""Reads an event's lazy strings. The language that is active is the sender's, and says nothing about the readers."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from django.conf import settings
from django.utils import translation
from django.utils.functional import Promise

from messages_django.values import has_members, members, plain


def speaking(tag: object) -> AbstractContextManager[None]:
    """The contract's check reports a tag that is not text."""
    return translation.override(tag if isinstance(tag, str) and tag else settings.LANGUAGE_CODE)


def plain_translations(translations: Any) -> Any:
    if not isinstance(translations, Mapping):
        return plain(translations)
    texts = {}
    for tag, text in members(translations).items():
        with speaking(tag):
            texts[tag] = plain(text)
    return texts


def has_lazy_words(data: Mapping[str, Any]) -> bool:
    actions = data["actions"] if isinstance(data.get("actions"), list | tuple) else ()
    labels = [members(each).get("label") for each in actions if has_members(each)]
    return any(isinstance(words, Promise) for words in (data.get("title"), data.get("body"), *labels))


def in_default_language(data: dict[str, Any]) -> dict[str, Any]:
    """Names the language of checked data. An event may have only one text in that language."""
    tag, translations = settings.LANGUAGE_CODE, data.get("translations", {})
    twin = next((each for each in translations if translation.to_language(each) == translation.to_language(tag)), None)
    if twin is None:
        return data | {"language": tag}
    if translations[twin].items() <= data.items():
        return data | {
            "language": tag,
            "translations": {key: text for key, text in translations.items() if key != twin},
        }
    return data
