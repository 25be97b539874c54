"""Looking up rows by node id."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse, repeat

import numpy as np
from numpy.typing import NDArray

from embinterp.errors import UnknownNameError

_MAX_CANDIDATES = 50_000


def normalize_id(text: str) -> str:
    """Return `text` in Unicode NFC form, with no-break spaces replaced by spaces."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def build_unknown_name_error(noun: str, name: str, known_names: Sequence[str]) -> UnknownNameError:
    """Build the error for a `name` that is not in `known_names`, with the closest matches."""
    candidates = known_names
    if len(known_names) > _MAX_CANDIDATES:
        candidates = [other for other in known_names if other[:3] == name[:3]][:_MAX_CANDIDATES]
    matches = difflib.get_close_matches(name, candidates, n=3, cutoff=0.5)
    hint = f"; did you mean {', '.join(map(repr, matches))}?" if matches else ""
    return UnknownNameError(f"unknown {noun} {name!r}{hint}")


class NodeIndexMixin:
    """Mixin for types with one row per node. Ids are opaque text: `7` means the id `"7"`, never row 7."""

    ids: list[str]

    @cached_property
    def index(self) -> dict[str, int]:
        """Row indices by id."""
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    def find(self, ids: Iterable[object]) -> NDArray[np.intp]:
        """Look up ids. Those without an exact match are compared after Unicode normalization.

        Parameters
        ----------
        ids
            Node ids. Other types are converted with `str`.

        Returns
        -------
        ndarray of int
            The row index of each id, or -1.
        """
        texts = list(map(str, ids))
        rows = np.fromiter(map(self.index.get, texts, repeat(-1)), np.intp, len(texts))
        unknown = np.flatnonzero(rows < 0).tolist()
        if unknown and (self._normalized_index or not "".join(texts).isascii()):
            keys = (normalize_id(texts[index]) for index in unknown)
            rows[unknown] = [self._normalized_index.get(key, self.index.get(key, -1)) for key in keys]
        return rows

    def row(self, id_: object) -> int:
        """Look up one id, by a linear scan unless `index` is already built.

        Parameters
        ----------
        id_
            A node id.

        Returns
        -------
        int
            Its row index.

        Raises
        ------
        UnknownNameError
            If an id is unknown.
        """
        if "index" not in vars(self):
            with suppress(ValueError):
                return self.ids.index(str(id_))
        return int(self.rows([id_])[0])

    def rows(self, ids: Iterable[object]) -> NDArray[np.intp]:
        """Look up ids that must all exist.

        Parameters
        ----------
        ids
            Node ids. Other types are converted with `str`.

        Returns
        -------
        ndarray of int
            The row index of each id.

        Raises
        ------
        UnknownNameError
            If an id is unknown.
        """
        ids = list(ids)
        rows = self.find(ids)
        if (rows < 0).any():
            raise build_unknown_name_error("node", str(ids[int(np.argmax(rows < 0))]), self.ids)
        return rows

    @cached_property
    def _normalized_index(self) -> dict[str, int]:
        return {normalize_id(id_): self.index[id_] for id_ in filterfalse(str.isascii, self.ids)}
