"""The names that a program imports, and the parameters of those that it calls."""

import dataclasses
import inspect
from importlib import import_module
from typing import is_typeddict

from tests.contracts.offered import REQUIRED

# None stands for all of the module's `__all__`.
MODULES = {
    "digests.channels": ["Adapter", "Outgoing", "Result", "adapter_for", "make_mail_adapter"],
    "digests.providers.mail_files": ["FileAdapter", "remove_mail_files"],
    "digests.channels.mime": ["as_mail", "envelope"],
    "digests.providers.smtp.adapter": ["SmtpAdapter"],
    "digests.providers.summary": ["SummaryAdapter"],
    "messages_activity": None,
    "messages_client": None,
    "messages_client.testing": None,
    "messages_django": None,
    "messages_project.settings": ["INSTALLED_APPS"],
    "messages_project.site.asgi": ["application"],
    "messages_project.site.celery": ["app"],
    "messages_project.site.cli": ["main"],
}
_OUR_PACKAGES = ("digests", "messages_")


def parameters_of(function):
    found = {}
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            found["*" if parameter.kind == parameter.VAR_POSITIONAL else "**"] = {"passed": [], "default": "empty"}
            continue
        passed = [] if parameter.kind == parameter.KEYWORD_ONLY else [f"in place {place}"]
        passed += [] if parameter.kind == parameter.POSITIONAL_ONLY else ["by name"]
        found[parameter.name] = {"passed": passed, "default": _default(parameter.default)}
    return found


def _default(value):
    if value is inspect.Parameter.empty:
        return REQUIRED
    return repr(value) if isinstance(value, str | int | float | None) else "an object"


def _add_function(offer, name, function):
    offer["calls"][name] = parameters_of(function)
    offer["facts"].append(f"{name} is {'async' if inspect.iscoroutinefunction(function) else 'not async'}")
    if definition := getattr(function, "__temporal_activity_definition", None):
        offer["facts"].append(f"{name} is the activity {definition.name}")


def _add_class(offer, name, cls):
    if is_typeddict(cls):
        offer["calls"][name] = {
            key: {"passed": ["by name"], "default": REQUIRED if key in cls.__required_keys__ else "absent"}
            for key in cls.__annotations__
        }
        return
    ours = [base for base in cls.__mro__ if base.__module__.startswith(_OUR_PACKAGES)]
    offer["facts"] += [f"{name} is a {base.__name__}" for base in ours[1:] if not base.__name__.startswith("_")]
    members = {member for base in ours for member in vars(base) if not member.startswith("_")}
    members |= {"__enter__", "__exit__"} & set(dir(cls))
    if dataclasses.is_dataclass(cls):
        members |= {field.name for field in dataclasses.fields(cls)}
    if inspect.isfunction(cls.__init__) and cls.__init__.__name__ == "__init__":
        offer["calls"][name] = parameters_of(cls)
    for member in sorted(members):
        if inspect.isroutine(value := getattr(cls, member, None)):
            _add_function(offer, f"{name}.{member}", value)
        else:
            offer["facts"].append(f"{name} has {member}")


def add_imports(offer):
    for path, names in MODULES.items():
        module = import_module(path)
        for name in filter(lambda name: hasattr(module, name), names or module.__all__):
            value, full_name = getattr(module, name), f"{path}:{name}"
            offer["facts"].append(f"{full_name} can be imported")
            if inspect.isclass(value):
                _add_class(offer, full_name, value)
            elif inspect.isfunction(value) and name != "application":  # A server passes its arguments by place.
                _add_function(offer, full_name, value)
