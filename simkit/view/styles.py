"""Turns simkit's materials into pythreejs's."""

import re
from importlib.resources import files
from typing import NamedTuple

import pythreejs

from simkit import errors
from simkit.scene import Material

_SHADERS = files("simkit.view") / "shaders"


class Style(NamedTuple):
    """All of a material but its colour, which travels with each frame and so costs no widget."""

    shader: str
    blended: bool
    two_sided: bool
    on_top: bool
    textured: bool
    log_depth: bool

    @classmethod
    def of(cls, material: Material, log_depth: bool) -> "Style":
        flags = material.blended, material.two_sided, material.on_top, material.texture, log_depth
        return cls(material.shader, *map(bool, flags))  # A widget cannot send numpy's booleans.


def shader_material(style: Style) -> pythreejs.ShaderMaterial:
    known = sorted(f.name[:-5] for f in _SHADERS.iterdir() if f.name.endswith(".glsl"))
    body = _source(errors.one_of("shader", style.shader, known) + ".glsl")
    defines = "#define LOG_DEPTH\n" if style.log_depth else ""
    defines += "#define TEXTURED\n" if style.textured else ""
    return pythreejs.ShaderMaterial(
        vertexShader=f"#define VERTEX\n{defines}{_source('common.vert')}{body}",
        fragmentShader=f"{defines}{_source('common.frag')}{body}",
        extensions={"fragDepth": style.log_depth, "derivatives": "fwidth" in body},
        side="DoubleSide" if style.two_sided else "FrontSide",
        transparent=style.blended,
        depthWrite=not style.blended,
        depthTest=not style.on_top,
    )


def _source(name: str) -> str:
    text = (_SHADERS / name).read_text(encoding="utf-8")
    return re.sub(r'^#include "(.+)"$', lambda found: _source(found[1]), text, flags=re.MULTILINE)
