"""Generate docs/PACKAGE/reference.md from the signatures, docstrings and commands of both packages.

python -m scripts.maintenance.reference
"""

import dataclasses
import importlib
import inspect
import math
import re
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any, TypeAliasType, get_args, get_type_hints, is_typeddict

import typer

from embinterp.cli.read_options import READING
from embinterp.core.settings import Settings
from embinterp.read.options import ReadOptions
from gnn_explain.methods import get_method_class, method_names
from scripts.maintenance import public_api as api

DOCS_DIRECTORY = Path(__file__).resolve().parents[2] / "docs"
_MAX_SIGNATURE_LENGTH = 100
_ENTRY_SECTIONS = ("Parameters", "Other Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")

type Blocks = Iterator[str]
"""Markdown blocks, which are joined by blank lines."""


def render_page(package: str) -> str:
    """Return the reference of `package` as Markdown."""
    objects = api.list_public_objects(package)
    method_types = [get_method_class(name) for name in method_names()] if package == "gnn_explain" else []
    documented_types = [*filterfalse(is_typeddict, objects.values()), *method_types]
    related_types = [item for item in _collect_types(objects.values()) if item not in documented_types]
    parts = {
        "Commands": _render_commands(package),
        "Functions": _render_objects(
            {path: item for path, item in objects.items() if inspect.isfunction(item)}
        ),
        "Classes": _render_objects({path: item for path, item in objects.items() if _is_regular_class(item)}),
        "Explainers": _render_explainers(method_types),
        "Returned types": _render_returned_types(related_types),
        "Keyword options": _render_option_types(filter(is_typeddict, related_types)),
        "Type aliases": _render_aliases([item for item in related_types if isinstance(item, TypeAliasType)]),
    }
    texts = {title: text for title, blocks in parts.items() if (text := "\n\n".join(filter(None, blocks)))}
    contents = [
        f"- **{_link_heading(title)}** " + ", ".join(map(_link_heading, re.findall(r"^### (.*)", text, re.M)))
        for title, text in texts.items()
    ]
    blocks = [
        f"# Reference of `{package}`",
        "Generated from the code by `python -m scripts.maintenance.reference`. Do not edit it.",
        "\n".join(map(str.rstrip, contents)),
        *(f"## {title}\n\n{text}" for title, text in texts.items()),
    ]
    return "\n\n".join(blocks) + "\n"


def get_page_path(package: str) -> Path:
    return DOCS_DIRECTORY / package / "reference.md"


def compute_anchor(heading: str) -> str:
    """Return the fragment that GitHub assigns to a Markdown heading."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _collect_types(objects: Iterable[Any]) -> list[Any]:
    """Return the classes that `objects` return, transitively, and the aliases and options they take."""
    pending, types = list(objects), []
    while pending:
        for item in _list_referenced_types(pending.pop()):
            if item not in types:
                types.append(item)
                pending.append(item)
    return sorted(types, key=lambda item: item.__name__)


def _list_referenced_types(owner: Any) -> Iterator[Any]:
    if is_typeddict(owner):
        yield from api.list_bases(owner)
    elif isinstance(owner, TypeAliasType):
        yield from filterfalse(inspect.isclass, api.find_types(api.get_alias_source(owner), owner.__module__))
    else:
        calls = [owner, *api.list_members(owner).values()] if inspect.isclass(owner) else [owner]
        for call in filter(_has_signature, calls):
            signature = api.get_signature(call)
            yield from api.find_types(signature.return_annotation, call.__module__)
            yield from filterfalse(_is_regular_class, api.find_types(signature, call.__module__))


def _is_regular_class(item: Any) -> bool:
    return inspect.isclass(item) and not is_typeddict(item)


def _has_signature(item: Any) -> bool:
    if inspect.isclass(item):
        return inspect.isfunction(item.__init__)
    return inspect.isroutine(item) and not isinstance(item, api.PROPERTY_TYPES)


def _render_commands(package: str) -> Blocks:
    program = typer.main.get_command(importlib.import_module(f"{package}.cli.app").app)
    root_context = typer.Context(program, info_name=package.replace("_", "-"))
    yield (
        "An error prints one line on stderr, and exits with status 1, or 2 for invalid usage. "
        f"`{root_context.info_name} COMMAND --help` prints the tables below."
    )
    read_option_rows: list[tuple[str, str]] = []
    for name, command in program.commands.items():
        context = typer.Context(command, root_context, name)
        rows = {
            parameter.name: (f"`{re.sub(r' <\w+>$', '', record[0])}`", record[1])
            for parameter in command.params
            if (record := parameter.get_help_record(context))
        }
        usage = " ".join(command.collect_usage_pieces(context)).replace("{", "").replace("}", "")
        yield f"### `{context.command_path}`"
        yield inspect.cleandoc(command.help)
        yield f"```text\n{context.command_path} {usage}\n```"
        if rows.keys() >= READING.keys():
            read_option_rows = [rows.pop(option_name) for option_name in READING]
            yield f"It also takes the {_link_heading('graph input options')}."
        yield _format_table(["Argument or option", "Description"], list(rows.values()))
    if read_option_rows:
        yield "### Graph input options"
        yield _format_table(["Option", "Description"], read_option_rows)


def _render_objects(objects: dict[str, Any]) -> Blocks:
    for path, item in objects.items():
        yield f"### `{item.__name__}`"
        if item is Settings:
            yield f"```python\n{path}(**fields)\n```"
        elif _has_signature(item):
            yield _format_signature(path, item)
        else:
            yield f"```python\nclass {path}({', '.join(base.__name__ for base in item.__bases__)})\n```"
        yield from _render_docstring(item)
        if item is Settings:
            yield _format_settings_table()
        elif inspect.isclass(item):
            yield from _render_members(item, api.list_members(item))


def _render_returned_types(types: list[Any]) -> Blocks:
    for cls in filter(_is_regular_class, types):
        yield f"### `{cls.__name__}`"
        yield from _render_docstring(cls)
        annotations = api.get_field_annotations(cls)
        rows = [(f"`{name}`", f"`{text}`") for name, text in annotations.items() if not name.startswith("_")]
        yield _format_table(["Field", "Type"], rows)
        yield from _render_members(
            cls, {name: item for name, item in api.list_members(cls).items() if name in vars(cls)}
        )
        yield "".join(f"It has the members of `{base.__name__}`." for base in api.list_bases(cls))


def _render_members(cls: type, members: dict[str, Any]) -> Blocks:
    properties = {name: item for name, item in members.items() if isinstance(item, api.PROPERTY_TYPES)}
    rows = [
        (f"`{name}`", api.parse_sections(inspect.getdoc(item))["Summary"])
        for name, item in properties.items()
    ]
    yield _format_table(["Property", "Description"], rows)
    for name, method in members.items():
        if name not in properties:
            yield f"#### `{cls.__name__}.{name}`"
            yield _format_signature(name, method)
            yield from _render_docstring(method)


def _render_explainers(method_types: list[type]) -> Blocks:
    for cls in method_types:
        descriptions = api.get_descriptions(cls)
        annotations = api.get_field_annotations(cls)
        rows = [
            (f"`{field.name}`", f"`{annotations[field.name]}`", f"`{field.default!r}`", _format_range(field))
            for field in dataclasses.fields(cls)
            if field.init
        ]
        yield f"### Explainer `{cls.name}`"
        yield from _render_docstring(cls, omitted_sections=("Parameters", "Attributes"))
        yield f"Tasks: {', '.join(cls.tasks)}." + f" Requires: {', '.join(cls.needs)}." * bool(cls.needs)
        yield _format_table(
            ["Setting", "Type", "Default", "Allowed", "Description"],
            [(*row, descriptions.get(row[0].strip("`"), "")) for row in rows],
        )
        yield from _render_members(cls, api.list_explainer_calls(cls))


def _render_option_types(option_types: Iterable[type]) -> Blocks:
    descriptions = api.get_descriptions(Settings) | {
        name: get_args(annotation)[-1]
        for name, annotation in get_type_hints(ReadOptions, include_extras=True).items()
    }
    for cls in option_types:
        shared_descriptions = descriptions if cls.__module__.startswith("embinterp") else {}
        key_descriptions = shared_descriptions | api.get_descriptions(cls)
        bases = api.list_bases(cls)
        rows = [
            (
                f"`{name}`",
                f"`{re.sub(r'^Annotated.([^,]+),.*', r'\1', text)}`",
                key_descriptions.get(name, ""),
            )
            for name, text in api.get_field_annotations(cls).items()
            if not any(name in base.__optional_keys__ for base in bases)
        ]
        yield f"### `{cls.__name__}`"
        yield api.parse_sections(inspect.getdoc(cls))["Summary"]
        if bases:
            links = [_link_heading(f"`{base.__name__}`") for base in bases]
            yield f"It has the keywords of {', '.join(links)}."
        yield _format_table(["Keyword", "Type", "Description"], rows)


def _render_aliases(aliases: list[TypeAliasType]) -> Blocks:
    rows = [(f"`{alias.__name__}`", f"`{api.get_alias_source(alias)}`") for alias in aliases]
    yield _format_table(["Alias", "Type"], rows)


def _render_docstring(item: Any, omitted_sections: tuple[str, ...] = ()) -> Blocks:
    for title, text in api.parse_sections(inspect.getdoc(item)).items():
        if title == "Summary":
            yield re.sub(r"^\.\. math::\s+(.*(?:\n +.*)*)", r"```math\n\1\n```", text, flags=re.MULTILINE)
        elif title in _ENTRY_SECTIONS and title not in omitted_sections:
            entries = api.parse_entries(text).items()
            yield f"**{title}**"
            yield "\n".join(f"- `{name}`: {text}" if text else f"- {name}" for name, text in entries)
        elif title not in omitted_sections:
            yield f"**{title}**"
            yield f"```pycon\n{re.sub(r' +# doctest:.*', '', text)}\n```" if title == "Examples" else text
    if _has_signature(item):
        for option_type in filter(is_typeddict, _find_keyword_types(item)):
            names = ", ".join(f"`{name}`" for name in api.get_field_annotations(option_type))
            yield f"**Keyword options** ({_link_heading(f'`{option_type.__name__}`')}): {names}."


def _find_keyword_types(call: Any) -> Iterator[Any]:
    for parameter in api.get_signature(call).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            yield from api.find_types(parameter.annotation, call.__module__)


def _format_settings_table() -> str:
    rows = [
        (
            f"`{field.name}`",
            f"`{field.default!r}`",
            field.metadata["rule"].description,
            field.metadata["help"],
        )
        for field in dataclasses.fields(Settings)
    ]
    return _format_table(["Field", "Default", "Other allowed values", "Description"], rows)


def _format_range(field: dataclasses.Field) -> str:
    low, high = field.metadata.get("low"), field.metadata.get("high")
    if choices := field.metadata.get("choices"):
        return ", ".join(f"`{choice!r}`" for choice in choices)
    if low is None:
        return ""
    return f"at least {low:g}" if high == math.inf else f"{low:g} to {high:g}"


def _format_signature(name: str, call: Any) -> str:
    signature = api.get_signature(call)
    if inspect.isclass(call):
        signature = signature.replace(return_annotation=signature.empty)
    text = signature.format(max_width=_MAX_SIGNATURE_LENGTH - len(name), quote_annotation_strings=False)
    return f"```python\n{name}{re.sub(r'<function (\w+) at \w+>', r'\1', text)}\n```"


def _format_table(column_names: list[str], rows: list[Any]) -> str:
    lines = [column_names, ["---"] * len(column_names), *rows] if rows else []
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in line) + " |"
        for line in lines
    )


def _link_heading(heading: str) -> str:
    return f"[{heading.removeprefix('Explainer ')}](#{compute_anchor(heading)})"


def main() -> None:
    for package in api.PACKAGES:
        get_page_path(package).write_text(render_page(package), encoding="utf-8")


if __name__ == "__main__":
    main()
