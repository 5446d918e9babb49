"""Runs an answer against an exercise's cases, and says what is likely to be wrong."""

import copy
import html
import inspect
import re
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simkit import errors
from simkit.course.exercise import Case, Exercise
from simkit.course.exercises import LESSONS

RESULT_MIME_TYPE = "application/vnd.simkit.check+json"
_EXERCISES = {exercise.name: exercise for lesson in LESSONS.values() for exercise in lesson}


@dataclass(frozen=True, repr=False)
class Result:
    name: str
    status: str  # "passed", "failed" or "unsolved".
    message: str

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"{self.name}: {self.status}. {self.message}"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        color = {"passed": "#009e73", "failed": "#d55e00", "unsolved": "#888"}[self.status]
        markup = (
            f'<div style="border-left: 5px solid {color}; padding: 4px 10px">'
            f"<b>{self.name}: {self.status}.</b> {html.escape(self.message)}</div>"
        )
        # `simkit mark` collects the second of these.
        return {"text/html": markup, RESULT_MIME_TYPE: {"name": self.name, "status": self.status}}


class Text(str):
    """A string that a notebook shows without quotes."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


class Solution(Text):
    """A solution's source, which can also be called, and checked."""

    function: Callable[..., Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)

    def _repr_markdown_(self) -> str:
        return f"```python\n{self}```"


def exercises() -> dict[str, list[str]]:
    """The names of each lesson's exercises."""
    return {lesson: [exercise.name for exercise in found] for lesson, found in LESSONS.items()}


def hint(name: str) -> str:
    return Text(_find(name).hint)


def solution(name: str) -> Solution:
    """Source that runs when it is pasted into a cell."""
    function = _find(name).solution
    used = [f for f in inspect.getclosurevars(function).globals.values() if inspect.isfunction(f)]
    code = "\n\n".join(dict.fromkeys([*map(inspect.getsource, used), inspect.getsource(function)]))
    code = re.sub(r"Floats(32)?|NDArray\[.*?\]", "np.ndarray", code)
    imports = "import math\n" * ("math." in code) + "import numpy as np\n" * ("np." in code)
    source = Solution(f"{imports}\n\n{code}".lstrip())
    source.function = function
    return source


def check(name: str, answer: Any) -> Result:
    """Try a function, or a value, on real cases. Whatever the answer does, this does not raise."""
    exercise = _find(name)
    if exercise.wants_value and not callable(answer):
        return _judge(exercise, lambda: answer)
    if callable(answer):
        return _judge(exercise, answer)
    if answer is None or answer is ...:
        return _unsolved(exercise)
    advice = f'Pass the function itself, without calling it: course.check("{name}", {name}).'
    return Result(name, "failed", advice)


def _find(name: str) -> Exercise:
    return _EXERCISES[errors.one_of("the exercise", name, _EXERCISES)]


def _judge(exercise: Exercise, answer: Callable[..., Any]) -> Result:
    results = []
    for case in exercise.cases:
        try:
            results.append(_call(answer, case))
        except NotImplementedError:
            return _unsolved(exercise)
        except (Exception, SystemExit) as error:
            return Result(exercise.name, "failed", _crash(exercise, case, error))
    if all(got is None or got is ... for got in results):
        return _unsolved(exercise)
    for case, got in zip(exercise.cases, results, strict=True):
        wanted = _call(exercise.solution, case)
        if not _same(exercise, got, wanted):
            return Result(exercise.name, "failed", _explain(exercise, results, case, got, wanted))
    count = len(results)
    return Result(
        exercise.name, "passed", f"Right in all {count} cases." if count > 1 else "Right."
    )


def _call(function: Callable[..., Any], case: Case) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return function(*copy.deepcopy(case))  # An answer may change its arguments.


def _unsolved(exercise: Exercise) -> Result:
    what = "Give a value" if exercise.wants_value else "Make the function return its answer"
    return Result(exercise.name, "unsolved", f'{what}, or ask course.hint("{exercise.name}").')


def _numbers(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array.astype(np.float64) if array.dtype.kind in "biuf" else None


def _same(exercise: Exercise, got: Any, wanted: Any) -> bool:
    a, b = _numbers(got), _numbers(wanted)
    if a is None or b is None or a.shape != b.shape:
        return False
    if exercise.dtype is not None and np.asarray(got).dtype != np.asarray(wanted).dtype:
        return False
    tolerances = exercise.relative_tolerance, exercise.absolute_tolerance
    return bool(np.allclose(a, b, *tolerances, equal_nan=True))


def _explain(exercise: Exercise, results: list[Any], case: Case, got: Any, wanted: Any) -> str:
    names = inspect.signature(exercise.solution).parameters
    shown = dict(zip(names, map(_show, case), strict=True)) | {
        "got": _show(got),
        "wanted": _show(wanted),
    }
    # A value is not given away; a function's case is, because one case does not solve it.
    facts = (
        ""
        if exercise.wants_value
        else f" {_call_text(exercise, case)} should be {_show(wanted)}, not {_show(got)}."
    )
    numbers, shape = _numbers(got), np.shape(wanted)
    if numbers is None or numbers.shape != shape:
        kind = f"numbers of shape {shape}" if shape else "one number, or True or False"
        missing = " Does every branch end in a return?" if got is None else ""
        return f"The answer must be {kind}, but it is {_show(got)}.{missing}{facts}"
    if not np.isfinite(numbers).all():
        return f"The answer holds NaN or infinity: is something divided by zero?{facts}"
    for mistake in exercise.mistakes:
        theirs = (_call(mistake.solution, each) for each in exercise.cases)
        if all(_same(exercise, a, b) for a, b in zip(results, theirs, strict=True)):
            return mistake.advice.format(**shown) + facts
    if exercise.diagnose is not None and (advice := exercise.diagnose(case, numbers)):
        return advice + facts
    if exercise.dtype is not None and (dtype := np.asarray(got).dtype) != exercise.dtype:
        return f"The result must be {np.dtype(exercise.dtype)}, but it is {dtype}.{facts}"
    return f'Not yet.{facts} course.hint("{exercise.name}") may help.'


def _crash(exercise: Exercise, case: Case, error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    if place.filename == __file__ and isinstance(error, TypeError):
        names = ", ".join(inspect.signature(exercise.solution).parameters)
        return f"The function must take ({names}): {error}."
    line = f" at `{place.line}`" if place.line else ""
    advice = ""
    if "truth value of an array" in str(error):
        advice = " An `if` needs one number: use a length, .any() or .all()."
    return f"{_call_text(exercise, case)} raised {type(error).__name__}{line}: {error}{advice}"


def _call_text(exercise: Exercise, case: Case) -> str:
    return f"{exercise.name}({', '.join(map(_show, case))})"


def _show(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        if value.size > 16:
            return f"an array of shape {value.shape}"
        value = value.tolist()
    if isinstance(value, list | tuple) and len(value) <= 16:
        return f"[{', '.join(map(_show, value))}]"
    return f"{value:.12g}" if isinstance(value, float) else errors.brief(value)
