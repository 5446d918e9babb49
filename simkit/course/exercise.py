"""What an exercise is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Case = tuple[Any, ...]


class Mistake(NamedTuple):
    """A typical wrong solution. An answer that behaves like it is told `advice`.

    In `advice`, `{got}`, `{wanted}` and the names of the arguments stand for their values.
    """

    solution: Callable[..., Any]
    advice: str


@dataclass(frozen=True)
class Exercise:
    """Named after its `solution`. With no `cases`, the answer is the value that that returns.

    `diagnose(case, got)` may name what is wrong with a result that matches none of the `mistakes`.
    """

    solution: Callable[..., Any]
    hint: str
    cases: Sequence[Case] = ((),)
    mistakes: Sequence[Mistake] = ()
    relative_tolerance: float = 1e-6
    absolute_tolerance: float = 0.0
    dtype: type | None = None  # Where the type of the result is the point of the exercise.
    diagnose: Callable[[Case, Any], str | None] | None = None

    @property
    def name(self) -> str:
        return self.solution.__name__

    @property
    def wants_value(self) -> bool:
        return len(self.cases[0]) == 0
