"""The readers and graph builders of the case studies."""

import pytest
from torch_geometric.data import Batch

from scripts.examples.case_studies import wikihop
from scripts.examples.case_studies.entity_gcn import EntityGCN
from scripts.examples.case_studies.propositions import Encoder, read_propositions
from scripts.examples.case_studies.wikihop import (
    EDGE_NAMES,
    Question,
    build_mention_edges,
    find_mentions,
    read_questions,
)


def test_every_predicate_of_the_real_files_is_read(shared):
    dev = read_propositions(shared / "data" / "up_english_ewt" / "en_ewt-up-dev.conllu.gz")
    assert len(dev) == 4977
    assert sum(proposition.tags[proposition.predicate] == "NOUN" for proposition in dev) == 856
    first, encoder = dev[0], Encoder(dev)
    assert (first.lemma, first.roles) == ("come", ["_", "_", "ARG2", "_", "_", "ARG1", "_"])
    graph = encoder.to_graph(first)
    edges = dict(zip(map(tuple, graph.edge_index.T.tolist()), graph.edge_type.tolist(), strict=True))
    assert [encoder.edge_names[edges[pair]] for pair in [(3, 5), (5, 3)]] == ["nsubj ↓", "nsubj ↑"]


def test_a_tree_without_roles_is_rejected(tmp_path):
    (tmp_path / "no_roles.conllu").write_text("1\tGo\tgo\tVERB\tVB\t_\t0\troot\t0:root\t_\n\n")
    with pytest.raises(ValueError, match="columns"):
        read_propositions(tmp_path / "no_roles.conllu")


def test_mentions_get_the_four_edge_types():
    supports = ["Lake Orva is near Tesa.", "Tesa is small. It is in Old Miru, not Tesania."]
    mentions = find_mentions(Question("region lake orva", supports, ["old miru", "tesa"]))
    assert [(" ".join(mention.words), mention.entity) for mention in mentions] == [
        *[("lake orva", -1), ("tesa", 1), ("tesa", 1), ("it", 1), ("old miru", 0)]
    ]
    edges, types = build_mention_edges(mentions)
    pairs = {
        name: {(u, v) for u, v in edges.T[types == index] if u < v} for index, name in enumerate(EDGE_NAMES)
    }
    assert pairs == {
        "MATCH": {(1, 2)},
        "DOC-BASED": {(0, 1), (2, 3), (2, 4), (3, 4)},
        "COREF": {(2, 3)},
        "COMPLEMENT": {(0, 2), (0, 3), (0, 4), (1, 3), (1, 4)},
    }


def test_the_reader_runs_on_real_wikihop_graphs(shared):
    questions = read_questions(shared / "data" / "wikihop" / "dev_sample.json")
    encoder = wikihop.Encoder(questions)
    graphs = [encoder.to_graph(question) for question in questions]
    assert all(graph.is_undirected() and graph.y in graph.entity for graph in graphs)
    count = max(len(question.candidates) for question in questions)
    logits = EntityGCN(len(encoder.words), count).compute_logits(Batch.from_data_list(graphs))
    for row, graph in zip(logits, graphs, strict=True):
        assert set((row > -30).nonzero()[:, 0].tolist()) == set(graph.entity.tolist()) - {-1}
