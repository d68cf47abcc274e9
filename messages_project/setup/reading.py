"""Reads a set-up file into plain values that remember their lines.

Every scalar is read as text and typed later by its key, so `off`, `08:00` and `007` mean what they say.
Only a template's `sample` has no keys to go by. There, what JSON would read as a number or a boolean is one.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

import yaml

from messages_project.core import strict_json
from messages_project.core.problems import Fault, Location, Problem
from messages_project.core.strict_json import MAX_DEPTH

MAX_BYTES = 4 * 1024 * 1024
MAX_NODES = 400_000
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
# As in `title: Order #{{ attributes.number }}`. A comment has a space after its `#`.
_CUT_OFF = re.compile(r"[ \t]+#[^\s#]")
_ADVICE = (
    "Check this line and those just above it. Use plain spaces, not tabs or no-break ones, to indent and after a "
    "colon. Put quotes around text that holds `: `, `*` or `{`."
)


class UnreadableSetup(Exception):
    def __init__(self, line: int, detail: str) -> None:
        super().__init__(f"line {line}: {detail}")


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _is_in_a_sample(location: Location) -> bool:
    match location:
        case ("templates", _, "sample", *_) | ("tenants", _, "templates", _, "sample", *_):
            return True
    return False


def _as_in_json(text: str) -> Any:
    """Dates stay text, as they are in an event."""
    with suppress(Problem):
        value = strict_json.parse(
            (text.lower() if text.lower() in ("true", "false") else text).encode(errors="replace")
        )
        return value if isinstance(value, int | float) else text
    return text


class SetupFile:
    def __init__(self, source: bytes, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._lines: dict[Location, int] = {(): 1}
        self._blocks: dict[Location, int] = {}  # Texts whose lines are those of the file, after this one.
        self._sizes: dict[yaml.Node, int] = {}
        root = self._compose(source)
        self.content: Any = (self._read(root, ()) if root else None) or {}

    def explain(self, fault: Fault) -> str:
        location = fault.location
        while location not in self._lines:
            location = location[:-1]
        keys = ".".join(map(str, fault.location)) or "the file"
        line = self._blocks[location] + fault.line if fault.line and location in self._blocks else self._lines[location]
        return f"line {line}: {keys if keys.isprintable() else repr(keys)}: {fault.detail}"

    @staticmethod
    def _compose(source: bytes) -> yaml.Node | None:
        if len(source) > MAX_BYTES:
            raise UnreadableSetup(1, "The file is over 4 MiB. Split it, and apply each part.")
        try:
            root: yaml.Node | None = yaml.compose(source, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            # The scanner's context is where the unfinished key or quotation began. The parser's is a whole block.
            mark = (isinstance(error, yaml.scanner.ScannerError) and error.context_mark) or error.problem_mark
            detail = f"This is not YAML: {error.problem}. {_ADVICE}"
            raise UnreadableSetup(mark.line + 1 if mark else 1, detail) from None
        except yaml.reader.ReaderError as error:
            line = source[: error.position].count(b"\n") + 1
            raise UnreadableSetup(line, f"This is not plain text ({error.reason}). Save it as UTF-8.") from None
        except RecursionError:
            raise UnreadableSetup(1, "The file nests too deeply. Flatten it.") from None
        return root

    def _size(self, node: yaml.Node, depth: int) -> int:
        """Counts what its aliases stand for without expanding them. Refuses a node that is too large or deep."""
        if depth <= MAX_DEPTH and node not in self._sizes:
            members = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            held = 0 if isinstance(node, yaml.ScalarNode) else sum(self._size(each, depth + 1) for each in members)
            self._sizes[node] = 1 + held
        if depth > MAX_DEPTH or self._sizes[node] > MAX_NODES:
            detail = "With its aliases expanded, the file is too large or too deep. Use fewer aliases."
            raise UnreadableSetup(_line(node), detail)
        return self._sizes[node]

    def _read(self, node: yaml.Node, location: Location, depth: int = 0) -> Any:
        self._size(node, depth)
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, location, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            self._lines |= {(*location, index): _line(member) for index, member in enumerate(node.value)}
            return [self._read(member, (*location, index), depth + 1) for index, member in enumerate(node.value)]
        if node.tag == _NULL:
            return None
        text, style = self._expand(node), getattr(node, "style", None)
        end = node.end_mark
        if not style and "templates" in location[:3] and _CUT_OFF.match(end.buffer or "", end.pointer):
            raise UnreadableSetup(_line(node), "YAML drops this text from its `#` on. Put quotes around the text.")
        if style == "|":
            self._blocks[location] = _line(node)
        return _as_in_json(text) if not style and _is_in_a_sample(location) else text

    def _read_mapping(self, node: yaml.MappingNode, location: Location, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == _MERGE:
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise UnreadableSetup(_line(key), "`<<` can only merge keys with their values.")
                    merged = self._read(source, location, depth) | merged
            elif not isinstance(key, yaml.ScalarNode):
                raise UnreadableSetup(
                    _line(key), "A key must be plain text. Put quotes around text that begins with `{{`."
                )
            elif key.value in own:
                raise UnreadableSetup(_line(key), f"The key {key.value} is given twice. Keep one.")
            else:
                self._lines[*location, key.value] = _line(key)
                own[key.value] = self._read(value, (*location, key.value), depth)
        return merged | own

    def _expand(self, node: yaml.Node) -> str:
        def look_up(reference: re.Match[str]) -> str:
            if reference[1] not in self._environment:
                raise UnreadableSetup(_line(node), f"Set {reference[1]} in the environment.")
            return self._environment[reference[1]]

        if re.search("[\x00\ud800-\udfff]", node.value):
            raise UnreadableSetup(_line(node), "Text may not hold NUL or a lone surrogate. Remove it.")
        return re.sub(r"\$\{(\w+)\}", look_up, node.value)
