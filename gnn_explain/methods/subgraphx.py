"""SubgraphX: Monte Carlo tree search for the small connected subgraph with the highest Shapley value."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import UnsupportedError
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.methods._common.budget import Budget
from gnn_explain.methods._common.connected_coalitions import CoalitionGame
from gnn_explain.results.scores import Scores

_DEFAULT_WORK = 2**32
_MAX_FINALISTS = 10


@dataclass(eq=False)
class _TreeNode:
    """A node of the search tree."""

    members: np.ndarray
    reward: float = 0.0
    visits: int = 0
    total_reward: float = 0.0
    children: list[_TreeNode] = field(default_factory=list)


@dataclass(kw_only=True)
class SubgraphX(Method):
    r"""Prune the graph by Monte Carlo tree search to a connected subgraph that contains the target.

    A move removes a low-degree node, and is selected by :math:`Q + c R \sqrt{ΣN} / (1 + N)`, with mean reward
    `Q`, visit count `N` and Shapley value `R` (in regression, its magnitude). Above `max_nodes + children`
    nodes, groups of nodes are removed greedily, so the number of moves is logarithmic in the subgraph size.
    The masks are binary, and `details` holds the subgraph's `shapley` value.

    Attributes
    ----------
    max_nodes
        The maximum size of the result.
    rollouts, children, exploration
        The number of tree descents, the number of moves per tree node, and `c`.
    samples
        The number of coalitions that score the best ten subgraphs. The search uses a tenth as many.
    absent
        How to remove a node outside a coalition: `zero` its features (the default, if there are
        floating-point features) or `cut` its edges.
    budget
        The maximum number of model evaluations per target, excluding the final scoring; by default, inversely
        proportional to the subgraph size. If it is too small for a rollout, nodes are selected by gradient.

    References
    ----------
    Yuan et al., On explainability of graph neural networks via subgraph explorations, ICML 2021.
    """

    name = "subgraphx"
    max_nodes: int = declare_setting(5, low=2)
    rollouts: int = declare_setting(20, low=1)
    children: int = declare_setting(14, low=2)
    exploration: float = declare_setting(10.0, low=0)
    samples: int = declare_setting(100, low=1)
    absent: str | None = declare_setting(None, choices=("zero", "cut"))
    budget: int | None = declare_setting(None, low=1)

    def check_support(self, engine: Engine) -> None:
        super().check_support(engine)
        if self.absent == "zero" and engine.graph.x is None:
            raise UnsupportedError(
                "subgraphx with absent='zero' requires floating-point node features; use absent='cut'"
            )

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        absent = self.absent or ("cut" if engine.graph.x is None else "zero")
        for instance in instances:
            game = CoalitionGame(engine, instance, absent, instance.create_rng(seed))
            budget = Budget(engine, instance, self.budget, _DEFAULT_WORK)
            leaves = sorted(self._search_tree(game, budget), key=lambda leaf: -leaf.reward)
            count = min(budget.limit // (10 * self.samples) + 1, _MAX_FINALISTS)
            finalists = np.array([leaf.members for leaf in leaves[:count]])
            values = game.compute_shapley_values(finalists, self.samples)
            best = _compute_rewards(engine, values).argmax()
            yield Scores(
                nodes=finalists[best],
                edges=finalists[best][instance.edge_index].all(0) & instance.carries,
                tied=instance.is_tied(None),
                partial=budget.ran_out,
                details={"shapley": float(values[best]), "runs": budget.spent},
            )

    def _search_tree(self, game: CoalitionGame, budget: Budget) -> list[_TreeNode]:
        """Return every visited subgraph with at most `max_nodes` nodes."""
        root, tree_nodes = _TreeNode(np.ones(game.instance.n_nodes, bool)), dict[bytes, _TreeNode]()
        for _ in range(self.rollouts):
            path = [root]
            while len(path) == 1 or path[-1].members.sum() > self.max_nodes:
                parent = path[-1]
                parent.children = parent.children or self._expand_node(
                    game, budget, tree_nodes, parent.members, parent is root
                )
                path.append(self._select_child(parent.children))
            for subgraph in path:
                subgraph.visits += 1
                subgraph.total_reward += path[-1].reward
            if budget.ran_out:
                break
        return [subgraph for subgraph in tree_nodes.values() if subgraph.members.sum() <= self.max_nodes]

    def _select_child(self, children: list[_TreeNode]) -> _TreeNode:
        scale = self.exploration * max(sum(child.visits for child in children), 1) ** 0.5
        return max(
            children,
            key=lambda child: (
                child.total_reward / max(child.visits, 1) + scale * child.reward / (1 + child.visits)
            ),
        )

    def _expand_node(
        self,
        game: CoalitionGame,
        budget: Budget,
        tree_nodes: dict[bytes, _TreeNode],
        members: np.ndarray,
        is_root: bool,
    ) -> list[_TreeNode]:
        """Return a subgraph's children, or one gradient-selected subset if the budget is too small."""
        size, samples = int(members.sum()), max(self.samples // 10, 1)
        max_branching_size = self.max_nodes + self.children
        expected_depth = (
            1 + self.children * math.log(size / max_branching_size) if size > max_branching_size else 1
        )
        if is_root:
            node_sets = self._find_root_components(game)
        elif 2 * samples * self.children * expected_depth <= budget.left:
            node_sets = game.select_main_component(self._enumerate_moves(game, members))
        else:
            node_sets, budget.ran_out = (
                game.grow_greedy_subset(
                    members, max_branching_size if size > max_branching_size else self.max_nodes
                )[None],
                True,
            )
        sets_by_key = {np.packbits(node_set).tobytes(): node_set for node_set in node_sets}
        new_nodes = {
            key: _TreeNode(node_set) for key, node_set in sets_by_key.items() if key not in tree_nodes
        }
        if new_nodes and budget.try_spend(2 * samples * len(new_nodes)):
            values = game.compute_shapley_values(
                np.array([child.members for child in new_nodes.values()]), samples
            )
            for child, reward in zip(
                new_nodes.values(), _compute_rewards(game.engine, values).tolist(), strict=True
            ):
                child.reward = reward
        tree_nodes.update(new_nodes)
        children = [tree_nodes[key] for key in sets_by_key]
        return (
            children
            if is_root or size <= max_branching_size
            else [max(children, key=lambda child: child.reward)]
        )

    def _find_root_components(self, game: CoalitionGame) -> np.ndarray:
        """Return the target's connected component; in a graph task, the largest components."""
        all_nodes = np.ones((1, game.instance.n_nodes), bool)
        if len(game.instance.centers):
            return game.select_main_component(all_nodes)
        component_labels = game.label_components(all_nodes)
        return (
            component_labels
            == np.argsort(-np.bincount(component_labels[0]), kind="stable")[: self.children, None]
        )

    def _enumerate_moves(self, game: CoalitionGame, members: np.ndarray) -> np.ndarray:
        """Return the subsets of `members` that each omit one low-degree node, or one group of such nodes."""
        removable = np.setdiff1d(members.nonzero()[0], game.instance.centers, assume_unique=True)
        removable = removable[game.count_neighbors(members)[removable].argsort(kind="stable")]
        group_size = -(-(members.sum() - self.max_nodes) // self.children)
        removed = removable[: group_size * self.children]
        moves = np.arange(len(removed)) // group_size
        node_sets = np.tile(members, (moves[-1] + 1, 1))
        node_sets[moves, removed] = False
        return node_sets


def _compute_rewards(engine: Engine, values: np.ndarray) -> np.ndarray:
    return np.abs(values) if engine.output_interpreter.regression else values
