"""The mark on a shape's secret members. Forms never show them, and the database holds them encrypted."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel


class _Secret:
    def __repr__(self) -> str:
        return "SECRET"


# As in `token: Annotated[str, SECRET]`. On a member that is an object, it covers all that the object holds.
SECRET = _Secret()


def secret_paths(shape: type[BaseModel]) -> list[tuple[str, ...]]:
    """The keys that lead to each marked member, as the set-up file spells them."""
    return [
        (field.alias or name, *path)
        for name, field in shape.model_fields.items()
        for path in _paths_in(field.annotation, *field.metadata)
    ]


def _paths_in(*parts: Any) -> Iterator[tuple[str, ...]]:
    if any(part is SECRET for part in parts):
        yield ()
        return
    for part in parts:
        if isinstance(part, type) and issubclass(part, BaseModel):
            yield from secret_paths(part)
        else:
            yield from _paths_in(*get_args(part))
