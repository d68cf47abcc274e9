"""The tables of the console, the audit log and the metrics belong to this app, which holds their migrations."""

from messages_project.console.models import OperatorZone
from messages_project.console.sign_in.models import SecondFactor, SessionMark, SignInTries, SignOn
from messages_project.core.audit_log.models import AuditRecord
from messages_project.monitoring.models import Dismissal, StepTotal

__all__ = [
    "AuditRecord",
    "Dismissal",
    "OperatorZone",
    "SecondFactor",
    "SessionMark",
    "SignInTries",
    "SignOn",
    "StepTotal",
]
