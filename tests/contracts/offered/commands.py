"""A command's arguments, as far as the manual shows them."""

import argparse

from tests.contracts.offered import REQUIRED, manual


def add_parser(offer, program, command, parser, also_shown=()):
    """`also_shown` are flags that the manual names apart from their command."""
    parameters = offer["calls"][f"{program} {command}"] = {}
    shown = manual.arguments_of(command) | set(also_shown)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, subparser in action.choices.items():
                add_parser(offer, program, f"{command} {word}", subparser)
        elif not action.option_strings:
            required = action.nargs not in ("?", "*")
            if required or any(word.isupper() for word in shown):
                place = sum(not each.startswith("-") for each in parameters)
                parameters[f"argument {place}"] = {"passed": [], "default": REQUIRED if required else "absent"}
        else:
            # The default of --queues is every queue, so it may grow.
            default = "all" if action.dest == "queues" else repr(action.default)
            for flag in action.option_strings:
                if flag in shown or action.required:
                    passed = ["alone" if action.nargs == 0 else "with a value"]
                    parameters[flag] = {"passed": passed, "default": REQUIRED if action.required else default}
