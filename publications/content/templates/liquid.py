"""One field of Liquid. The library parses it and runs its tags; its values, filters and output are ours."""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, TextIO, cast

from liquid import BoundTemplate, Environment, RenderContext
from liquid.ast import BlockNode, Node
from liquid.builtin.content import ContentNode
from liquid.builtin.expressions import FilteredExpression, Path
from liquid.builtin.expressions.primitive import Blank, RangeLiteral
from liquid.builtin.output import OutputNode
from liquid.builtin.tags.for_tag import ForLoop, ForNode
from liquid.exceptions import BreakLoop, ContinueLoop, LiquidError, LiquidInterrupt, LiquidTypeError
from liquid.expression import Expression
from liquid.token import Token

from publications.content.templates.filters import (
    FILTERS,
    LOCAL,
    USE_THE_ZONE,
    Place,
    Trusted,
    cure_for_filter,
    example_of,
    text,
)
from publications.content.templates.limits import Budget, Refusal, check_count
from publications.content.templates.printing import RESERVED, Output
from publications.content.templates.syntax import Failure as Failure
from publications.content.templates.syntax import check_blocks, line_at, straightened, unreadable
from publications.events.marks import mark

_LEFT_OUT = "cycle decrement echo ifchanged include increment liquid render tablerow"
_LONGEST_NAME = 255
_VARIABLES = ("attributes", "actor", "subject", "tenant", "person")
_ONLY_PRINTED = (
    "Of the reader, a template can only print `{{ person.name }}`, with a `default` if you like. "
    "It is filled in later, so it cannot be tested, captured, filtered otherwise, or put in a link."
)


_LIQUID = Environment()
for _name in _LEFT_OUT.split():
    del _LIQUID.tags[_name]
_NO_TEMPLATE = BoundTemplate(_LIQUID, [])


def cure_for_unknown(name: str) -> str:
    """For a name that begins with none of our variables, as those of other products' templates do."""
    root, _, rest = name.partition(".")
    if root in _VARIABLES:
        return ""
    if root.lower() in _VARIABLES:
        return f"Did you mean `{name.lower()}`?"
    if root in ("recipient", "subscriber", "user"):
        return "Of the reader, a template knows only `person.name`."
    if root in ("now", "today", "timestamp"):
        return "A template has no clock, so the event must bring the time among its `attributes`."
    meant = rest if rest and root in ("data", "payload", "attribute", "vars") else name
    return (
        f"An event’s values begin with `attributes`, as in `attributes.{meant}`."
        + " Put a plain word in quotes." * (not rest)
    )


class Context(RenderContext):
    """One for each use of a template, since making it takes as long as a short field does."""

    at: Token | None = None  # What ran last, for a mistake's line.
    place: Place

    def __init__(self, variables: Mapping[str, object]) -> None:
        super().__init__(_NO_TEMPLATE, globals=variables)
        self.budget = Budget()
        self.forget()

    def forget(self) -> None:
        """What one field's tags have set is not for the next."""
        # Without the library's `now` and `today`, so that one event always gives one text.
        self.locals = dict(self.globals)
        self.tag_namespace["stopindex"].clear()

    def get_buffer(self, buf: TextIO | None = None) -> Any:
        return _Captured()

    def assign(self, key: str, val: Any) -> None:
        self.budget.keep(val if isinstance(val, str) else None)
        self.locals[key] = val


class _Captured(Output):
    pass


class _Missing(Mapping[str, object]):
    """It is false in a test. Anything else that is done with it names it."""

    def __init__(self, name: str, is_unknown: bool) -> None:
        self.name, self.is_unknown = name, is_unknown

    def __liquid__(self) -> None:
        return None

    def __bool__(self) -> bool:
        return False

    def __contains__(self, _: object) -> bool:
        return False

    def refuse(self, *_: object) -> NoReturn:
        cure = self.is_unknown and cure_for_unknown(self.name)
        raise Refusal(
            f"`{self.name}` is missing. {cure or 'Check its name, test it with `if`, or give it a `default`.'}"
        )

    __getitem__ = __iter__ = __len__ = refuse


# The parser cannot be told which classes to make, so the parsed nodes are given these.
class _Path(Path):
    __slots__ = ()

    def evaluate(self, context: Any) -> object:
        context.budget.step()
        value = scope = context.locals
        try:
            for key in cast("list[Any]", self.path):
                if type(key) is _Path:
                    key = key.evaluate(context)
                is_member = value is scope or (type(value) is dict and key in value)
                value = value[key] if is_member else context.get_item(value, key)
        except (LookupError, TypeError):
            return _Missing(str(self), value is scope)
        # As everywhere in an event, null is the same as left out.
        return _Missing(str(self), False) if value is None else value


class _Range(RangeLiteral):
    __slots__ = ()

    def evaluate(self, context: RenderContext) -> range:
        numbers = super().evaluate(context)
        check_count(numbers.stop - numbers.start)
        return numbers


class _Blank(Blank):
    """What is missing is blank too, as in Shopify's Liquid."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return other is None or super().__eq__(other)


class _Filtered(FilteredExpression):
    __slots__ = ()

    def evaluate(self, context: Any) -> object:
        context.at, value = self.token, self.left.evaluate(context)
        for each in self.filters or ():
            arguments, options = each.evaluate_args(context) if each.args else ([], {})
            if each.name == "default":
                value = None if type(value) is _Missing else value
            else:
                for given in (value, *arguments, *options.values()):
                    if type(given) is _Missing:
                        given.refuse()
            place = (context.place,) if each.name in LOCAL else ()
            try:
                made = FILTERS[each.name](*place, value, *arguments, **options)
            except Refusal as refusal:
                raise Refusal(f"In `{self}`: {refusal}") from None
            except (LiquidError, ArithmeticError, LookupError, TypeError, ValueError, AttributeError):
                detail = f"the filter `{each.name}` cannot work with what it is given.{example_of(each.name)}"
                raise Refusal(f"In `{self}`: {detail}") from None
            context.budget.step()
            if made is not value:
                context.budget.keep(made)
            value = made
        return value


class _Print(OutputNode):
    __slots__ = ()

    def render(self, context: Any, buffer: Any) -> int:
        context.at = self.token
        if type(value := self.expression.evaluate(context)) is _Missing:
            value.refuse()
        try:
            printed = value if type(value) is str else text(value)
        except Refusal as refusal:
            raise Refusal(f"In `{self.expression}`: {refusal}") from None
        if not printed.isprintable():
            printed = RESERVED.sub("\ufffd", printed)
        (buffer.print_markdown if type(value) is Trusted else buffer.print)(printed)
        return 0


class _Text(ContentNode):
    __slots__ = ()

    def render(self, context: RenderContext, buffer: TextIO) -> int:
        return buffer.write(self.text)


class _PrintName(OutputNode):
    __slots__ = ()

    def render(self, context: Any, buffer: Any) -> int:
        if "person" in context.locals:
            return _Print.render(cast(_Print, self), context, buffer)  # The template has a variable of that name.
        context.at, expression = self.token, cast(FilteredExpression, self.expression)
        if type(buffer) is _Captured or any(each.name != "default" for each in expression.filters or ()):
            raise Refusal(_ONLY_PRINTED)
        default = expression.evaluate(context) if expression.filters else ""
        buffer.has_mark = True
        buffer.length += _LONGEST_NAME  # Or a loop could make megabytes for each reader.
        return cast(int, buffer.write(mark(RESERVED.sub("", text(default or ""))[:_LONGEST_NAME])))


class _Block(BlockNode):
    """No loop or branch runs unwatched."""

    __slots__ = ()

    def render(self, context: Any, buffer: TextIO) -> int:
        context.at = self.token
        context.budget.step()
        for node in self.nodes:
            node.render(context, buffer)
        return 0


class _For(ForNode):
    """Keeps its variables with the others, where the library would chain a scope that slows every look-up."""

    __slots__ = ()

    def render(self, context: Any, buffer: TextIO) -> int:
        context.at, name, variables = self.token, self.expression.identifier, context.locals
        members, length = self.expression.evaluate(context)
        if not length:
            return self.default.render(context, buffer) if self.default else 0
        context.budget.go_round(length)
        outer = {each: variables[each] for each in (name, "forloop") if each in variables}
        variables["forloop"] = loop = ForLoop(name, members, length, outer.get("forloop"))
        for variables[name] in loop:
            try:
                self.block.render(context, buffer)
            except ContinueLoop:
                continue
            except BreakLoop:
                break
        for each in (name, "forloop"):
            variables.pop(each, None)
        variables.update(outer)
        return 0


_OURS: dict[type, type] = {Path: _Path, RangeLiteral: _Range, Blank: _Blank, FilteredExpression: _Filtered}


def _within(expression: Expression) -> Iterator[Expression]:
    yield expression
    for child in expression.children():
        yield from _within(child)


def _nodes(nodes: Any) -> Iterator[Node]:
    for node in nodes:
        yield node
        yield from _nodes(list(node.children(None, include_partials=False)))


def _prints_name(node: Node) -> bool:
    left = getattr(node.expression, "left", None) if isinstance(node, OutputNode) else None
    return isinstance(left, Path) and left.path == ["person", "name"]


class Field:
    """Raises `Failure`."""

    def __init__(self, source: str, *, is_link: bool = False) -> None:
        self.source = straightened(RESERVED.sub("\ufffd", source.replace("\r\n", "\n").removeprefix("\ufeff")))
        self.names_tenant = self.uses_zone = self.is_local = False
        check_blocks(self.source)
        try:
            self.nodes = _LIQUID.from_string(self.source).nodes
        except LiquidError:
            raise unreadable(self.source, _LIQUID.from_string) from None
        every = list(_nodes(self.nodes))
        variables = {str(name) for node in every for name in (*node.template_scope(), *node.block_scope())}
        self._variables = variables
        for node in every:
            self._adopt(node, may_name=not is_link, has_own_person="person" in variables)

    def _failure(self, detail: str, at: Token | None) -> Failure:
        return Failure(detail, line_at(self.source, at.start_index if at else 0))

    def outside_names(self) -> dict[str, int]:
        """Those that it reads and does not set itself, each with a line."""
        parts = (part for node in _nodes(self.nodes) for each in node.expressions() for part in _within(each))
        paths = (part for part in parts if isinstance(part, Path) and str(part.head()) not in self._variables)
        return {str(path): line_at(self.source, path.token.start_index) for path in paths}

    def _adopt(self, node: Node, *, may_name: bool, has_own_person: bool) -> None:
        name = None
        if _prints_name(node):
            expression = cast(FilteredExpression, cast(OutputNode, node).expression)
            node.__class__ = _PrintName if may_name else _Print
            if may_name and all(each.name == "default" for each in expression.filters or ()):
                name = expression.left
        elif isinstance(node, OutputNode):
            node.__class__ = _Print
            if isinstance(node.expression, FilteredExpression) and not node.expression.filters:
                node.expression = node.expression.left
        elif isinstance(node, ContentNode):
            node.__class__ = _Text
        elif isinstance(node, BlockNode):
            node.__class__ = _Block
        elif isinstance(node, ForNode):
            node.__class__ = _For
        for part in (part for expression in node.expressions() for part in _within(expression)):
            part.__class__ = _OURS.get(type(part), type(part))
            if isinstance(part, Path):
                if part.head() == "person" and part is not name and not has_own_person:
                    raise self._failure(_ONLY_PRINTED, part.token)
                self.names_tenant |= part.head() == "tenant" or isinstance(part.head(), Path)
            for each in (part.filters or ()) if isinstance(part, FilteredExpression) else ():
                self.uses_zone |= each.name in USE_THE_ZONE
                self.is_local |= each.name in LOCAL
                if each.name not in FILTERS:
                    raise self._failure(f"There is no filter `{each.name}`.{cure_for_filter(each.name)}", each.token)

    def render(self, context: Context) -> Output:
        output: Any = Output()
        try:
            for node in self.nodes:
                context.at = node.token
                node.render(context, output)
        except Refusal as refusal:
            raise self._failure(str(refusal), context.at) from None
        except LiquidInterrupt as interrupt:
            raise self._failure(f"`{interrupt}` belongs inside a `for`.", context.at) from None
        except (LiquidError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            token = error.token if isinstance(error, LiquidTypeError) else None
            detail = "These values do not go together, as when a text is compared with a number."
            raise self._failure(detail, token or context.at) from None
        finally:
            if self._variables:
                context.forget()
        return cast(Output, output)
