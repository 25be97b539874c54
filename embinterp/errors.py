"""Exception types for user errors. Each has a one-line message that names the cause."""


class EmbinterpError(ValueError):
    """The base class of user errors. The command line prints it without a traceback."""


class InputError(EmbinterpError):
    """A graph, label, attribute or embedding input cannot be read safely."""


class SettingsError(EmbinterpError):
    """An option is out of range, or exceeds the capacity of the graph or the machine."""


class UnknownNameError(EmbinterpError):
    """A node, dimension or community does not exist."""


class RunError(EmbinterpError):
    """An output cannot be written, or a run is damaged or has a newer format."""


class MissingDependencyError(EmbinterpError, ImportError):
    """A library that the call requires is not installed, or does not work on this Python version."""
