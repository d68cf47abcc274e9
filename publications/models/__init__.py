from publications.models.activity import FeedHead, PendingCount, PendingRecord, PrunedCount, Record, Statistic
from publications.models.configuration import (
    Enrollment,
    Grant,
    ProvisionedTenant,
    Publisher,
    TenantTemplate,
)
from publications.models.files import File, FileUse
from publications.models.ledger import (
    Amended,
    Batch,
    Delivery,
    PrunedTotal,
    Publication,
    Receipt,
    Skipped,
    Translation,
    Wording,
)
from publications.models.outbox import ActivityCursor, Notification, Subscriber
from publications.models.refusals import Refusal
from publications.models.subjects import Mute, Watcher
from publications.models.templates import MessageTemplate, TemplateVersion
from publications.models.tokens import Token, TokenUse

__all__ = [
    "ActivityCursor",
    "Amended",
    "Batch",
    "Delivery",
    "Enrollment",
    "FeedHead",
    "File",
    "FileUse",
    "Grant",
    "MessageTemplate",
    "Mute",
    "Notification",
    "PendingCount",
    "PendingRecord",
    "ProvisionedTenant",
    "PrunedCount",
    "PrunedTotal",
    "Publication",
    "Publisher",
    "Receipt",
    "Record",
    "Refusal",
    "Skipped",
    "Statistic",
    "Subscriber",
    "TemplateVersion",
    "TenantTemplate",
    "Token",
    "TokenUse",
    "Translation",
    "Watcher",
    "Wording",
]
