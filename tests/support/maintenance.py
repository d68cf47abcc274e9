"""Pruning and erasure, run as the maintenance role."""

from io import StringIO

from django.core.management import call_command
from django.db import connection

from messages_project.launcher.postgres import MAINTENANCE
from tests.support.environment import postgres
from tests.support.workers import in_background


def as_maintenance(function):
    """Runs it as the maintenance role, on a connection of its own."""

    def run():
        connection.settings_dict = connection.settings_dict | {
            "USER": MAINTENANCE,
            "PASSWORD": postgres.folder.secret(MAINTENANCE),
        }
        return function()

    return in_background(run).result(120)


def maintain(*command):
    printed = StringIO()
    as_maintenance(lambda: call_command(*command, stdout=printed))
    return printed.getvalue()
