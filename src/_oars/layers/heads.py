"""How the layers of attention divide their features."""

from _oars.layers.base import Layer


def head_size(layer: Layer, embed_dim: int, num_heads: int) -> int:
    if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
        raise AssertionError(
            f"{type(layer).__name__}: embed_dim must be a positive multiple of num_heads, "
            f"got {embed_dim} and {num_heads}"
        )
    return embed_dim // num_heads
