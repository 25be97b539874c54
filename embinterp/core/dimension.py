"""The metadata of an output dimension."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dimension:
    """One column of a fitted embedding.

    Attributes
    ----------
    name
        `d0`, `d1`, ... or `background`. It is preserved by a warm start, and so may differ from the column.
    scale
        `community` at the graph's own scale; `coarse` or `fine` at others, numbered outwards from the second
        on (`fine 2`); `background` for the dimension of the edges between communities; or `residual` for the
        dimensions of a rotation that are not aligned with a community.
    parent
        The column of the enclosing dimension at the next coarser scale, if there is such a scale.
    label
        The name stored by `Run.rename` or `fit(attributes=...)`. It is arbitrary user text.
    """

    name: str
    scale: str
    parent: int | None = None
    label: str | None = None

    @property
    def display_name(self) -> str:
        """The `label` if there is one, else the `name`. Unique within a run."""
        return self.label or self.name

    @property
    def is_named(self) -> bool:
        """Whether the dimension can represent a community, unlike a background or residual dimension."""
        return self.scale not in ("background", "residual")
