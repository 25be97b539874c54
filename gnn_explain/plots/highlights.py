"""An HTML page that compares the tokens that explanations highlight with human rationales."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
from scipy.stats import rankdata

from embinterp.utils.formatting import format_cell
from gnn_explain.plots.protocols import Array

_TOP_FRACTIONS = (0.2, 0.1, 0.05)
"""A word is one shade darker for each of these top fractions that contains it."""

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>Plausibility</title>
<style>
body { font: 15px/1.55 system-ui, sans-serif; color: #1d2433 }
body { max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem 1.2rem .15rem 0; text-align: left; border-bottom: 1px solid #d5d9e2 }
small { color: #667085; display: block } h2 { margin-top: 2.5rem } h3 { margin: 0 }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 2rem; overflow-wrap: anywhere }
nav { position: sticky; top: 0; background: white; padding: .7rem 0; margin-top: 1rem }
select { font: inherit }
mark { color: inherit; border-radius: 2px } .human { background: #b9d0f4 }
.s1 { background: #feebd0 } .s2 { background: #fbc98e } .s3 { background: #f59a4b }
</style>
<h1>Explanations compared with human rationales</h1>
<p>A plausible explanation says something about the model only if it is also faithful: high in
comprehensiveness and low in sufficiency. Shades show the top 20%, 10% and 5% of the scored words.</p>"""
_SCRIPT = """<script>
const selector = document.querySelector("select");
(selector.onchange = () => document.querySelectorAll("[data-view]").forEach(
  view => view.hidden = view.dataset.view != selector.selectedIndex))();
</script></html>"""


@dataclass
class Highlights:
    """A text, its human rationale mask, and each explanation's caption and shades by name."""

    title: str
    tokens: list[str]
    rationale: Array
    views: dict[str, tuple[str, Array]] = field(default_factory=dict)

    def add_view(
        self, name: str, note: str, token_indices: Array, scores: Array, metrics: Mapping[str, float]
    ) -> None:
        """Add the `scores` of the tokens at `token_indices`. Those with the lowest score stay blank."""
        ranks = (rankdata(-scores, "min") - 1) / len(scores)
        shades = np.zeros(len(self.tokens), int)
        shades[token_indices] = (ranks[:, None] < _TOP_FRACTIONS).sum(axis=1) * (scores > scores.min())
        summary = ", ".join(f"{metric.replace('_', ' ')} {value:.2f}" for metric, value in metrics.items())
        self.views[name] = f"{note}; {summary}", shades


def render_highlights_page(table: Sequence[Mapping[str, Any]], texts: Sequence[Highlights]) -> str:
    """Return a self-contained page with `table`, an explanation menu and `texts`."""
    parts = [_HEAD, "<table><tr>", *(_render_element("th", name.replace("_", " ")) for name in table[0])]
    parts += [
        "<tr>" + "".join(_render_element("td", format_cell(value)) for value in row.values()) for row in table
    ]
    parts += [
        "</table><nav><label>Explanation: <select>",
        *(_render_element("option", name) for name in texts[0].views),
    ]
    parts.append("</select></label></nav>")
    for text in texts:
        rationale_html = _render_tokens(text.tokens, text.rationale.astype(int), ["", "human"])
        parts += [_render_element("h2", text.title), '<div class="pair"><div><h3>Human rationale</h3>']
        parts.append(
            f"<small>{text.rationale.sum():,} of {len(text.tokens):,} tokens</small>{rationale_html}</div>"
        )
        for index, (name, (note, shades)) in enumerate(text.views.items()):
            parts.append(f'<div data-view="{index}"{" hidden" * (index > 0)}>')
            parts += [_render_element("h3", name), _render_element("small", note)]
            parts += [_render_tokens(text.tokens, shades, ["", "s1", "s2", "s3"]), "</div>"]
        parts.append("</div>")
    return "\n".join([*parts, _SCRIPT])


def _render_element(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def _render_tokens(tokens: list[str], shades: Array, styles: list[str]) -> str:
    starts = np.flatnonzero(np.diff(shades, prepend=-1)).tolist()
    runs = [
        (styles[shades[start]], escape(" ".join(tokens[start:stop])))
        for start, stop in zip(starts, [*starts[1:], len(tokens)], strict=True)
    ]
    words = (f'<mark class="{style}">{text}</mark>' if style else text for style, text in runs)
    return f"<p>{' '.join(words)}</p>"
