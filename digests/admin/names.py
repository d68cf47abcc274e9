"""What the console calls a row of `Digest`. Only one that gathers events is called a digest."""

from typing import Any

from django.db.models import Prefetch, prefetch_related_objects
from django.utils.text import capfirst

from audiences.routing.channels import PAUSED, SMS, Channel
from digests.models import Digest, Entry, Render
from messages_project.core.admin.display import person_name, quoted
from publications.admin.titles import TITLE_COLUMNS


def with_subjects(path: str = "") -> list[Any]:
    """What a list prefetches, so that naming its messages costs no more. `path` leads to them, as `digest__`."""
    entries = Entry.objects.filter(digest__mode="instant").select_related("publication")
    renders = Render.objects.filter(digest__mode="instant").order_by("-pk")
    titles = [f"publication__{column}" for column in TITLE_COLUMNS]
    return [
        f"{path}tenant",
        Prefetch(f"{path}entries", entries.only("digest", *titles), to_attr="instant_entries"),
        Prefetch(f"{path}renders", renders.only("digest", "subject", "sensitive"), to_attr="instant_renders"),
    ]


def noun_of(channel: Channel) -> str:
    return "text" if channel is SMS else channel.noun


def kind_of(digest: Digest) -> str:
    noun = noun_of(digest.channel_record)
    if digest.mode == "instant":
        return noun
    where = f"by {noun.removesuffix(' message')}" if digest.channel_record.composer else "in the inbox"
    return f"{'catch-up' if digest.mode == PAUSED else digest.mode} digest {where}"


def _subject_of(digest: Any) -> str:
    """Of an instant message. Its category stands in for words that are sensitive or have been removed."""
    if digest.mode != "instant":
        return ""
    if not hasattr(digest, "instant_renders"):
        prefetch_related_objects([digest], *with_subjects())
    if not digest.instant_entries:
        return ""
    publication, render = digest.instant_entries[0].publication, next(iter(digest.instant_renders), None)
    category = digest.tenant.categories.get(publication.type, {}).get("label") or publication.type
    if publication.is_sensitive or (render and render.sensitive):
        return str(category)
    return str((render and render.subject) or publication.title_for_operators or category)


def message_name(digest: Digest) -> str:
    """Such as `Mail: Invoice 1042 was paid`, or `Daily digest by mail`."""
    return ": ".join(filter(None, (capfirst(kind_of(digest)), _subject_of(digest))))


def in_a_sentence(digest: Digest) -> str:
    subject = f" {quoted(subject)}" if (subject := _subject_of(digest)) else ""
    return f"the {kind_of(digest)}{subject} for {person_name(digest.person)}"
