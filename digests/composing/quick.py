"""Runs a built-in layout several times as fast as Django does, by turning its parsed nodes into closures.

It knows only the tags that our own layouts use, and only plain values. It raises on anything else, and Django then
renders the layout. It keeps our own phrases and written times, and no content.
"""

import html
import operator
from collections.abc import Callable, Iterable
from datetime import datetime, tzinfo
from functools import lru_cache, reduce
from typing import Any

from django.template import Context, Template, base, defaulttags, loader_tags
from django.templatetags import i18n
from django.utils.safestring import SafeString

Values = dict[str, Any]
Reader = Callable[[Values], Any]
Writer = Callable[[Values], str]

# The reader's zone is among the values, under a name that no layout can read.
ZONE = "_zone"

_COMPARISONS = {"==": operator.eq, "!=": operator.ne, ">": operator.gt}
# By the exact type of a value.
_AS_HTML: dict[type, Callable[[Any], str]] = {str: html.escape, SafeString: str, int: str}
_AS_TEXT = dict.fromkeys(_AS_HTML, str)


def _variable(variable: Any) -> Reader:
    if not isinstance(variable, base.Variable) or variable.lookups is None:
        constant = variable.resolve({}) if isinstance(variable, base.Variable) else variable
        return lambda values: constant
    path: list[Any] = [int(key) if key.isdigit() else key for key in variable.lookups]
    match path:
        case [name]:
            return operator.itemgetter(name)
        case [name, key]:
            return lambda values: values[name][key]
    return lambda values: reduce(operator.getitem, path, values)


@lru_cache(maxsize=4096)
def _of_time(function: Callable[..., str], catalogue: object, moment: datetime, zone: tzinfo, *arguments: str) -> str:
    return function(moment.astimezone(zone), *arguments)


class Quickener:
    """What it makes is for the active `catalogue`. `include` finds a layout by its name."""

    def __init__(
        self, template: Template, include: Callable[[str], Template], catalogue: object, *, autoescape: bool
    ) -> None:
        self.template, self.include, self.catalogue, self.autoescape = template, include, catalogue, autoescape

    def writer(self, nodes: Iterable[Any]) -> Writer:
        steps: list[tuple[str, Writer]] = []  # Each is some fixed text, and then what writes the next part.
        end = ""
        for part in map(self._part, nodes):
            if isinstance(part, str):
                end += part
            else:
                steps.append((end, part))
                end = ""

        def write(values: Values) -> str:
            written = []
            for text, step in steps:
                written.append(text)
                written.append(step(values))
            written.append(end)
            return "".join(written)

        return write if steps else lambda values: end

    def _part(self, node: Any) -> str | Writer:
        match node:
            case base.TextNode() | defaulttags.LoadNode() | i18n.TranslateNode(asvar=None, message_context=None):
                return self._by_django(node, {})
            case i18n.BlockTranslateNode(asvar=None, message_context=None):
                return self._phrase(node)
            case i18n.GetCurrentLanguageNode() | i18n.GetCurrentLanguageBidiNode():
                assigned: Values = {}
                self._by_django(node, assigned)
                return lambda values: values.update(assigned) or ""
            case base.VariableNode():
                read, printers = self._value(node.filter_expression), _AS_HTML if self.autoescape else _AS_TEXT
                return lambda values: printers[type(value := read(values))](value)
            case defaulttags.IfNode():
                return self._choice(node.conditions_nodelists)
            case defaulttags.ForNode(loopvars=[name], is_reversed=False, nodelist_empty=[]):
                return self._loop(name, self._value(node.sequence), self.writer(node.nodelist_loop))
            case loader_tags.BlockNode():
                return self.writer(node.nodelist)
            case loader_tags.IncludeNode(isolated_context=False) if not node.extra_context:
                return self.writer(self.include(node.template.resolve(Context())).nodelist)
        raise NotImplementedError(node)

    def _by_django(self, node: base.Node, values: Values) -> str:
        context = Context(values, autoescape=self.autoescape)
        with context.bind_template(self.template):
            return node.render(context)

    def _value(self, expression: Any) -> Reader:
        return reduce(self._filtered, expression.filters, _variable(expression.var))

    def _filtered(self, read: Reader, call: tuple[Any, list[tuple[bool, Any]]]) -> Reader:
        function, given = call
        arguments = [argument.resolve({}) if is_variable else argument for is_variable, argument in given]
        options = {"autoescape": self.autoescape} if getattr(function, "needs_autoescape", False) else {}
        if getattr(function, "expects_localtime", False):
            return lambda values: _of_time(function, self.catalogue, read(values), values[ZONE], *arguments)
        return lambda values: function(read(values), *arguments, **options)

    def _condition(self, test: Any) -> Reader:
        if test.id == "literal":
            return self._value(test.value)
        first = self._condition(test.first)
        if test.id == "not":
            return lambda values: not first(values)
        second = self._condition(test.second)
        if test.id == "and":
            return lambda values: first(values) and second(values)
        if test.id == "or":
            return lambda values: first(values) or second(values)
        compare = _COMPARISONS[test.id]
        return lambda values: compare(first(values), second(values))

    def _choice(self, branches: list[tuple[Any, base.NodeList]]) -> Writer:
        (test, nodes), *others = branches
        if test is None:
            return self.writer(nodes)
        holds, write = self._condition(test), self.writer(nodes)
        if not others:
            return lambda values: write(values) if holds(values) else ""
        otherwise = self._choice(others)
        return lambda values: write(values) if holds(values) else otherwise(values)

    def _loop(self, name: str, read: Reader, write: Writer) -> Writer:
        def loop(values: Values) -> str:
            members = read(values)
            counted = enumerate(members, -len(members))
            return "".join([write({**values, name: each, "forloop": {"revcounter": -n}}) for n, each in counted])

        return loop

    def _phrase(self, node: Any) -> Writer:
        """Django writes it once for each set of the values in it."""
        given = node.extra_context | ({node.countervar: node.counter} if node.counter else {})
        printed = node.render_token_list([*node.singular, *(node.plural or ())])[1]
        readers = {name: operator.itemgetter(name) for name in printed} | {n: self._value(e) for n, e in given.items()}
        counter = node.counter and base.Parser([]).compile_filter(node.countervar)
        bare = i18n.BlockTranslateNode({}, node.singular, node.plural, node.countervar, counter, trimmed=node.trimmed)

        @lru_cache(maxsize=1024, typed=True)
        def phrase(*inputs: Any) -> str:
            return self._by_django(bare, dict(zip(readers, inputs, strict=True)))

        return lambda values: phrase(*[read(values) for read in readers.values()])
