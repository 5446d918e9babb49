"""Paces frames to what a browser can draw, so that a slow tab costs frames and not latency.

The browser draws only the newest frame that it has, and answers three times a second with how many
it skipped. An answer for every frame would cost a third of the frame rate: each one makes
JupyterLab repaint its Busy light.
"""

_SHORTEST_S, _LONGEST_S = 1 / 60, 0.15
_PATIENCE_S = 1.0


class Pace:
    def __init__(self) -> None:
        self.interval_s = 1 / 30
        self._due_s = 0.0
        self._unanswered_since_s: float | None = None

    def allows(self, now_s: float) -> bool:
        """After a second of silence, only one frame a second goes out, to find a lost browser."""
        since_s = self._unanswered_since_s
        silent = since_s is not None and now_s - since_s > _PATIENCE_S
        return now_s >= self._due_s + (_PATIENCE_S if silent else 0.0)

    def sent(self, now_s: float) -> None:
        # A little lateness is made up, because the loop only looks now and then.
        self._due_s = max(self._due_s, now_s - _SHORTEST_S) + self.interval_s
        if self._unanswered_since_s is None:
            self._unanswered_since_s = now_s

    def answered(self, skipped: int) -> None:
        factor = 0.85 if not skipped else min(1 + 0.06 * skipped, 1.5)
        self.interval_s = min(max(self.interval_s * factor, _SHORTEST_S), _LONGEST_S)
        self._unanswered_since_s = None
