"""The generated reference matches the code, and every public call is documented."""

import dataclasses
import inspect
import re
from typing import is_typeddict

import pytest

from gnn_explain.methods import get_method_class, method_names
from scripts.maintenance import public_api as api
from scripts.maintenance.reference import get_page_path, render_page


def list_docstring_gaps(call, requires_example):
    """Return the sections and parameters that the docstring of a function, method or class lacks.

    `Raises` is required of a body with a `raise` statement. For a method without parameters, the summary
    states the result.
    """
    signature, sections = api.get_signature(call), api.parse_sections(inspect.getdoc(call))
    required_titles = ["Summary"] + ["Examples"] * requires_example
    if not inspect.isclass(call) and (signature.parameters or requires_example):
        required_titles += ["Returns"] * (signature.return_annotation != "None")
        required_titles += ["Raises"] * bool(re.search(r"^ +raise ", inspect.getsource(call), re.MULTILINE))
    descriptions = api.get_descriptions(call)
    return [title for title in required_titles if not sections.get(title)] + [
        f"parameter {name}" for name in signature.parameters if not descriptions.get(name)
    ]


def list_public_calls(package):
    """Yield each public call's path, the call, and whether it requires an example."""
    members_by_path = {}
    for path, item in api.list_public_objects(package).items():
        if inspect.isfunction(item):
            yield path, item, True
        elif not (issubclass(item, Exception) or is_typeddict(item)):
            yield path, item, True
            members_by_path[path] = api.list_members(item)
    if package == "gnn_explain":
        members_by_path |= {name: api.list_explainer_calls(get_method_class(name)) for name in method_names()}
    for path, members in members_by_path.items():
        for name, member in members.items():
            if not isinstance(member, api.PROPERTY_TYPES):
                yield f"{path}.{name}", member, False


@pytest.mark.parametrize("package", api.PACKAGES)
def test_reference_is_current(package):
    is_current = get_page_path(package).read_text(encoding="utf-8") == render_page(package)
    assert is_current, "run `python -m scripts.maintenance.reference`"


@pytest.mark.parametrize("package", api.PACKAGES)
def test_public_calls_are_documented(package):
    gaps = [
        f"{path}: {', '.join(names)}"
        for path, call, requires_example in list_public_calls(package)
        if (names := list_docstring_gaps(call, requires_example))
    ]
    assert not gaps, "\n".join(gaps)


def test_explainer_settings_are_documented():
    assert not [
        f"{name}.{field.name}"
        for name in method_names()
        for field in dataclasses.fields(get_method_class(name))
        if field.init and not api.get_descriptions(get_method_class(name)).get(field.name)
    ]


def test_docstring_gaps_are_detected():
    def divide(numerator: float, denominator: float, **options: int) -> float:
        """Divide two numbers.

        Parameters
        ----------
        numerator, **options
            Documented.
        """
        raise ZeroDivisionError

    assert list_docstring_gaps(divide, True) == ["Examples", "Returns", "Raises", "parameter denominator"]
