"""What one use of a template may cost. It runs in the web process, and Liquid's own limits miss ranges and filters."""

from time import thread_time

SECONDS = 0.25
LONGEST_LIST, LONGEST_TEXT, LARGEST_NUMBER = 10_000, 600_000, 10**24
# All that its filters and captures make, in characters. A member of a list counts as 20.
_ROOM = 4_000_000
_ROUNDS = 100_000
_STEPS_BETWEEN_CHECKS = 16


class Refusal(Exception):
    """Its text never quotes a value, which could be sensitive."""


class Budget:
    def __init__(self, seconds: float = SECONDS) -> None:
        # This thread's own time, so that a busy machine makes no template fail.
        self._deadline, self._steps, self._room = thread_time() + seconds, 0, _ROOM
        self._rounds, self.is_spent = 0, False

    def step(self) -> None:
        self._steps += 1
        if not self._steps % _STEPS_BETWEEN_CHECKS:
            self.check_time()

    def check_time(self) -> None:
        if thread_time() > self._deadline:
            self.is_spent = True
            raise Refusal("The template takes too long. Use fewer or shorter loops.")

    def go_round(self, times: int) -> None:
        self._rounds += times
        if self._rounds > _ROUNDS:
            self.is_spent = True
            raise Refusal("The template's loops go round too often. Use fewer or shorter ones.")

    def keep(self, made: object) -> None:
        if isinstance(made, str):
            self._room -= check_length(len(made))
        elif isinstance(made, list):
            self._room -= 20 * len(made) + sum(len(each) for each in made if isinstance(each, str))
        elif isinstance(made, int | float) and not abs(made) < LARGEST_NUMBER:
            raise Refusal("This makes a number that is too large.")
        if self._room < 0:
            self.is_spent = True
            raise Refusal("The template makes too much text. Use fewer filters on long values.")


def check_length(characters: int) -> int:
    if characters > LONGEST_TEXT:
        raise Refusal(f"This makes a text of over {LONGEST_TEXT:,} characters.")
    return characters


def check_count(members: int) -> None:
    if members > LONGEST_LIST:
        raise Refusal(f"This makes a list of over {LONGEST_LIST:,} members.")
