"""Roaming cameras, which leave the train and take the box along. Every world has one: "free"."""

import dataclasses
from typing import TYPE_CHECKING

from simkit.scene import Boost, Camera, Entity, FreeCameraController, Scene
from simkit.scene.flying import pilot_of
from simkit.space.transforms import decompose
from simkit.world.chase import world_from_eye

if TYPE_CHECKING:
    from simkit.world.simulation import Simulation


@dataclasses.dataclass
class Roaming:
    """Marks a root camera that, when chosen, starts from the present view and becomes the focus.

    Any other component of it that has `set_out(sim, view)` is then told which camera that was.
    """


@dataclasses.dataclass
class FreeCamera:
    """Marks the "free" camera, which borrows the lens and speed of the view that it leaves."""

    @staticmethod
    def of(world: Scene) -> Entity:
        """The world's free camera, which is added if there is none."""
        if not world.having(FreeCamera):
            world.spawn("free", Camera(), FreeCameraController(), Roaming(), FreeCamera())
        return next(iter(world.having(FreeCamera)))

    def set_out(self, sim: "Simulation", view: Entity) -> None:
        free, lens, pilot = self.of(sim.world), view.get(Camera) or Camera(), pilot_of(view)
        free.add(dataclasses.replace(lens))
        if pilot and (boost := pilot[0].get(Boost)):  # The boost itself stays with the ship.
            fov_deg = dict(boost.normal_fov_deg).get(view, lens.fov_deg)
            free.add(dataclasses.replace(lens, fov_deg=fov_deg))
            free.add(dataclasses.replace(pilot[1], speed_mps=boost.normal_speed_mps))
        elif pilot:
            free.add(dataclasses.replace(pilot[1]))
        else:  # A second's flight reaches the nearest thing in view, however far off that is.
            free.add(
                FreeCameraController(max(FreeCameraController.speed_mps, lens.probe_distance_m))
            )


def set_out(sim: "Simulation", camera: Entity, view: Entity | None) -> None:
    """Put a roaming `camera` where `view` is; by default, where the focus's last camera is."""
    view = view or [sim.focus, *(e for e in sim.focus.root.walk() if e.get(Camera))][-1]
    camera.position_m, camera.rotation, _ = decompose(world_from_eye(sim.world, view))
    camera.in_render_frame = False
    for component in camera.components:
        if hasattr(component, "set_out"):
            component.set_out(sim, view)


def steer(sim: "Simulation", dt_s: float) -> bool:
    """Apply the inputs outside a tick, and say whether the focus moved. Only "free" may."""
    focus, inputs = sim.focus, sim.inputs
    drag_px, inputs.drag_px = inputs.drag_px, (0.0, 0.0)
    if carrier_of(focus) is not focus:
        return False
    before_m = focus.position_m
    controller = focus.get(FreeCameraController) or FreeCameraController()
    controller.look(focus, drag_px)
    if focus.get(FreeCamera):
        controller.move(focus, inputs.keys, dt_s)
    return bool((focus.position_m != before_m).any())


def carrier_of(camera: Entity) -> Entity | None:
    """What the user moves about while looking through `camera`, if anything."""
    if camera.get(Roaming):
        return camera
    pilot = pilot_of(camera)
    return pilot[0] if pilot else None
