"""Blocks, and the mesher that turns arrays of them into triangles."""

from simkit.voxels.blocks import block_id

__all__ = ["block_id"]
