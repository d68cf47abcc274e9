"""The tables of the console and the metrics belong to this app, which holds their migrations."""

from messages_project.console.models import SignInTries
from messages_project.monitoring.models import Dismissal, StepTotal

__all__ = ["Dismissal", "SignInTries", "StepTotal"]
