"""The method guide lists every method, with a current support table."""

import re

from gnn_explain.methods import method_names
from scripts.maintenance import method_table


def test_the_support_table_is_current():
    page = method_table.PAGE.read_text("utf-8")
    assert method_table.update_page(page) == page, "run python -m scripts.maintenance.method_table"


def test_every_method_has_a_question_and_a_limitation():
    guide = method_table.PAGE.read_text("utf-8").split(method_table.START)[0]
    assert sorted(re.findall(r"^\| \[?`(\w+)`.* \| .+\? \| .+ \|$", guide, re.MULTILINE)) == method_names()
