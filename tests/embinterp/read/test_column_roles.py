"""Exports of one random graph give that graph, or an error whose listed options give it."""

import pickle
import shlex

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from embinterp.errors import InputError
from embinterp.read import AmbiguousInputError, read_graph, read_pairs

NETWORK = nx.gnm_random_graph(50, 120, seed=3)
EDGES = [
    (u, v, 1 + (u + v) % 4) for u, v in np.random.default_rng(0).permuted(NETWORK.edges, axis=1).tolist()
]


def format_rows(header, template):
    rows = (
        template.format(u=u, v=v, w=w, k=k, t=1_400_000_000 + 60 * k) for k, (u, v, w) in enumerate(EDGES, 1)
    )
    return "\n".join([header, *rows]).strip("\n") + "\n"


def get_expected_weights(is_weighted, prefix=""):
    return {"-".join(sorted((f"{prefix}{u}", f"{prefix}{v}"))): w if is_weighted else 1 for u, v, w in EDGES}


DECIDED = {
    "key before twin names": ("tie_id,person_a,person_b", "{k},{u},{v}", False),
    "key named id": ("id,lender,borrower", "{k},{u},{v}", False),
    "time before letters": ("t i j", "{k} {u} {v}", False),
    "named time first": ("day,lender,borrower", "{w},{u},{v}", False),
    "date first": ("", "2024-03-0{w},{u},{v}", False),
    "unix seconds third": ("", "{u} {v} {t}", False),
    "unix milliseconds third": ("", "{u} {v} {t}000", False),
    "compact dates third": ("", "{u} {v} 2024030{w}", False),
    "weight then time": ("", "{u}::{v}::{w}::{t}", True),
    "weight as a word": ("from,to,LinkWeight", "{u},{v},{w}", True),
    "weight with a unit": ("from,to,weight (kg),weight_unit", "{u},{v},{w},kg", True),
    "neo4j import": ("a:START_ID(P),b:END_ID(P),weight:int,:TYPE", "{u},{v},{w},KNOWS", True),
    "comment header with a key": ("#Record\tGene A\tGene B\tAssay", "{k}\t{u}\t{v}\tY2H", False),
    "comment header with a weight": ("# u v w", "{u} {v} {w}", True),
    "different names, no self-loops": ("lender,borrower", "{u},{v}", False),
    "related id names": ("user_id,friend_id", "{u},{v}", False),
    "twin attributes": ("lender,borrower,age1,age2", "{u},{v},{w},{w}", False),
}


@pytest.mark.parametrize(("header", "template", "is_weighted"), DECIDED.values(), ids=DECIDED)
def test_roles_are_decided_without_options(write_file, get_edge_weights, header, template, is_weighted):
    graph = read_graph(write_file(format_rows(header, template)))
    assert get_edge_weights(graph) == get_expected_weights(is_weighted)


AMBIGUOUS = {
    "key first": ("", "{k} {u} {v}", "--source 2 --target 3", False),
    "key first, four columns": ("", "{k} {u} {v} {w}", "--source 2 --target 3", False),
    "unix time first": ("", "{t}\t{u}\t{v}", "--source 2 --target 3", False),
    "key and time first": ("", "{k},{t},{u},{v}", "--source 3 --target 4", False),
    "text key first": ("loan,lender,borrower", "L{k},{u},{v}", "--source 2 --target 3", False),
    "relation codes": ("", "{u} {w} {v}", "--source 1 --target 3", False),
    "two weight columns": ("from,to,raw_weight,log_weight", "{u},{v},{w},0.5", "--weight raw_weight", True),
}


@pytest.mark.parametrize(("header", "template", "flags", "is_weighted"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguous_table_lists_options_that_resolve_it(
    write_file, get_edge_weights, header, template, flags, is_weighted
):
    path = write_file(format_rows(header, template))
    with pytest.raises(AmbiguousInputError, match=f"The columns are 1: .*`{flags}`") as raised:
        read_graph(path)
    graphs = {reading.flags: read_graph(path, **reading.options) for reading in raised.value.readings}
    assert len(graphs) > 1
    assert get_edge_weights(graphs[flags]) == get_expected_weights(is_weighted)


def test_the_error_survives_a_process_boundary_and_its_flags_survive_a_shell(write_file):
    with pytest.raises(AmbiguousInputError) as raised:
        read_graph(write_file("from,to,raw weight,net weight\na,b,1,2\n"))
    error = pickle.loads(pickle.dumps(raised.value))
    assert str(error) == str(raised.value)
    assert shlex.split(error.readings[0].flags) == ["--weight", "raw weight"]


@pytest.mark.parametrize(
    "header", ["invoice_id,sku_id", "recipe,ingredient", "pid,gid", ":START_ID(Cook),:END_ID(Dish)"]
)
def test_two_numberings_never_merge_silently(write_file, header):
    pairs = np.unique(np.random.default_rng(0).integers(1, (70, 20), size=(300, 2)), axis=0)
    path = write_file(header + "\n" + "".join(f"{u},{v}\n" for u, v in pairs))
    if "START" in header:
        graph = read_graph(path)
        assert graph.sides == ("cook", "dish")
    else:
        with pytest.raises(AmbiguousInputError, match=r"`--bipartite`.*`--no-bipartite`"):
            read_graph(path)
        graph = read_graph(path, bipartite=True)
    assert (graph.n_nodes, graph.n_edges) == (len(set(pairs[:, 0])) + len(set(pairs[:, 1])), len(pairs))


@pytest.mark.parametrize("corner", ["", "species"])
@pytest.mark.parametrize("shape", [(9, 5), (6, 6), (4, 11)])
def test_a_labeled_count_matrix_is_bipartite(write_file, get_edge_weights, corner, shape):
    counts = np.random.default_rng(0).poisson(1, shape)
    frame = pd.DataFrame(counts).rename(index="moth{}".format, columns="tree{}".format)
    expected = {f"moth{row}-tree{column}": count for (row, column), count in np.ndenumerate(counts) if count}
    for source in (write_file(frame.to_csv(index_label=corner)), frame):
        graph = read_graph(source)
        assert (graph.n_nodes, get_edge_weights(graph)) == (sum(shape), expected)


def test_an_unlabeled_count_matrix_needs_the_format(write_file):
    counts = np.random.default_rng(0).poisson(1, (12, 6))
    path = write_file("".join(" ".join(map(str, row)) + "\n" for row in counts))
    with pytest.raises(AmbiguousInputError, match="--format matrix"):
        read_graph(path)
    graph = read_graph(path, format="matrix")
    assert (graph.n_nodes, graph.edge_weights.sum()) == (18, counts.sum())


@pytest.mark.parametrize(
    ("text", "expected_ids"),
    [
        ('"from","to"\n"a","b"\n"c",NA\n"NA","a"\n', "a b c NA"),
        ('"from" "to" "weight"\n"1" "a" "b" 2\n"2" "c" NA NA\n', "a b c"),
        ("id,boss\n1,NULL\n2,1\n3,NULL\n", "1 2 3"),
        ("1\t\\N\n2\t1\n", "1 2"),
        ("EU,NA\nAS,NA\nAF,EU\nOC,AS\nSA,NA\n", "EU NA AS AF OC SA"),
        ("_id,name,_start,_end\n7,x,,\n8,y,,\n9,z,,\n,,7,8\n", "7 8 9"),
    ],
)
def test_a_missing_endpoint_is_not_a_node(write_file, text, expected_ids):
    assert read_graph(write_file(text)).ids == expected_ids.split()


def test_a_marker_among_text_ids_needs_an_option(write_file):
    path = write_file("child,parent\nAnn,NULL\nBob,Ann\nCid,NULL\nDee,Cid\nEve,Cid\n")
    with pytest.raises(AmbiguousInputError, match=r"line 2.*--missing NULL"):
        read_graph(path)
    assert (read_graph(path, missing="NULL").n_nodes, read_graph(path, missing="none").n_nodes) == (5, 6)


def test_a_first_row_is_not_dropped_or_kept_by_guess(write_file):
    genes = "".join(
        f"G{chr(65 + u % 26)}{chr(65 + u // 26)},G{chr(65 + v % 26)}{chr(65 + v // 26)}\n"
        for u, v, _ in EDGES
    )
    with pytest.raises(AmbiguousInputError, match="--header"):
        read_graph(write_file("KINASE,SUBSTRATE\n" + genes))
    assert read_graph(write_file("BAIT,PREY\n" + genes)).n_edges == len(EDGES)
    path = write_file("5 4\n1 2\n2 3\n3 4\n4 5\n")
    assert len(read_pairs(path)) == 5
    with pytest.raises(AmbiguousInputError, match="--header"):
        read_graph(path)
    assert read_graph(path, header=True).notes == ("line 1 skipped as a count of nodes or edges",)


def test_the_note_lists_every_unused_numeric_column(write_file):
    graph = read_graph(write_file("gene1,gene2,fusion,text,combined\na,b,1,x,2\n"))
    assert graph.notes[-1] == "unweighted (--weight can select 'fusion', 'combined')"


def test_min_weight_drops_edges_and_keeps_nodes(write_file, get_edge_weights):
    path = write_file("a b 3\nb c -2\nc d 1\n")
    with pytest.raises(InputError, match="--min-weight") as raised:
        read_graph(path)
    assert "--weight none" not in str(raised.value)
    graph = read_graph(path, min_weight=3)
    assert (graph.n_nodes, get_edge_weights(graph)) == (4, {"a-b": 3})
    with pytest.raises(InputError, match="requires edge weights"):
        read_graph([("a", "b")], min_weight=1)


SMALL_EDGES = [(1, 2), (1, 3), (2, 3), (3, 4), (2, 5)]


def format_matrix(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "first_column",
    [
        range(5),
        range(1, 6),
        range(101, 106),
        [f"e{index}" for index in range(5)],
        [1_400_000_000] * 2 + [1_400_000_060] * 3,
        [20, 20, 40, 60, 60],
        [2011, 2009, 2011, 2020, 2009],
    ],
)
def test_a_small_file_with_a_leading_key_or_time_is_ambiguous(write_file, get_edge_weights, first_column):
    path = write_file(format_matrix((x, *edge) for x, edge in zip(first_column, SMALL_EDGES, strict=True)))
    with pytest.raises(AmbiguousInputError, match="`--source 2 --target 3`"):
        read_graph(path)
    assert set(get_edge_weights(read_graph(path, source=2, target=3))) == {f"{u}-{v}" for u, v in SMALL_EDGES}


def test_keyed_weighted_rows_are_not_read_as_an_adjacency_list(write_file):
    with pytest.raises(AmbiguousInputError, match="`--source 2 --target 3`"):
        read_graph(write_file("1 1 4 3\n2 1 3 3\n3 1 2 2\n4 2 4 2\n5 3 4 2\n"))


@pytest.mark.parametrize(
    "rows",
    [
        [(0, 3, 1, 0), (2, 0, 0, 5), (1, 1, 0, 2)],
        [(4, 0, 2, 0, 1), (0, 3, 0, 2, 2), (5, 1, 1, 0, 0)],
        [(1, 0, 0), (1, 1, 0), (0, 1, 1), (0, 0, 1), (1, 0, 1)],
    ],
)
def test_a_small_unlabeled_matrix_needs_the_format(write_file, rows):
    path = write_file(format_matrix(rows))
    with pytest.raises(AmbiguousInputError, match="--format matrix"):
        read_graph(path)
    assert read_graph(path, format="matrix").edge_weights.sum() == np.sum(rows)


@pytest.mark.parametrize("seed", range(10))
def test_small_edge_lists_with_integer_weights_need_no_option(write_file, get_edge_weights, seed):
    rng = np.random.default_rng(seed)
    for network in (nx.gnm_random_graph(8, 12, seed=seed), nx.cycle_graph(6), nx.path_graph(5)):
        rows = [(u, v, rng.integers(1, 6)) for u, v in network.edges]
        graph = read_graph(write_file(format_matrix(rows)))
        assert get_edge_weights(graph) == {f"{u}-{v}": weight for u, v, weight in rows}


def test_the_hub_of_a_weighted_star_is_not_a_time(write_file, get_edge_weights):
    graph = read_graph(write_file("2000 1 2\n2000 2 3\n2000 3 1\n"))
    assert get_edge_weights(graph) == {"1-2000": 2, "2-2000": 3, "2000-3": 1}
