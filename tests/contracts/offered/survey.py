from tests.contracts.offered.deployment import add_commands, add_metrics, add_queues, add_settings
from tests.contracts.offered.django_package import add_django_package
from tests.contracts.offered.imports import add_imports
from tests.contracts.offered.mail import add_mail


def survey(parts=(add_imports, add_django_package, add_commands, add_queues, add_settings, add_metrics, add_mail)):
    """What the present code offers. The metrics and the mail need a database with the tests' world in it."""
    offer = {"facts": [], "calls": {}}
    for add in parts:
        add(offer)
    return offer | {"facts": sorted(set(offer["facts"]))}
