"""Workbooks, written here as minimal SpreadsheetML."""

import io
import zipfile

import pytest

from embinterp.errors import InputError
from embinterp.read import AmbiguousInputError, read_communities, read_graph

EDGE_ROWS = [["Survey of 2024"], [], ["from", "to", "weight"], [1, "007", 2.5], ["007", "a, b", 1]]


def format_cell(value, reference):
    if isinstance(value, str):
        return f'<c r="{reference}" t="inlineStr"><is><t>{value}</t></is></c>'
    return f'<c r="{reference}"><v>{value}</v></c>'


def format_row(values, number):
    return "".join(format_cell(value, f"{chr(65 + index)}{number}") for index, value in enumerate(values))


def build_workbook(sheets, extra_xml="", merges=""):
    buffer, schema = io.BytesIO(), "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(buffer, "w") as archive:
        entries, relations = "", ""
        for index, (name, rows) in enumerate(sheets.items(), 1):
            entries += f'<sheet name="{name}" sheetId="{index}" r:id="r{index}"/>'
            relations += (
                f'<Relationship Id="r{index}" Type="{schema}/worksheet" Target="worksheets/s{index}.xml"/>'
            )
            xml = "".join(f'<row r="{i}">{format_row(row, i)}</row>' for i, row in enumerate(rows, 1))
            archive.writestr(
                f"xl/worksheets/s{index}.xml",
                f"<worksheet><sheetData>{xml}{extra_xml}</sheetData>{merges}</worksheet>",
            )
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{schema}"><sheets>{entries}</sheets></workbook>'
        )
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{relations}</Relationships>")
        root = f'<Relationship Id="r" Type="{schema}/officeDocument" Target="xl/workbook.xml"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
    return buffer.getvalue()


def test_sheets_are_chosen_by_name(write_file, get_edge_weights):
    path = write_file(
        build_workbook({"Nodes": [["id", "label"], [1, "x"], ["007", "y"]], "Edges": EDGE_ROWS})
    )
    graph = read_graph(path)
    assert get_edge_weights(graph) == {"007-1": 2.5, "007-a, b": 1}
    assert read_communities(path, graph).labels().tolist() == [0, 1, -1]


def test_several_sheets_need_the_option(write_file):
    path = write_file(build_workbook({"May": EDGE_ROWS, "June": [["p", "q"]], "Empty": []}))
    with pytest.raises(AmbiguousInputError, match=r"--sheet May.*--sheet June` for the sheet 'June'$"):
        read_graph(path)
    assert read_graph(path, sheet="June").ids == ["p", "q"]
    with pytest.raises(InputError, match="--sheet must be one of"):
        read_graph(path, sheet="July")


def test_a_merged_cell_applies_to_each_of_its_rows(write_file, get_edge_weights):
    merges = '<mergeCells><mergeCell ref="A2:A3"/></mergeCells>'
    content = build_workbook({"Edges": [["from", "to"], ["a", "b"], ["", "c"]]}, merges=merges)
    assert get_edge_weights(read_graph(write_file(content))) == {"a-b": 1, "a-c": 1}


def test_a_distant_cell_is_rejected_before_allocation(write_file):
    distant_row = f'<row r="1000000">{format_cell(1, "XFD1000000")}</row>'
    with pytest.raises(InputError, match="the limit"):
        read_graph(write_file(build_workbook({"Edges": EDGE_ROWS}, distant_row)))
