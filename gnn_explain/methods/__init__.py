"""The explanation methods. Each is a module of this package, named after it, with one `Method` class."""

from __future__ import annotations

import importlib
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from embinterp.utils.registry import list_module_names
from gnn_explain.errors import SettingsError, UnknownNameError

if TYPE_CHECKING:
    from gnn_explain.methods._base import Method
    from gnn_explain.results.serialization import File

DEFAULT_METHOD = "shapley"


def method_names() -> list[str]:
    """List the explanation methods.

    Returns
    -------
    list of str
        The names that `explain` accepts, in alphabetical order.

    Examples
    --------
    >>> "shapley" in method_names()
    True
    """
    return list(list_module_names(__name__))


def get_method_class(name: str) -> type[Method]:
    """Import and return the class of the method `name`."""
    if name not in method_names():
        raise UnknownNameError(f"there is no method {name!r}; choose from {', '.join(method_names())}")
    members = vars(importlib.import_module(f"{__name__}.{name}")).values()
    return next(item for item in members if isinstance(item, type) and getattr(item, "name", None) == name)


def get_method(method: str | Method, **settings: object) -> Any:
    """Create a configured method.

    Parameters
    ----------
    method
        One of `method_names()`, or a method to copy with new `settings`.
    settings
        Values for the fields of the method's class.

    Returns
    -------
    Method
        An instance of the method's class, which `explain` accepts. Amortized methods also have `fit`.

    Raises
    ------
    UnknownNameError
        If there is no such method.
    SettingsError
        If a setting is unknown or out of range, or if the method is already fitted.

    Examples
    --------
    >>> get_method("occlusion", of="nodes").of
    'nodes'
    """
    from gnn_explain.methods._base import Method

    method_type = type(method) if isinstance(method, Method) else get_method_class(method)
    valid_names = _get_setting_names(method_type)
    if unknown_name := next((name for name in settings if name not in valid_names), None):
        message = (
            f"{method_type.name} has no setting {unknown_name!r}; it has {', '.join(valid_names) or 'none'}"
        )
        owners = [
            name for name in method_names() if unknown_name in _get_setting_names(get_method_class(name))
        ]
        raise SettingsError(message + f". Methods with that setting: {', '.join(owners)}" * bool(owners))
    values: dict[str, Any] = settings
    if not isinstance(method, Method):
        return method_type(**values)
    if settings and getattr(method, "network_", None) is not None:
        raise SettingsError(f"{method_type.name} is already fitted, so its settings cannot change")
    return replace(method, **values) if settings else method


def load_method(path: File) -> Any:
    """Read a fitted method.

    Parameters
    ----------
    path
        A file that the method's `save` wrote.

    Returns
    -------
    Amortized
        The fitted method, which `explain` accepts.

    Raises
    ------
    InputError
        If the file is missing or damaged, or holds something else.

    Examples
    --------
    >>> method = load_method("fitted.npz")  # doctest: +SKIP
    """
    from gnn_explain.results.serialization import read_archive

    content = read_archive(path, "a fitted method")
    return get_method(content["name"], **content["settings"]).restore_network(
        content["shape"], content["state"]
    )


def _get_setting_names(method_type: type[Method]) -> list[str]:
    return [setting.name for setting in fields(method_type) if setting.init]
