"""Planets, stars and moons, how they are drawn, and how to scatter them at random."""

import itertools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from simkit.common import errors, plotting
from simkit.common.fields import Checked, choice, span
from simkit.scene.entity import Entity
from simkit.scene.mesh import Color, Material, Mesh, checked_color, rgb
from simkit.scene.renderers import MeshRenderer, Parts
from simkit.scene.scenery import Draft, effect
from simkit.scene.sky import Sky
from simkit.scene.table import Flags, Rows
from simkit.scene.tree import Scene, rows_of
from simkit.space.origin import Placements
from simkit.space.transforms import Floats, transform_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KINDS = ("planet", "star", "moon")
SURFACES = ("rock", "ocean", "gas")  # In the order of orb.glsl, where a star comes next.
_GLOW_RADII = {"planet": 1.1, "star": 7.0, "moon": 1.1}
_LIGHTS = 4
# Only the largest orbs in a picture get a dome, so that a crowd of them costs no more than its
# cards. With 64 segments, a dome falls short of its ball by a quarter of a percent of the radius.
_MOST_DOMES, _DOME_SEGMENTS = 16, 64
_LEAST_DOMED = 0.02  # Of the picture's height, for its bounds. The ball is then a few pixels wide.
MOON_CHANCE = 1 / 3
MAX_ORBS = 100_000
# Each orb may have this many draws, and borrow from a reserve that each success refills: when
# nearly every draw fails, the reserve runs out, and a hopeless request ends soon.
_DRAWS_EACH, _RESERVE = 20, 20_000
_MOON_DRAWS = 30  # Then its planet moves.
_MOON_DISTANCES = (1.0, 2.0)  # From its planet, in minimum distances.
# In minimum distances too, and under a half, so that no two orbs touch.
_RADII = {"star": (0.42, 0.48), "planet": (0.2, 0.26, 0.32, 0.38), "moon": (0.07, 0.1, 0.13)}
_LOOKS = {
    "star": [("#ffd27d", "gas"), ("#ff9d6b", "gas"), ("#a9c8ff", "gas")],
    "planet": [
        *[(color, "gas") for color in ("#e0a96d", "#6fa8e8", "#c88bd0", "#7fd6c8")],
        *[(color, "ocean") for color in ("#2f74d0", "#1f9aa8")],
        *[(color, "rock") for color in ("#d2693c", "#d8bd82")],
    ],
    "moon": [(color, "rock") for color in ("#c4c4c8", "#b9a792", "#cfe3ee")],
}


@dataclass(eq=False)
class Orb(Checked):
    """Makes its entity a distant, perfectly round body of `radius_m` and `color`.

    Its `kind` is "planet", "moon" or "star"; a star shines, and lights the others. Their `surface`
    is "rock", "ocean" or "gas". An orb is not solid.
    """

    kind: str = "planet"
    radius_m: float = 6.371e6
    color: Color = "#ffffff"
    surface: str = "rock"
    entity: Entity = field(init=False, repr=False)
    _checks = {
        "kind": choice(KINDS),
        "radius_m": span(1e-6, 1e16),
        "color": checked_color,
        "surface": choice(SURFACES),
    }

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in self._checks and hasattr(self, "entity") and self.entity.get(Orb) is self:
            self._dress(self.entity)

    def attached(self, entity: Entity) -> None:
        """Make `entity` distant, and give it the mesh that draws this orb."""
        self.entity, entity.distant = entity, True
        self._dress(entity)

    def _dress(self, entity: Entity) -> None:
        card = _card(self.kind, self.surface, self.radius_m)
        entity.add(MeshRenderer(card, _material(rgb(self.color))))

    @property
    def position_m(self) -> Floats:
        """In the world frame, for a moon too."""
        return self.entity.world_position_m

    @property
    def parent(self) -> "Orb | None":
        """A moon's planet."""
        parent = self.entity.parent
        return parent.get(Orb) if parent else None

    @property
    def children(self) -> "tuple[Orb, ...]":
        """A planet's moons."""
        return tuple(orb for child in self.entity.children if (orb := child.get(Orb)))


@effect
def light_by_stars(draft: Draft) -> None:
    """Tell the shaders of `draft` where the light comes from."""
    world, columns = draft.camera.scene, np.zeros((4, _LIGHTS))  # Each is a star and 1, or zeros.
    stars = [e for e, orb in world.having(Orb).items() if orb.kind == "star" and e.active]
    if stars:
        draft.uniforms["sunDisc"] = False  # The sky's own would be a second sun.
        places_m = world.placements(rows_of(stars), draft.vantage).positions_m
        eye_m = transform_points(draft.eye_from_vantage, places_m)
        nearest_m = eye_m[np.argsort(np.linalg.norm(eye_m, axis=1))[:_LIGHTS]]
        columns[:3, : len(nearest_m)], columns[3, : len(nearest_m)] = nearest_m.T, 1
    draft.uniforms["nearestStars"] = columns


@lru_cache(maxsize=256)
def _card(kind: str, surface: str, radius_m: float) -> Mesh:
    """Two triangles, which orb.glsl turns to the eye. Their corners span the glow, for culling."""
    signs = np.array([(-1, -1, -1), (1, -1, 1), (1, 1, -1), (-1, 1, 1)])
    look = radius_m, _GLOW_RADII[kind], len(SURFACES) if kind == "star" else SURFACES.index(surface)
    attributes = {"radiusGlowSurface": np.tile(look, (4, 1))}
    return Mesh(signs * radius_m * _GLOW_RADII[kind], [0, 1, 2, 0, 2, 3], attributes)


def domes_for(
    parts: Parts, placed: Placements, seen: Flags, distance_m: Floats, clip_from_eye: Floats
) -> tuple[Rows, Parts]:
    """The rows of those orbs among `parts` that need a dome to hide what is inside, and the domes.

    Of each part it is given where it is `placed`, whether it is `seen`, and its `distance_m`.
    """
    scales = np.linalg.norm(placed.root_from_model[:, :3, :3], axis=1).max(axis=1)
    reach_m = np.linalg.norm(parts.bounds_m[:, 1], axis=1) * scales
    is_orthographic = clip_from_eye[3, 3]
    heights = reach_m * clip_from_eye[1, 1] / (1 if is_orthographic else distance_m.clip(1e-30))
    large = np.flatnonzero(seen & (heights > _LEAST_DOMED))
    orbs = [n for n in large[np.argsort(-heights[large])] if parts.materials[n].shader == "orb"]
    # Only a part that is about as far from the eye as an orb can be inside it. One is the orb.
    rows = [
        n
        for n in orbs[:_MOST_DOMES]
        if (seen & (np.abs(distance_m - distance_m[n]) < reach_m + reach_m[n])).sum() > 1
    ]
    domes = [(_dome(parts.meshes[n]), replace(parts.materials[n], blended=False)) for n in rows]
    return np.array(rows, np.int64), Parts.of(domes)


@lru_cache(maxsize=64)
def _dome(card: Mesh) -> Mesh:
    """A sphere, which orb.glsl spreads over the near side of the orb that is drawn on `card`."""
    look = card.attributes["radiusGlowSurface"][0]
    sphere = Mesh.sphere(float(look[0]), _DOME_SEGMENTS)
    points_m, indices = sphere.positions, sphere.indices.reshape(-1, 3)
    attributes = {"radiusGlowSurface": np.tile(look, (len(points_m), 1))}
    is_top = (points_m[indices, 1] == look[0]).any(axis=-1)  # Left open, at the outline.
    return Mesh(points_m, indices[~is_top], attributes)


@lru_cache(maxsize=256)
def _material(color: tuple[float, float, float]) -> Material:
    """Two-sided, or an entity whose scale mirrors it would turn the card's back to the eye."""
    return Material(color, shader="orb", blended=True, two_sided=True)


class Orbs(list[Orb]):
    """Stars first, then each planet followed by its moon, if it has one."""

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A map from above, with +z down, on `ax` or on new axes. The dots are not to scale."""
        ax = plotting.axes(ax, 4, 4.6)
        styles = (("o", 50, "#0072b2"), ("*", 170, "#e69f00"), ("o", 12, "#999999"))
        for kind, (marker, area, color) in zip(KINDS, styles, strict=True):
            at_m = np.reshape([orb.position_m for orb in self if orb.kind == kind], (-1, 3))
            ax.scatter(at_m[:, 0] / 1e9, at_m[:, 2] / 1e9, area, color, marker=marker, label=kind)
        ax.set(xlabel="x (million km)", ylabel="z (million km)", aspect="equal")
        ax.yaxis.set_inverted(True)
        plotting.caption(ax, handles=ax.collections)
        return ax

    def __repr__(self) -> str:
        counts = Counter(orb.kind for orb in self)
        return f"Orbs({', '.join(f'{kind}s={counts[kind]}' for kind in KINDS)})"


def scatter_orbs(
    seed: int = 0,
    planets: int | tuple[int, int] = (5, 12),
    stars: int | tuple[int, int] = (1, 3),
    extent_m: float = 1e12,
    min_distance_m: float = 1e8,
    *,
    world: Scene | None = None,
) -> Orbs:
    """Fill a cube `extent_m` wide around the origin with orbs, in `world` or a scene of their own.

    The numbers of planets and stars are drawn from their ranges, both ends included. One planet in
    three, on average, has a moon as its child. All centres keep `min_distance_m` apart, and radii
    are in proportion to it. A world that still has the default sky gets a starry one. The same
    `seed` gives the same orbs.

    >>> scatter_orbs(seed=1, planets=0, stars=2)
    Orbs(planets=0, stars=2, moons=0)
    """
    rng = np.random.default_rng(errors.integer("seed", seed, 0))
    ranges = _checked_range("planets", planets), _checked_range("stars", stars)
    extent_m = errors.within("extent_m", errors.positive("extent_m", extent_m), 1, 1e16)
    min_distance_m = errors.within("min_distance_m", min_distance_m, 0, 1e16)
    world = Scene() if world is None else errors.instance("world", world, Scene)

    planet_count, star_count = (int(rng.integers(low, high + 1)) for low, high in ranges)
    kinds = ["star"] * star_count
    for has_moon in rng.random(planet_count) < MOON_CHANCE:
        kinds += ["planet", "moon"] if has_moon else ["planet"]
    unit_m = max(min_distance_m, extent_m * 1e-5)
    positions_m = _Placer(rng, extent_m, min_distance_m, unit_m).place(kinds)

    orbs, counts = Orbs(), Counter[str]()
    choices = rng.random((len(kinds), 2)).tolist()
    for n, (kind, (size, look)) in enumerate(zip(kinds, choices, strict=True)):
        radii, looks = _RADII[kind], _LOOKS[kind]
        orb = Orb(kind, radii[int(size * len(radii))] * unit_m, *looks[int(look * len(looks))])
        counts[kind] += 1
        parent = orbs[-1].entity if kind == "moon" else None
        local_m = positions_m[n] - positions_m[n - 1] if parent else positions_m[n]
        world.spawn(f"{kind} {counts[kind]}", orb, parent=parent, position_m=local_m)
        orbs.append(orb)
    if world.sky == Sky():
        world.sky = Sky.space()
    return orbs


class _Placer:
    """Draws positions until one is free. A grid of cells keeps each test to a few neighbours."""

    def __init__(
        self, rng: np.random.Generator, extent_m: float, min_distance_m: float, unit_m: float
    ) -> None:
        self.rng, self.extent_m, self.asked_m, self.unit_m = rng, extent_m, min_distance_m, unit_m
        # A moon's position is rounded again when it is added to its planet's.
        self.slack_m = 8 * float(np.spacing(extent_m))
        self.cells: dict[tuple[int, ...], list[list[float]]] = defaultdict(list)
        self.draws_left = _RESERVE

    def place(self, kinds: list[str]) -> list[Floats]:
        # Balls as wide as the distance do not overlap, and at best fill π/√18 of their space.
        across = 1 + self.extent_m / self.asked_m if self.asked_m else math.inf
        most = math.sqrt(2) * min(across, 1e6) ** 3
        if self.asked_m > self.extent_m * math.sqrt(3):  # Longer than the cube's diagonal.
            most = 1
        if len(kinds) > most:
            raise self._refusal(kinds, f"at most {math.floor(most):,} could ever fit")
        placed_m: list[Floats] = []
        for kind, following in itertools.zip_longest(kinds, kinds[1:]):
            if kind != "moon":
                family_m = self._family(following == "moon")
                if not family_m:
                    raise self._refusal(kinds, f"random draws found room for {len(placed_m):,}")
                placed_m += family_m
                self.draws_left = min(self.draws_left + _DRAWS_EACH * len(family_m), _RESERVE)
        return placed_m

    def _family(self, has_moon: bool) -> list[Floats]:
        """A free place, and one nearby if a moon needs it. Empty if none turns up."""
        while self.draws_left > 0:
            at_m = (self.rng.random(3) - 0.5) * self.extent_m
            if not self._is_free(at_m):
                continue
            moons_m = (self._beside(at_m) for _ in range(_MOON_DRAWS if has_moon else 0))
            family_m = [at_m, *itertools.islice(filter(self._is_free, moons_m), 1)]
            if len(family_m) == 1 + has_moon:
                for point in (member_m.tolist() for member_m in family_m):
                    self.cells[tuple(int(x // (2 * self.unit_m)) for x in point)].append(point)
                return family_m
        return []

    def _beside(self, planet_m: Floats) -> Floats:
        direction = self.rng.normal(size=3)
        distance_m = self.rng.uniform(*_MOON_DISTANCES) * self.unit_m
        return planet_m + direction * (distance_m / math.hypot(*direction))

    def _is_free(self, at_m: Floats) -> bool:
        self.draws_left -= 1
        point, cell_m = at_m.tolist(), 2 * self.unit_m
        if max(map(abs, point)) > self.extent_m / 2 - self.slack_m:
            return False
        gap_m = self.asked_m + self.slack_m
        spans = (range(int((x - gap_m) // cell_m), int((x + gap_m) // cell_m) + 1) for x in point)
        return not any(
            math.dist(point, other) < gap_m
            for cell in itertools.product(*spans)
            for other in self.cells.get(cell, ())
        )

    def _refusal(self, kinds: list[str], reason: str) -> errors.SimkitError:
        return errors.SimkitError(
            f"{len(kinds):,} orbs, moons included, do not fit min_distance_m={self.asked_m:g} "
            f"apart within extent_m={self.extent_m:g}: {reason}; ask for fewer orbs, a smaller "
            "min_distance_m or a larger extent_m"
        )


def _checked_range(name: str, value: Any) -> tuple[int, int]:
    ends = list(value) if isinstance(value, tuple | list | np.ndarray) else [value, value]
    if len(ends) != 2:
        raise errors.SimkitError(f"{name} must be (fewest, most), not {errors.brief(value)}")
    low, high = (errors.integer(name, end, 0, MAX_ORBS) for end in ends)
    if low > high:
        raise errors.SimkitError(f"{name} must be (fewest, most), but {low} is more than {high}")
    return low, high
