"""Finds a message's layouts: an adopter's, from the most particular to the most general, and then ours."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.template import Context, Engine, Origin, Template, TemplateDoesNotExist, TemplateSyntaxError
from django.template.loader_tags import BlockNode, ExtendsNode, IncludeNode
from django.template.loaders import cached
from django.utils import timezone
from django.utils.translation import trans_real

from audiences.languages.tags import by_closeness, tags_among
from audiences.languages.wanted import wanted_languages
from digests.composing.quick import ZONE, Quickener, Writer
from messages_project.core.caching import briefly_cached
from messages_project.core.zones import zone

logger = logging.getLogger(__name__)

_BUILT_IN = Path(__file__).parents[1] / "templates" / "mail"
_NAMES = {
    *("subject.txt", "body.txt", "body.html", "entry.txt", "entry.html", "single.txt", "single.html"),
    *("short_title.txt", "short_body.txt"),
}
_LONGEST_FOLDER_NAME = 255
_IN_A_LANGUAGE = re.compile(r"(?P<folder>(?:.*/)?)languages/(?P<tag>[^/]+)/[^/]+")


@briefly_cached
def _by_language(folder: str, languages: tuple[str, ...]) -> list[str]:
    """Its folders for these languages, closest first, and then itself."""
    paths = sorted(Path(settings.TEMPLATES_DIR, folder).glob("languages/*")) if languages else []
    names = {tag: path.name for path in paths for tag in tags_among([path.name])}
    return [*(f"{folder}languages/{names[tag]}/" for tag in by_closeness(languages, names)), folder]


class TenantLoader(cached.Loader):
    """Gives a layout that extends a built-in one a nearer parent, if that has blocks to fill.

    A language's layout gets the plain one of its folder, and a category's gets the tenant's.
    """

    def __init__(self, engine: Engine, tenant_key: str, languages: tuple[str, ...]) -> None:
        super().__init__(engine, ["django.template.loaders.filesystem.Loader"])
        self.own, self.languages = f"tenants/{tenant_key}/", languages

    def _folders_of_parents(self, child: str) -> Iterator[str]:
        if in_language := _IN_A_LANGUAGE.fullmatch(child):
            yield in_language["folder"]
        if child.removeprefix(self.own).startswith("categories/"):
            yield from (*_by_language(self.own, self.languages), *_by_language("", self.languages))

    def get_template(self, template_name: str, skip: list[Origin] | None = None) -> Template:
        # `skip` holds the layouts that have extended one another so far.
        child = str(skip[-1].template_name) if skip else ""
        if template_name.startswith("messages/") and (folders := list(self._folders_of_parents(child))):
            name = template_name.removeprefix("messages/")
            parent = self.engine.select_template([*(f"{folder}{name}" for folder in folders), template_name])
            if parent.nodelist.get_nodes_by_type(BlockNode):
                return parent
        return super().get_template(template_name, skip)


def _new_engine(tenant_key: str, languages: tuple[str, ...] = ()) -> Engine:
    loaders: Any = [(f"{__name__}.TenantLoader", tenant_key, languages)]
    return Engine(
        dirs=[*filter(None, [settings.TEMPLATES_DIR]), str(_BUILT_IN)],
        loaders=loaders,
        libraries={name: f"django.templatetags.{name}" for name in ("i18n", "l10n", "tz")}
        | {"conventions": "audiences.templatetags.conventions"},
    )


# Made anew every second or two, so that a mended layout needs no restart.
_engine = briefly_cached(_new_engine)


@cache
def _built_in(name: str) -> Template:
    """For an installation with no layouts of its own. Ours never change, so they are compiled once."""
    return _new_engine("").get_template(f"messages/{name}")


@briefly_cached
def _template(name: str, tenant_key: str, category: str | None, languages: tuple[str, ...]) -> Template:
    folders = [f"tenants/{tenant_key}/", ""]
    if category and len(folder := quote(category, safe="")) <= _LONGEST_FOLDER_NAME:
        folders = [f"tenants/{tenant_key}/categories/{folder}/", f"categories/{folder}/", *folders]
    folders = [each for folder in folders for each in _by_language(folder, languages)]
    return _engine(tenant_key, languages).select_template([f"{folder}{name}" for folder in [*folders, "messages/"]])


def _compile(name: str, seen: set[str]) -> None:
    """Also compiles what it extends or includes by a fixed name."""
    seen.add(name)
    nodes: Any = _engine("").get_template(name).nodelist
    named = [node.parent_name for node in nodes.get_nodes_by_type(ExtendsNode)]
    named += [node.template for node in nodes.get_nodes_by_type(IncludeNode)]
    for other in {each.var for each in named if isinstance(each.var, str) and not each.filters} - seen:
        _compile(other, seen)


def layout_faults() -> Iterator[str]:
    """A line for each of the adopter's layouts that does not compile."""
    if not settings.TEMPLATES_DIR:
        return
    folder = Path(settings.TEMPLATES_DIR)
    for path in sorted(path for path in folder.rglob("*") if path.name in _NAMES and path.is_file()):
        name = path.relative_to(folder).as_posix()
        if (in_language := _IN_A_LANGUAGE.fullmatch(name)) and not any(tags_among([in_language["tag"]])):
            yield f"{path}: its folder is not named by a language tag, such as de or pt-BR."
        try:
            _compile(name, set())
        except TemplateDoesNotExist as error:
            yield f"{path}: it uses the layout {error}, which does not exist."
        except UnicodeDecodeError:
            yield f"{path}: it, or a layout that it uses, is not UTF-8. Save it again as UTF-8."
        except (TemplateSyntaxError, OSError) as error:
            yield f"{path}: {error}"


@lru_cache(maxsize=512)
def _is_ours(template: Template) -> bool:
    return Path(template.origin.name).is_relative_to(_BUILT_IN)


@lru_cache(maxsize=512)
def _quick(template: Template, catalogue: object) -> Writer | None:
    """For the `catalogue` that is active. None if the layout is an adopter's, or includes one."""

    def ours(name: str) -> Template:
        if not _is_ours(found := template.engine.get_template(name)):
            raise NotImplementedError(name)
        return found

    with suppress(Exception):
        name = str(template.name)
        return Quickener(template, ours, catalogue, autoescape=name.endswith(".html")).writer(ours(name).nodelist)
    return None


class Layouts:
    """A tenant's, for a reader in this zone and of the language that is spoken now."""

    def __init__(self, tenant_key: str, zone_name: str) -> None:
        self.tenant_key, self.zone = tenant_key, zone(zone_name)
        self.languages, self.catalogue = wanted_languages.get(), trans_real.catalog()
        self.are_adapted = bool(settings.TEMPLATES_DIR)
        # All in it get the same text from the same values.
        self.audience = (tenant_key, zone_name, self.languages, self.catalogue)

    def is_adapted(self, name: str, category: str | None) -> bool:
        return self.are_adapted and not _is_ours(_template(name, self.tenant_key, category, self.languages))

    def shows_singly(self, part: str, category: str) -> bool:
        """Whether a mail of one event uses `single`. An adopter's own entry serves that too, unless they have both."""
        if not self.are_adapted or self.is_adapted(f"single.{part}", category):
            return True
        thread = _engine(self.tenant_key, self.languages).get_template(f"messages/thread.{part}")
        return _is_ours(thread) and not self.is_adapted(f"entry.{part}", category)

    def render(self, name: str, values: dict[str, Any], category: str | None) -> str:
        template = _template(name, self.tenant_key, category, self.languages) if self.are_adapted else _built_in(name)
        return self._run(template, values)

    def render_ours(self, name: str, values: dict[str, Any]) -> str:
        return self._run(_built_in(name), values)

    def _run(self, template: Template, values: dict[str, Any]) -> str:
        name = str(template.name)
        if write := _quick(template, self.catalogue):
            try:
                return write({**values, ZONE: self.zone})
            except Exception:
                logger.debug("Django renders %s, since the quick way raised.", name)
        with timezone.override(self.zone):
            # A copy, since a layout's tags can assign to it.
            return str(template.render(Context(values.copy(), autoescape=name.endswith(".html"))))
