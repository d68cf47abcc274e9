"""Who is calling, as established by a validated token and nothing else."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime

from messages_project.core.problems import Unauthenticated


@dataclass(frozen=True)
class Sender:
    parties: tuple[str, ...]  # Whose share of the web threads their request takes.
    is_authenticated: bool = True


STRANGER = Sender((), is_authenticated=False)


@dataclass(frozen=True)
class PublisherCaller:
    id: int
    name: str
    # Looked up by tenant key when asked: a publisher may hold grants in thousands of tenants.
    grants_in: Callable[[str], Collection[str]]
    # Against its rate limit. Raises if that is used up.
    count_request: Callable[[], None]

    @property
    def party(self) -> str:
        return f"publisher {self.id}"


@dataclass(frozen=True)
class PersonCaller:
    id: int
    tenant_id: int
    expires_at: datetime | None = None
    token_version: int | None = None  # None unless a sign-out ends their token.
    # Each is empty if there is none.
    language: str = ""
    tenant_language: str = ""
    name: str = ""

    @property
    def party(self) -> str:
        """Not the person, or a tenant's thousands would each be owed a thread."""
        return tenant_party(self.tenant_id)


def tenant_party(tenant_id: int) -> str:
    return f"tenant {tenant_id}"


def bearer_token(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("Send a token in the header `Authorization: Bearer <token>`.")
    return token.strip()
