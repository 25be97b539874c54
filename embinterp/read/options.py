"""The options of `read_graph`. The command-line flags are derived from this declaration."""

from typing import Annotated, Any, TypedDict


class ReadOptions(TypedDict, total=False):
    """Keyword arguments of `read_graph`, each with its command-line metavariable and description.

    None selects the default. A column is given by name, or by number from 1.
    """

    format: Annotated[str | None, "NAME", "The graph's format. [default: detected from the content]"]
    source: Annotated[str | int | None, "COLUMN", "The column of each edge's first node."]
    target: Annotated[str | int | None, "COLUMN", "The column of each edge's second node."]
    weight: Annotated[str | int | None, "COLUMN", "The column or attribute of the weights, or none."]
    min_weight: Annotated[float | None, "X", "Drop edges whose weight is below X, and keep their nodes."]
    header: Annotated[bool | None, None, "Whether the first row holds the column names."]
    comment: Annotated[str | None, "CHARS", "The characters that start a comment, or none. [default: #%]"]
    missing: Annotated[str | None, "TEXT", "The value that marks a missing endpoint, or none."]
    sheet: Annotated[str | None, "NAME", "The worksheet to read from a workbook."]
    id_attribute: Annotated[str | None, "NAME", "The node attribute that gives the ids, in a graph file."]
    encoding: Annotated[str, "NAME", "The encoding of text files. [default: utf-8]"]
    directed: Annotated[bool, None, "Make walks follow the arcs."]
    bipartite: Annotated[bool | None, None, "Whether source 1 and target 1 are different nodes."]


class ParseOptions(ReadOptions, total=False):
    """The options that parsers receive: also the `Graph` that the edges extend, and whether to read pairs."""

    like: Any
    pairs_only: bool


def get_default_weight_names(options: ParseOptions) -> list[str]:
    """Return the column or attribute names that hold weights if the `weight` option is absent."""
    inherited_name = getattr(options.get("like"), "weight_option", None)
    return [inherited_name, "weight"] if inherited_name else ["weight"]


def is_unweighted(options: ParseOptions) -> bool:
    return "pairs_only" in options or options.get("weight", get_default_weight_names(options)[0]) == "none"


def has_explicit_layout(options: ParseOptions) -> bool:
    return not options.keys().isdisjoint(("format", "source", "target"))
