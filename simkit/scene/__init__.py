"""The entity tree, its components and systems, and the meshes that they draw."""

from simkit.scene.components import Camera, MeshRenderer, MultiMeshRenderer
from simkit.scene.entity import Entity
from simkit.scene.flying import FreeCameraController
from simkit.scene.mesh import Material, Mesh, MultiMesh
from simkit.scene.systems import Tick
from simkit.scene.texture import Texture
from simkit.scene.tree import Scene

__all__ = [
    "Camera",
    "Entity",
    "FreeCameraController",
    "Material",
    "Mesh",
    "MeshRenderer",
    "MultiMesh",
    "MultiMeshRenderer",
    "Scene",
    "Texture",
    "Tick",
]
