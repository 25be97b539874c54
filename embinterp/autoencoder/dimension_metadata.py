"""The name, scale and parent of each output dimension."""

from dataclasses import replace

from embinterp.core.dimension import Dimension
from embinterp.core.encoder import CommunityEncoder, Encoder, RotationEncoder


def describe_dimensions(encoder: Encoder, previous: list[Dimension] | None = None) -> list[Dimension]:
    """Return one entry per column of `encoder`. The leading columns keep their entries in `previous`."""
    dimensions = [Dimension(f"d{column}", "community") for column in range(encoder.n_dims)]
    if isinstance(encoder, RotationEncoder):
        dimensions[encoder.n_named :] = [replace(d, scale="residual") for d in dimensions[encoder.n_named :]]
    elif isinstance(encoder, CommunityEncoder):
        dimensions = [
            Dimension(dimension.name, _format_scale(level), None if parent < 0 else parent)
            for dimension, level, parent in zip(
                dimensions, encoder.levels.tolist(), encoder.parents.tolist(), strict=True
            )
        ]
        if encoder.background_column >= 0:
            dimensions[encoder.background_column] = Dimension("background", "background")
    previous = previous or []
    return previous + dimensions[len(previous) :]


def _format_scale(level: int) -> str:
    if level == 0:
        return "community"
    direction = "fine" if level > 0 else "coarse"
    return direction if abs(level) == 1 else f"{direction} {abs(level)}"
