"""Exception and warning types. Every exception derives from `ValueError`."""

from embinterp.errors import EmbinterpError, InputError, SettingsError, UnknownNameError

__all__ = ["AmbiguousOutputWarning", "InputError", "SettingsError", "UnknownNameError", "UnsupportedError"]


class UnsupportedError(EmbinterpError):
    """A method cannot explain this model or task. The message names the cause and an alternative."""


class AmbiguousOutputWarning(UserWarning):
    """Neither the model's output nor the labels determine the output type; pass `output=` to select it."""
