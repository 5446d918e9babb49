"""The lessons' exercises: check an answer, ask for a hint, or see a solution."""

from simkit.course.checking import check, exercises, hint, solution

__all__ = ["check", "exercises", "hint", "solution"]
