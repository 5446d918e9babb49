"""Streams the track's meshes: short detailed stretches near the eye, long plain ones beyond."""

import numpy as np

from simkit.rail.lineside import track_mesh
from simkit.rail.nearby import SPACING_M, TrackFinder
from simkit.scene import Material
from simkit.scene.scenery import Piece, Sight

_PLAIN_M = 4 * SPACING_M
_DETAIL_WITHIN_M = 150.0
_MATERIAL = Material()


class TrackScenery:
    def __init__(self, finder: TrackFinder) -> None:
        self._finder = finder
        self._built: dict[tuple[float, float], Piece] = {}

    def pieces(self, sight: Sight) -> list[Piece]:
        starts_m = self._finder.stretches(sight.focus_m[::2], sight.reach_m)
        close_m = self._finder.stretches(sight.eye_m[::2], _DETAIL_WITHIN_M)
        detailed = np.isin(starts_m // _PLAIN_M, close_m // _PLAIN_M)
        spans = [(start_m, SPACING_M) for start_m in starts_m[detailed].tolist()]
        plain_m = np.unique(starts_m[~detailed] // _PLAIN_M * _PLAIN_M)
        spans += [(start_m, _PLAIN_M) for start_m in plain_m.tolist()]
        # The rails never wait for a later frame: a train must not run on air.
        self._built = {span: self._built.get(span) or self._build(*span) for span in spans}
        pieces = list(self._built.values())
        starts = np.array([piece.world_from_mesh[:3, 3] for piece in pieces]).reshape(-1, 3)
        inside = np.asarray(sight.box.contains(starts))
        return [piece for piece, kept in zip(pieces, inside, strict=True) if kept]

    def _build(self, start_m: float, length_m: float) -> Piece:
        track = self._finder.track
        mesh, pose = track_mesh(track, start_m, start_m + length_m, length_m == SPACING_M)
        return Piece(mesh, _MATERIAL, pose)
