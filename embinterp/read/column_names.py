"""The meaning of column names. Within a word list, earlier words have priority."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import permutations

_split = str.split

SOURCES = _split("source src from origin head subject sender start citing bait regulator u")
TARGETS = _split("target dst dest destination tgt trg to tail object receiver recipient end cited prey v")
IDS = _split("node vertex id")
NODES = IDS + _split("key name entity user word token gene protein paper")
LABELS = _split("community class cluster group category label target membership partition module")
LABELS += _split("modularityclass topic department club tag genre type")
TIMES = _split("time timestamp year date datetime unixtime unixts")
MEASURES = _split("weight value count score rating")
TEXTS = _split("word text title abstract description content summary bio")
RELATIVES = _split("friend follower followee neighbor neighbour parent child manager supervisor ego alter")
"""Words for a node of the same type as the other endpoint."""

_PEOPLE = _split("user customer client buyer member person author actor student reviewer patient investor")
_ITEMS = _split("item movie film product book song track album artist business paper article course drug job")
_ITEMS += _split("disease gene anime recipe game post video show news app repo hotel restaurant place venue")
_ITEMS += _split("store tag question")
_OTHERS = _split("item author person actor movie drug disease product customer index column col relation")
_OTHERS += ["keyword"]
_KNOWN = {*SOURCES, *TARGETS, *NODES, *LABELS, *TIMES, *MEASURES, *TEXTS, *RELATIVES, *_OTHERS} - {"u", "v"}
_FILLERS = _split("id idx node name index a b")
DIRECTED_AFFIXES = _split("source/target src/dst src/dest src/tgt from/to start/end origin/destination")
SYMMETRIC_AFFIXES = _split("a/b 1/2 i/j u/v x/y left/right first/second follower/followee parent/child")


@lru_cache(maxsize=4096)
def split_words(name: str) -> tuple[str, ...]:
    """Split a column name into lower-case words and numbers, without a unit or a Neo4j type annotation.

    >>> split_words("edgeWeight2 (km)"), split_words("person:START_ID(User)")
    (('edge', 'weight', '2'), ('start', 'id'))
    """
    name = re.sub(r".*(?=:(START|END)_ID)|(?<=.)\(.*\)$|:(int|long|float|double|string)$", "", name[:100])
    return tuple(map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\0-\x7f]+", name)))


@lru_cache(maxsize=4096)
def get_stem(name: str) -> str:
    """Reduce a column name to its meaning, ignoring case, numbering, plurals and filler words.

    >>> [get_stem(name) for name in ("FromNodeId", ":START_ID", "node_1", "Communities", "ID")]
    ['from', 'start', 'node', 'community', 'id']
    """
    words = [word for word in split_words(name) if not word.isdecimal()]
    joined = "".join(word for word in words if word not in _FILLERS) or "".join(words[:1])
    suffixes = (("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("id", ""))
    forms = (joined.removesuffix(old) + new for old, new in suffixes if joined.endswith(old))
    return next((form for form in forms if form in _KNOWN), joined)


def is_known_name(name: str) -> bool:
    return get_stem(name) in _KNOWN


def is_header_word(cell: str) -> bool:
    """Return whether `cell` is a known column name without digits or a suffix in parentheses, as ids have."""
    return is_known_name(cell) and not re.search(r"\d|(?<!_ID)\(", cell)


def is_weight_name(name: str) -> bool:
    return not {"weight", "weights", "edgeweight"}.isdisjoint(split_words(name))


def is_index_name(name: str) -> bool:
    """Return whether pandas or R gives `name` to a column of row labels."""
    return re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__|\.\.\.1", name) is not None


def get_node_type(name: str) -> str:
    """Return the node type of an id column: `user` for `userId`, `uid` and `:START_ID(User)`."""
    if id_space := re.search(r"ID\((\w+)\)$", name):
        return id_space[1].lower()
    stem = re.sub(r"^(source|target)(?=....)", "", get_stem(name))
    return {"uid": "user", "iid": "item"}.get(stem, stem.removesuffix("id"))


def find_node_types(first_name: str, second_name: str) -> tuple[str, str] | None:
    """Return the node types of two id columns, if their names show that the types differ.

    >>> find_node_types("userId", "movie_id"), find_node_types("user", "author")
    (('user', 'movie'), None)
    """
    types = get_node_type(first_name), get_node_type(second_name)
    are_declared = "_ID(" in first_name and "_ID(" in second_name
    are_known = set(types) <= {*_PEOPLE, *_ITEMS} and not set(types) <= set(_PEOPLE)
    return types if types[0] != types[1] and (are_declared or are_known) else None


def find_column(names: list[str], stems: Sequence[str], columns: Iterable[int]) -> int | None:
    """Return the first of `columns` whose name has the earliest of `stems`."""
    columns_by_stem = {get_stem(names[column]): column for column in reversed(list(columns))}
    return next((columns_by_stem[stem] for stem in stems if stem in columns_by_stem), None)


def find_endpoint_names(names: list[str], columns: Iterable[int]) -> tuple[int, int] | None:
    """Return the `columns` named like `source` and `target`, or like `from_city` and `to_city`."""
    columns = list(columns)
    source, target = find_column(names, SOURCES, columns), find_column(names, TARGETS, columns)
    if source is not None and target is not None:
        return source, target
    return find_name_pair(names, columns, DIRECTED_AFFIXES)


def find_name_pair(names: list[str], columns: list[int], affixes: list[str]) -> tuple[int, int] | None:
    """Return the first two `columns` whose names differ only by a pair of `affixes`."""
    for first, second in permutations(columns[:40], 2):
        words = split_words(names[first]), split_words(names[second])
        differences = [f"{left}/{right}" for left, right in zip(*words, strict=False) if left != right]
        if len(words[0]) == len(words[1]) and len(differences) == 1 and differences[0] in affixes:
            is_series = differences == ["1/2"] and any(names[first].replace("1", n) in names for n in "03")
            if not is_series:
                return first, second
    return None
