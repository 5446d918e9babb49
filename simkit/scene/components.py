"""The components that drawing needs. A component has no position: its entity has."""

from dataclasses import dataclass, field

from simkit import errors
from simkit.scene.mesh import Material, Mesh
from simkit.space.frustum import perspective
from simkit.space.transforms import Floats


@dataclass
class MeshRenderer:
    """Draws one mesh where its entity is."""

    mesh: Mesh
    material: Material = field(default_factory=Material)

    def __post_init__(self) -> None:
        errors.instance("mesh", self.mesh, Mesh)
        errors.instance("material", self.material, Material)


@dataclass
class Camera:
    """Looks along its entity's -z axis. `fov_deg` is vertical.

    Jitter is measured `probe_distance_m` ahead, where the nearest thing in this camera's view is.
    With `whole_box`, scenery fills the box instead of fading into fog at the view distance.
    """

    fov_deg: float = 60.0
    near_m: float = 0.1
    far_m: float = 4096.0
    probe_distance_m: float = 1.0
    whole_box: bool = False

    def __post_init__(self) -> None:
        errors.within("fov_deg", self.fov_deg, 1e-3, 179)
        errors.positive("probe_distance_m", self.probe_distance_m)
        if errors.finite("far_m", self.far_m) <= errors.positive("near_m", self.near_m):
            raise errors.SimkitError(f"far_m={self.far_m} must lie beyond near_m={self.near_m}")

    def clip_from_eye(self, aspect: float) -> Floats:
        return perspective(self.fov_deg, aspect, self.near_m, self.far_m)
