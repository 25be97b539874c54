"""The number of dimensions at each level of the hierarchy."""

_MIN_COARSE_RATIO = 1.75  # between the sizes of adjacent coarse levels
_MIN_FINE_RATIO = 1.6  # a level with fewer dimensions would duplicate its parent level
_FINE_RATIO = 3
_MIN_LEVEL_SIZE = 2


def plan_level_sizes(n_communities: int, n_dims: int, has_coarse_structure: bool) -> list[int]:
    """Return level sizes that sum to `n_dims`: the communities first, then coarser, then finer levels.

    Splitting 25 communities into 128 parts would destroy them, so surplus dimensions form other levels.
    Without `has_coarse_structure`, they go to finer levels where possible.

    >>> plan_level_sizes(25, 127, has_coarse_structure=True)
    [25, 14, 8, 5, 3, 72]
    """
    surplus = n_dims - n_communities
    if surplus < _MIN_LEVEL_SIZE:
        return [n_dims]
    coarse_budget = surplus - _MIN_FINE_RATIO * n_communities
    if coarse_budget < 0:
        coarse = _plan_coarse_sizes(n_communities, surplus)
        remainder = surplus - sum(coarse)
        if coarse and coarse[0] + remainder < n_communities:
            return [n_communities, coarse[0] + remainder, *coarse[1:]]
        return [n_communities + remainder, *coarse]
    coarse = _plan_coarse_sizes(n_communities, int(coarse_budget)) if has_coarse_structure else []
    return [n_communities, *coarse, *_plan_fine_sizes(n_communities, surplus - sum(coarse))]


def _plan_coarse_sizes(n_communities: int, budget: int) -> list[int]:
    """Return a decreasing geometric sequence below `n_communities` whose sum is at most `budget`."""
    ratio = max(_MIN_COARSE_RATIO, 1 + n_communities / max(budget, 1))
    sizes: list[int] = []
    size = n_communities / ratio
    while size >= _MIN_LEVEL_SIZE and sum(sizes) + round(size) <= budget:
        sizes.append(round(size))
        size /= ratio
    return sizes


def _plan_fine_sizes(n_communities: int, budget: int) -> list[int]:
    sizes: list[int] = []
    size = _FINE_RATIO * n_communities
    while budget - sum(sizes) - size >= _MIN_FINE_RATIO * size:
        sizes.append(size)
        size *= _FINE_RATIO
    return [*sizes, budget - sum(sizes)]
