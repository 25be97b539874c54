"""Creation and saving of Matplotlib figures, without pyplot."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from embinterp.errors import SettingsError
from embinterp.utils.output_file import SIGNATURE, create_output_file

_SUFFIXES = (".png", ".svg", ".pdf")
_DPI = 150


class NotebookFigure(Figure):
    """A figure that a notebook displays even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def check_figure_path(path: Path) -> None:
    """Raise `SettingsError` unless `path` has the suffix of a supported format."""
    if path.suffix.lower() not in _SUFFIXES:
        raise SettingsError(f"a figure's file must end in {', '.join(_SUFFIXES)}, got {path.name!r}")


def save_figure(figure: Figure, path: Path, overwrite: bool) -> None:
    """Write `figure` atomically, in the format of the suffix of `path`."""
    check_figure_path(path)
    image = io.BytesIO()  # Matplotlib's PDF writer would mask a full disk with an unrelated exception
    figure.savefig(image, format=path.suffix[1:].lower(), dpi=_DPI, metadata={"Creator": SIGNATURE})
    with create_output_file(path, overwrite) as staging_path:
        staging_path.write_bytes(image.getvalue())
