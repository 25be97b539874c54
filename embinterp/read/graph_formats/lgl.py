"""LGL: a line `# node`, then a line for each neighbor with an optional weight."""

from embinterp.read.edge_list import EdgeList, extract_weights, index_nodes
from embinterp.read.input_file import InputFile, quote_value
from embinterp.read.options import ParseOptions


def read_lgl(file: InputFile, options: ParseOptions) -> EdgeList:
    endpoints: list[str] = []
    nodes, records, lines = [], [], []
    for line_number, line in enumerate(file.read_text().split("\n"), 1):
        match line.split():
            case []:
                continue
            case ["#", source]:
                nodes.append(source)
            case [target, *weight] if nodes and len(weight) < 2:
                endpoints += nodes[-1], target
                records.append({"weight": weight[0]} if weight else {})
                lines.append(line_number)
            case _:
                raise file.build_error(f"not valid LGL: {quote_value(line)}", line_number)
    weights = extract_weights(file, records, options, lines=lines)
    return EdgeList(file, *index_nodes(nodes, endpoints), weights, False, lines)
