"""The state machine, as digest-state-machine.yaml states it."""

from enum import StrEnum
from importlib.resources import files

import yaml

from messages_project.core.problems import IllegalTransition


class State(StrEnum):
    BUFFERING = "buffering"
    CLOSED = "closed"
    RENDERED = "rendered"
    DEFERRED = "deferred"
    SEND_PENDING = "send_pending"
    SENT = "sent"
    FAILED = "failed"
    SKIPPED_EMPTY = "skipped_empty"


_machine = yaml.safe_load((files("digests") / "digest-state-machine.yaml").read_bytes())


def _moves(section: str) -> dict[str, list[State]]:
    return {state: list(map(State, _machine[section].get(state, ()))) for state in State}


INITIAL = State(_machine["initial"])
MOVES, OPERATOR_MOVES = _moves("transitions"), _moves("operator_transitions")
TERMINAL = [state for state in State if not MOVES[state]]
SENDABLE = [state for state in State if State.SEND_PENDING in MOVES[state]]


def check_move(origin: str, target: str, *, by_operator: bool = False) -> None:
    allowed = (OPERATOR_MOVES if by_operator else MOVES)[origin]
    if target not in allowed:
        advice = " Carry its entries over to send them again." if origin == State.FAILED else ""
        raise IllegalTransition(
            f"A digest that is {origin} cannot be moved to {target}.{advice}",
            **{"from": origin, "to": target, "allowed": allowed},
        )
