"""The components that drawing needs. A component has no position: its entity has."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from simkit import errors
from simkit.scene.mesh import Material, Mesh, MultiMesh, Part, check_part
from simkit.space.frustum import orthographic, perspective
from simkit.space.transforms import Floats

PROJECTIONS = ("perspective", "orthographic")


@dataclass
class MeshRenderer:
    """Draws one mesh where its entity is."""

    mesh: Mesh
    material: Material = field(default_factory=Material)

    def __post_init__(self) -> None:
        check_part(self.mesh, self.material)

    @property
    def parts(self) -> Sequence[Part]:
        return ((self.mesh, self.material),)


@dataclass
class MultiMeshRenderer:
    """Draws several meshes, each with its material: a MultiMesh, or (mesh, material) pairs."""

    multi_mesh: MultiMesh

    def __post_init__(self) -> None:
        if not isinstance(self.multi_mesh, MultiMesh):
            self.multi_mesh = MultiMesh(self.multi_mesh)

    @property
    def parts(self) -> Sequence[Part]:
        return self.multi_mesh.parts


RENDERERS: tuple[type[MeshRenderer | MultiMeshRenderer], ...] = (MeshRenderer, MultiMeshRenderer)


@dataclass
class Camera:
    """Looks along its entity's -z axis. `fov_deg` is vertical.

    An "orthographic" `projection` has no field of view: it shows `height_m` at every distance.

    Jitter is measured `probe_distance_m` ahead, where the nearest thing in this camera's view is.
    With `whole_box`, scenery fills the box instead of fading into fog at the view distance.
    """

    fov_deg: float = 60.0
    near_m: float = 0.1
    far_m: float = 4096.0
    probe_distance_m: float = 1.0
    whole_box: bool = False
    projection: str = "perspective"
    height_m: float = 100.0

    def __post_init__(self) -> None:
        errors.within("fov_deg", self.fov_deg, 1e-3, 179)
        errors.one_of("projection", self.projection, PROJECTIONS)
        errors.positive("height_m", self.height_m)
        errors.positive("probe_distance_m", self.probe_distance_m)
        if errors.finite("far_m", self.far_m) <= errors.positive("near_m", self.near_m):
            raise errors.SimkitError(f"far_m={self.far_m} must lie beyond near_m={self.near_m}")

    @property
    def is_orthographic(self) -> bool:
        return errors.one_of("projection", self.projection, PROJECTIONS) == "orthographic"

    def clip_from_eye(self, aspect: float) -> Floats:
        if self.is_orthographic:
            return orthographic(self.height_m, aspect, self.near_m, self.far_m)
        return perspective(self.fov_deg, aspect, self.near_m, self.far_m)
