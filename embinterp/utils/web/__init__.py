"""Offline HTML pages: the template, style sheet and scripts that the reports of both packages share."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources
from string import Template
from typing import Any

from embinterp.utils import palette
from embinterp.utils.output_file import SIGNATURE

_SHARED_SCRIPTS = ("dom.js", "widgets.js", "url_state.js", "scene_painter.js", "graph_view.js")


@dataclass(frozen=True, repr=False)
class Frame:
    """An HTML page that a notebook displays in a sandboxed iframe of `height` pixels."""

    page: str
    height: int

    def _repr_html_(self) -> str:
        style = f"width:100%;height:{self.height:d}px;border:0"
        sandbox = "allow-scripts allow-downloads"
        return f'<iframe sandbox="{sandbox}" style="{style}" srcdoc="{escape(self.page)}"></iframe>'


def render_page(package: str, scripts: Sequence[str], title: str, payload: dict[str, Any]) -> str:
    """Return a self-contained page made of `body.html`, `style.css` and `scripts`, resources of `package`.

    The scripts are concatenated into one module after the shared ones, and read `payload` as a constant of
    that name. They insert its strings as text nodes, never as markup.
    """
    data = json.dumps(payload, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    sources = [_read_resource(__name__, name) for name in _SHARED_SCRIPTS]
    return Template(_read_resource(__name__, "page.html")).substitute(
        title=escape(title),
        generator=SIGNATURE,
        style=_render_palette() + _read_resource(__name__, "base.css") + _read_resource(package, "style.css"),
        body=_read_resource(package, "body.html"),
        script="\n".join(sources + [_read_resource(package, name) for name in scripts]),
        data=data.replace("<", "\\u003c"),  # so that no string can close the script element
    )


def _read_resource(package: str, name: str) -> str:
    return (resources.files(package) / name).read_text(encoding="utf-8")


def _render_palette() -> str:
    """Return the colors of categories and chemical elements as CSS custom properties for both themes."""
    light, dark = (
        "".join(f"--category-{index}:{color};" for index, color in enumerate(categories))
        + "".join(f"--element-{symbol}:{colors[theme]};" for symbol, colors in palette.ELEMENTS.items())
        for theme, categories in enumerate((palette.CATEGORIES, palette.DARK_CATEGORIES))
    )
    return (
        f":root{{--category-count:{len(palette.CATEGORIES)};{light}}}\n"
        f"@media (prefers-color-scheme:dark){{:root{{{dark}}}}}\n"
    )
