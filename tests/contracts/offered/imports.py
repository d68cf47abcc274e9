"""The names that a program imports, and the parameters of those that it calls."""

import dataclasses
import inspect
from importlib import import_module
from typing import is_typeddict

from tests.contracts.offered import REQUIRED, manual

# None stands for what the manual shows of the module's `__all__`.
MODULES = {
    "digests.channels.mime": ["as_mail"],
    "messages_activity": None,
    "messages_client": None,
    "messages_client.testing": None,
}
_FOR_WITH = {"__enter__", "__exit__", "__aenter__", "__aexit__"}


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
    ours = [base for base in cls.__mro__ if base.__module__.startswith("messages_")]
    offer["facts"] += [f"{name} is a {base.__name__}" for base in ours[1:] if manual.shows(base.__name__)]
    members = {member for base in ours for member in vars(base) if not member.startswith("_")}
    members |= _FOR_WITH & set(dir(cls))
    if dataclasses.is_dataclass(cls):
        members |= {field.name for field in dataclasses.fields(cls)}
    if manual.shows(cls.__name__) and inspect.isfunction(cls.__init__) and cls.__init__.__name__ == "__init__":
        offer["calls"][name] = parameters_of(cls)
    for member in sorted(members):
        if not inspect.isroutine(value := getattr(cls, member, None)):
            offer["facts"].append(f"{name} has {member}")
        elif manual.shows(member) or member in _FOR_WITH:
            _add_function(offer, f"{name}.{member}", value)


def add_imports(offer, modules=MODULES):
    for path, names in modules.items():
        module = import_module(path)
        for name in filter(lambda name: hasattr(module, name), names or module.__all__):
            value, full_name = getattr(module, name), f"{path}:{name}"
            if inspect.isfunction(value) and not manual.shows_call(name):
                continue
            if manual.shows(name):
                offer["facts"].append(f"{full_name} can be imported")
            if inspect.isclass(value):  # The manual describes what a call returns, without naming its class.
                _add_class(offer, full_name, value)
            elif inspect.isfunction(value):
                _add_function(offer, full_name, value)
