"""A column: a stack of 16x16x16 sections, with no top and no bottom."""

import numpy as np

from simkit.voxels.addressing import DIMS
from simkit.voxels.blocks import Bytes

# Blocks [y, z, x], whose flat order is that of `block_index`; or one id, if all are the same.
Section = Bytes | int
Window = tuple[slice, slice, slice]

UNTOUCHED = 255  # Stands in for a block that nobody has set.


class Column:
    """The blocks that were set in one chunk. Sections that were never touched do not exist."""

    def __init__(self) -> None:
        self.sections: dict[int, Section] = {}

    def blocks(self, level: int) -> Bytes:
        """The section that starts at y = 16 * level. Not to be written to."""
        return spread(self.sections.get(level, UNTOUCHED))

    def write(self, level: int, window: Window, ids: Section) -> bool:
        """Returns whether anything changed."""
        blocks = self.blocks(level).copy()
        if (blocks[window] == ids).all():
            return False
        blocks[window] = ids
        self.sections[level] = compact(blocks)
        return True


def compact(blocks: Bytes) -> Section:
    first = int(blocks[0, 0, 0])
    return first if (blocks == first).all() else blocks


def spread(section: Section) -> Bytes:
    return np.full(DIMS, section, np.uint8) if isinstance(section, int) else section
