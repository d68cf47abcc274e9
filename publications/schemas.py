"""What publishers send and are told, beside the event itself."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, RootModel

from messages_project.core.validation import Name, Shape, absent_if_none
from messages_project.core.web.api import ProblemDocument


class Identity(Shape):
    source: Name
    id: Name


class Acceptance(BaseModel):
    receipt_id: UUID
    accepted_at: datetime
    content_hash: str
    publisher: str
    template_version: int | None = absent_if_none("Only if a template gave the content: the version that did.")


class UnknownNames(BaseModel):
    people: list[str] = []
    groups: list[str] = []


class Progress(BaseModel):
    state: str = Field(description="scheduled, pending, delivering, complete, incomplete, retracted or expired")
    reason: str | None = Field(None, description="audience-too-large, directory-incomplete or unknown-recipients")
    audience: int = 0
    processed: int = 0
    unknown: UnknownNames = UnknownNames()
    already_sent: dict[str, int] | None = absent_if_none(
        "Only for a correction: by channel, how many people were sent an earlier text. Final once it is complete."
    )
    resolved_at: datetime | None = absent_if_none("Only once a later event has resolved it.")


class Child(BaseModel):
    tenant: str
    delivery: Progress


class ReceiptView(BaseModel):
    source: str
    id: str
    tenant: str | None
    sensitive: bool = Field(description="Whether it holds a secret, so that you should keep no copy either.")
    acceptance: Acceptance
    delivery: Progress | None = absent_if_none("Only for a caller with the `receipt` capability.")
    children: list[Child] | None = absent_if_none("Only for a broadcast.")


class BatchResult(BaseModel):
    status: int
    receipt: ReceiptView | None = absent_if_none("With the status 200 or 202.")
    problem: ProblemDocument | None = absent_if_none("With any other status.")


class BatchResults(BaseModel):
    results: list[BatchResult]


class ReceiptOrResults(RootModel[ReceiptView | BatchResults]):
    """The receipt of a replay, or the results of a batch."""


class FileView(BaseModel):
    sha256: str
    size: int = Field(description="In bytes.")


class Outcomes(BaseModel):
    """How many people have each outcome. Each channel sums to `processed`."""

    # Any other channel of the tenant is one more member.
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, dict[str, int]]

    inbox: dict[str, int]
    email: dict[str, int]


EnrollmentCapability = Literal["publish", "receipt", "retract"]
GrantCapability = Literal["directory", "sign-in", "operate", "erase", "observe"]
