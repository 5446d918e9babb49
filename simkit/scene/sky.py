"""The light and air of a scene."""

from dataclasses import dataclass

from simkit.scene.mesh import Color, Material, Mesh

# One triangle that covers the screen. Its shader colours each pixel by the direction of its ray.
SKY_MESH = Mesh([(-1, -1, 0), (3, -1, 0), (-1, 3, 0)], [0, 1, 2])
SKY_MATERIAL = Material(shader="sky")


@dataclass
class Sky:
    """Directions are in the world frame. Fog takes the colour of the horizon."""

    zenith: Color = "#3f7fd0"
    horizon: Color = "#cfe2f2"
    toward_sun: tuple[float, float, float] = (-0.35, 0.78, 0.52)
    up: tuple[float, float, float] = (0.0, 1.0, 0.0)
    fog: bool = True
