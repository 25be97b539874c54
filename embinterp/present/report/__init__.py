"""The offline HTML report of a run. Its markup, styles and scripts are resources of this package."""

from embinterp.analysis.run_analysis import RunAnalysis
from embinterp.present.report.payload import build_payload
from embinterp.storage.run_record import RunRecord
from embinterp.utils.web import render_page

_SCRIPTS = ("data.js", "scenes.js", "lists.js", "details.js", "heatmap.js", "summary.js", "main.js")


def render_report(record: RunRecord) -> str:
    """Return the HTML of the report."""
    payload = build_payload(RunAnalysis.from_record(record))
    return render_page(__name__, _SCRIPTS, f"{payload['title']} · embinterp report", payload)
