"""What the Django package offers. Its app must be installed, so a process of its own looks at it."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

import django
from celery import current_app
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import load_command_class
from django.test import override_settings

from tests.contracts.offered import manual
from tests.contracts.offered.commands import add_parser
from tests.contracts.offered.imports import add_imports

MODULES = {"messages_django": None, "messages_django.signals": None, "messages_django.testing": None}
COMMANDS = {"messages_relay": (), "messages_reconcile": ("--hours", "--resend")}
KEYS = {"URL": "", "TOKEN": "", "SOURCE": "/shop", "TENANT": "shop", "KEEP_DAYS": 1, "HTTP": None, "PEOPLE": []}
KEYS |= {"WEBHOOK_SECRET": ""}


def add_django_package(offer):
    environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
    found = json.loads(subprocess.check_output([sys.executable, "-m", __name__], env=environment, timeout=120))
    offer["facts"] += found["facts"]
    offer["calls"] |= found["calls"]


def _survey():
    settings.configure(INSTALLED_APPS=["messages_django"])
    django.setup()
    offer = {"facts": [], "calls": {}}
    add_imports(offer, MODULES)
    for name, flags in COMMANDS.items():
        parser = load_command_class("messages_django", name).create_parser("manage.py", name)
        add_parser(offer, "manage.py", name, parser, flags)
    import_module("messages_django.tasks")
    offer["facts"] += [f"Celery knows the task {name}" for name in current_app.tasks if name.startswith("messages")]
    for key in filter(manual.shows, KEYS):
        with override_settings(MESSAGES={key: KEYS[key]}), suppress(ImproperlyConfigured):
            import_module("messages_django.configuration").configuration()
            offer["facts"].append(f"MESSAGES takes the key {key}")
    return offer


if __name__ == "__main__":
    print(json.dumps(_survey()))
