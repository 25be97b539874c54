"""The colors that figures and HTML reports share."""

import numpy as np
from numpy.typing import NDArray

INK = "#1d2433"
MUTED = "#586174"
FAINT = "#d5d9e2"
DISC = "#f2f4f8"
NO_GROUP = "#b4bac7"
POSITIVE = "#d62728"
NEGATIVE = "#1f5fd6"

# The first colors are the most distinguishable, also with red-green color blindness.
CATEGORIES = [
    *("#3b6fd4", "#f08c1d", "#17a589", "#d6455d", "#8f5fd1", "#56bde8", "#8c6239", "#e883c1", "#8db83a"),
    *("#e3bf1e", "#1f4a7a", "#a8322a", "#1d7347", "#b9a0ec", "#f4a58a", "#7fd0b0", "#7a2f72", "#7c8aa3"),
]
DARK_CATEGORIES = [
    *("#5f8ff0", "#f59b38", "#27bd9f", "#ec6379", "#a97ee6", "#7ad3f7", "#b98a5a", "#f09cd0", "#9fcb4a"),
    *("#ecd04a", "#4f86ad", "#cf5a45", "#3c9c68", "#cdbaf5", "#f8bba6", "#9fe3c8", "#b85fae", "#93a1ba"),
]
# The indices of the categories that cannot be confused with `POSITIVE` and `NEGATIVE`.
UNSIGNED_CATEGORY_INDICES = [2, 1, 4, 8, 7, 9, 6, 17, 13, 15, 12, 16]
MATCH_RAMP = ["#f6f8fc", "#b9d0f4", "#5b8fe0", "#2450b2", "#12245e"]
IMPORTANCE_RAMP = ["#fbc98e", "#ee6c35", "#b3183f"]

# Conventional element colors, for a light and for a dark background.
ELEMENTS = {
    "N": ("#2348d1", "#8fabff"),
    "O": ("#c91a1a", "#ff8f87"),
    "S": ("#8a6d00", "#ecd04a"),
    "P": ("#b45400", "#ffab5c"),
    "F": ("#15803d", "#6fdc93"),
    "Cl": ("#15803d", "#6fdc93"),
    "Br": ("#8f2d1c", "#e39a7f"),
    "I": ("#7e22ae", "#d29cf2"),
    "H": (MUTED, "#a5aec0"),
}


def assign_category_indices(sizes: NDArray[np.integer]) -> NDArray[np.intp]:
    """Return each group's index into `CATEGORIES`, by descending size. Colors repeat once all are used."""
    return np.argsort(np.argsort(-sizes, kind="stable")) % len(CATEGORIES)
