"""Signing a person in and out, as a backend asks for it."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from inbox.sign_in.one_time_links import is_on_this_site
from messages_project.core.validation import Name, Shape, require_one_line


def _local(target: str) -> str:
    if not is_on_this_site(require_one_line(target)):
        raise ValueError("Give a path on this site, such as /inbox/preferences.")
    return target


class SignInRequest(Shape):
    person: Name
    next: Annotated[str, Field(max_length=2048), AfterValidator(_local)] | None = None


class SignInGrant(BaseModel):
    token: str
    url: str
    expires_at: datetime


class SignOutRequest(Shape):
    person: Name


class SignedOut(BaseModel):
    person: str
