"""What a deployment's scripts and dashboards name: commands, settings, queues and metrics."""

import argparse
import os
import runpy
import sys
from contextlib import suppress
from importlib.util import find_spec
from unittest.mock import patch

from django.test import Client
from prometheus_client import Metric
from prometheus_client.parser import text_string_to_metric_families

from messages_project.site import celery, cli
from tests.contracts.offered import manual
from tests.contracts.offered.commands import add_parser

COMMANDS = [
    *("up", "backup", "restore", "apply", "token", "people", "audit", "serve", "worker", "beat", "consume"),
    *("migrate", "maintain", "prune", "erase", "createsuperuser", "changepassword", "check", "catalogue"),
]
_PROBES = {"DATABASE_URL": "postgresql://probe@127.0.0.1/probe"}


def _parser_of(command):
    """The one that answers `messages COMMAND --help`, or None."""
    with (
        patch.dict(os.environ),
        patch.object(sys, "argv", ["messages", command, "--help"]),
        patch("django.setup"),
        patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help,
        suppress(SystemExit),
    ):
        cli.main()
    return print_help.call_args.args[0] if print_help.called else None


def add_commands(offer):
    for command in COMMANDS:
        if parser := _parser_of(command):
            add_parser(offer, "messages", command, parser)


def add_queues(offer):
    for queue in _parser_of("worker").get_default("queues").split(","):
        offer["facts"].append(f"the queue {queue} is {celery.broker_queue(queue)} on the broker")


def _django_settings(**environment):
    with patch.dict(os.environ, environment):
        found = runpy.run_path(find_spec("messages_project.settings").origin)
    return {name: value for name, value in found.items() if name.isupper()}


def add_settings(offer):
    """Most are seen to take effect. Those of the launcher, of `migrate` and of libraries have tests of their own."""
    usual = _django_settings()
    for name in manual.settings():
        offer["facts"].append(f"the manual lists the setting {name}")
        with suppress(ValueError):  # A setting that refuses the probe can be given its own, in _PROBES.
            if _django_settings(**{name: _PROBES.get(name, "77")}) != usual:
                offer["facts"].append(f"the setting {name} changes Django's settings")


def add_metrics(offer):
    # A family with no samples shows no labels in a scrape, so those are read from the families themselves.
    with patch.object(Metric, "__init__", autospec=True, side_effect=Metric.__init__) as made:
        scrape = Client().get("/metrics", headers={"Authorization": "Bearer metrics-token"}).text
    labels = {call.args[0].name: getattr(call.args[0], "_labelnames", ()) for call in made.call_args_list}
    for family in text_string_to_metric_families(scrape):
        offer["facts"].append(f"the metric {family.name} is a {family.type}")
        offer["facts"] += [f"the metric {family.name} has the label {label}" for label in labels[family.name]]
        for sample in family.samples:
            offer["facts"] += [f"the metric {sample.name} has {name}={value}" for name, value in sample.labels.items()]
