"""The kinds of block."""

from typing import NamedTuple

import numpy as np

from simkit import errors


class Block(NamedTuple):
    name: str
    top: str
    side: str


# A block's id is its place here.
BLOCKS = (
    Block("air", "#000000", "#000000"),
    Block("stone", "#8d9096", "#868a91"),
    Block("dirt", "#8a6644", "#8a6644"),
    Block("grass", "#6fae4b", "#66963f"),
    Block("sand", "#dccd96", "#d3c38b"),
    Block("leaves", "#3f8a3c", "#3a7f39"),
    Block("wood", "#8b6b3f", "#64482b"),
    Block("gravel", "#97917f", "#8a8474"),
)
_NAMES = [block.name for block in BLOCKS]

# [id, 0] is the top's colour and [id, 1] that of the other faces.
COLORS = np.array(
    [[list(bytes.fromhex(color[1:])) for color in (b.top, b.side)] for b in BLOCKS], np.uint8
)


def block_id(name: str) -> int:
    return _NAMES.index(errors.one_of("block", name, _NAMES))
