"""What content depends on in the current reader. `speaking` sets it, together with our own words."""

from contextvars import ContextVar

# Best first. With none, as in the console, content is the main text and a category has its plain label.
wanted_languages: ContextVar[tuple[str, ...]] = ContextVar("wanted_languages", default=())
# For a template's `person.name`. None if nobody is reading, as in the console.
reader_name: ContextVar[str | None] = ContextVar("reader_name", default=None)
