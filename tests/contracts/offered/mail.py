"""What an adopter's templates and adapter are given, seen by sending a real mail and a chat message."""

from contextlib import suppress
from operator import attrgetter
from unittest.mock import patch

from django.template import Template
from django.template.loader_tags import BlockNode
from django.test import override_settings

from digests.channels import Outgoing, Result
from digests.channels.mime import as_mail
from messages_project.core.caching import forget_configuration
from tests.contracts.offered import manual
from tests.support.clients import Publisher, ok
from tests.support.environment import scratch_folder
from tests.support.providers import provide
from tests.support.workers import Workers

TEMPLATES = ["subject.txt", "body.txt", "body.html", "entry.txt", "entry.html", "short_title.txt", "short_body.txt"]
BUILT_IN = [f"messages/{name}" for name in (*TEMPLATES, "thread.txt", "thread.html")]
READ_BY_ADAPTERS = ["timeout", "digest.send_token"]
RESULTS = ["sent", "failed", "unknown", "gone", "too_fast", "unreachable", "refused"]
_seen = []


def _kind(value):
    """The nearest standard class, so that a subclass of `str` is still a string."""
    return next(cls.__name__ for cls in type(value).__mro__ if cls.__module__ in ("builtins", "datetime"))


class Adapter:
    def __init__(self, url):
        _seen.append(f"an adapter is made with a URL that begins {url.partition(':')[0]}")

    def send(self, outgoing):
        if isinstance(outgoing, Outgoing):
            _seen.append("an adapter is given a digests.channels:Outgoing")
        for path in READ_BY_ADAPTERS:
            with suppress(AttributeError):
                _seen.append(f"outgoing.{path} is of type {_kind(attrgetter(path)(outgoing))}")
        for name in RESULTS:
            with suppress(AttributeError, TypeError):
                getattr(Result, name)("The provider's words.")
                _seen.append(f"digests.channels:Result.{name} takes the provider's words")
        _seen.append(f"outgoing.may_proceed() is of type {_kind(outgoing.may_proceed())}")
        _seen.append(f"as_mail(outgoing) is of type {_kind(as_mail(outgoing))}")
        return Result.sent("Seen.")

    def close(self):
        pass


def _variables(path, value):
    if isinstance(value, dict):
        for name in filter(manual.shows, value):
            yield from _variables(f"{path}.{name}".lstrip("."), value[name])
    elif isinstance(value, list):
        for member in value:
            yield from _variables(f"{path}.0", member)
    else:
        yield f"{path}, of type {_kind(value)}"


def _note_template(template, context, render=Template._render):
    if template.name in TEMPLATES:
        given = {name: value for name, value in context.flatten().items() if name not in ("True", "False", "None")}
        _seen.extend(f"the template {template.name} is given {each}" for each in _variables("", given))
    elif template.name in BUILT_IN:
        _seen.append(f"the template {template.name} can be extended")
        blocks = template.nodelist.get_nodes_by_type(BlockNode)
        _seen.extend(
            f"the template {template.name} has the block {block.name}" for block in blocks if manual.shows(block.name)
        )
    return render(template, context)


def add_mail(offer):
    folder, link = scratch_folder(), "https://example.org/"
    for name in TEMPLATES:
        (folder / name).write_text(f'{{% extends "messages/{name}" %}}')
    content = {"body": "Text", "url": link, "actions": [{"label": "Open", "url": link}], "attributes": {"total": 1}}
    provide("rooms", kind="file", channel="chat", folder=str(scratch_folder()))
    ok(Publisher("backend").post("/tenants/acme/addresses", {"person": "ada", "provider": "rooms", "address": "ada"}))
    _seen.clear()
    with (
        override_settings(TEMPLATES_DIR=str(folder), MAIL_ADAPTER=f"{__name__}.Adapter", EMAIL_URL=f"own://{folder}"),
        patch.object(Template, "_render", _note_template),
    ):
        forget_configuration()
        Publisher("billing").send(subject="invoice/7", priority="urgent", **content)
        Workers().drain()
    forget_configuration()
    offer["facts"] += _seen
