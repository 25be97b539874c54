"""Delimited text gives the expected graph, or an error that names the cause."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys

import pytest

from embinterp.errors import InputError, SettingsError
from embinterp.read import read_graph, read_pairs

BODY = "ann,bob,1.5\nbob,cy,2000.25\ncy,ann,3\ncy,dee,0.25\n"
CLEAN = "source,target,weight\n" + BODY
WEIGHTED = {"ann-bob": 1.5, "bob-cy": 2000.25, "ann-cy": 3, "cy-dee": 0.25}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def format_lines(template, text=CLEAN):
    return "".join(template.format(*line.split(","), n=n) + "\n" for n, line in enumerate(text.splitlines()))


EQUIVALENT_FILES = {
    "no header": BODY,
    "bom": "\ufeff" + CLEAN,
    "bom without header": "\ufeff" + BODY,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last newline": CLEAN.strip(),
    "blank and empty rows": CLEAN.replace("3\n", "3\n\n   \n,,\n") + ",,\n",
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": format_lines("  {:8} {:8}\t{} "),
    "space after commas": CLEAN.replace(",", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator without header": BODY.replace("\n", ",\n"),
    "leading separator": format_lines(",{},{},{}", BODY),
    "quoted": format_lines('"{}","{}","{}"'),
    "quoted with spaces": format_lines('"{}" , "{}", {}'),
    "single quotes": format_lines("'{}','{}',{}"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas without header": EUROPEAN.partition("\n")[2],
    "decimal commas among spaces": EUROPEAN.partition("\n")[2].replace(";", " "),
    "thousands points": EUROPEAN.replace("2000", "2.000"),
    "thousands spaces": EUROPEAN.replace("2000", "2\u00a0000"),
    "thousands commas": CLEAN.replace("2000.25", '"2,000.25"'),
    "title": "Friends, by year\n\n" + CLEAN,
    "padded title": "Friends,,\n,,\n" + CLEAN,
    "title without header": "Our friends in the year 2020\n" + BODY.replace(",", " "),
    "export details": "Exported,2020-01-01\nRows,4\n\n" + CLEAN,
    "two header rows": "Nodes,,Measure\n" + CLEAN,
    "units": CLEAN.replace("weight\n", "weight\n-,-,km\n"),
    "markdown": format_lines("| {} | {} | {} |").replace("weight |\n", "weight |\n|---|:--|--:|\n"),
    "psql": format_lines(" {} | {} | {}").replace("weight\n", "weight\n----+----+----\n") + "(4 rows)\n",
    "mysql": "+--+--+\n"
    + format_lines("| {} | {} | {} |").replace("t |\n|", "t |\n+--+--+\n|")
    + "+--+--+\n",
    "totals": CLEAN + "Total,,2005\n",
    "header case": CLEAN.replace("source,target,weight", "Source ,TARGET,Weight"),
    "other column names": CLEAN.replace("source,target", "Absender,Empfänger"),
    "reordered": format_lines("{2},{1},{0}"),
    "pandas index": ",source,target,weight\n" + format_lines("{n},{},{},{}", BODY),
    "pandas index, other column names": "Unnamed: 0,p,q,weight\n" + format_lines("{n},{},{},{}", BODY),
    "r row names": '"from" "to" "weight"\n' + format_lines('"{n}" "{}" "{}" {}', BODY),
    "gephi": "Source,Target,Type,Id,Label,Weight\n" + format_lines("{},{},Undirected,{n},,{}", BODY),
    "joined files": CLEAN.replace("cy,ann", "\ufeffsource,target,weight\ncy,ann"),
    "comments": "# it's \"ours\n% two\n" + CLEAN.replace("cy,ann", "#x,y,1\ncy,ann"),
    "trailing comments": format_lines("{} {} {} # a note", BODY),
    "code fence": "```csv\n" + CLEAN + "```\n",
    "timestamps last": format_lines("{} {} {} 160000000{n}", BODY),
    "networkx": format_lines("{} {} {{'note': \"it's, so\", 'weight': {}}}", BODY),
    "networkx's edges, printed": format_lines("('{}', '{}', {{'weight': {}, 'k': 1}})", BODY),
    "networkx with numpy": format_lines("{},{},{{'weight': np.float64({})}}", BODY),
    "labeled matrix": ",ann,bob,cy,dee\nann,0,1.5,3,0\nbob,1.5,0,2000.25,0\ncy,3,,0,.25\ndee,,,.25,\n",
}


@pytest.mark.parametrize("text", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_format_variants_give_the_same_graph(write_file, get_edge_weights, text):
    graph = read_graph(write_file(text))
    assert graph.ids == ["ann", "bob", "cy", "dee"]
    assert get_edge_weights(graph) == WEIGHTED


UNWEIGHTED = {
    "numeric ids stay text": ("007 7\n7 7.0\n1e3 7\n", "007-7 7-7.0 1e3-7"),
    "missing-value ids": ("NA\tnan\nnan\tNone\n", "NA-nan None-nan"),
    "one edge": ("a,b\n", "a-b"),
    "a matching": ("ann,bob\ncy,dee\neve,fay\n", "ann-bob cy-dee eve-fay"),
    "a lone first edge": ("n8,n9\nn1,n2\nn2,n3\nn3,n1\n", "n8-n9 n1-n2 n2-n3 n1-n3"),
    "nodes named like column names": (
        "user1,user2\nuser3,user4\nuser4,user5\n",
        "user1-user2 user3-user4 user4-user5",
    ),
    "a flow network": ("source a\na target\n", "a-source a-target"),
    "text above numbers that recurs": ("root 1\n1 2\n2 3\n", "1-root 1-2 2-3"),
    "header above numbers": ("x y\n1 2\n2 3\n", "1-2 2-3"),
    "header of known words": ("person friend\nann bob\nbob cy\n", "ann-bob bob-cy"),
    "numbered header": ("city1,city2\nRome,Oslo\nOslo,Bern\n", "Oslo-Rome Bern-Oslo"),
    "header u v": ("u,v\nann,bob\nbob,cy\n", "ann-bob bob-cy"),
    "pandas' default header": ("0,1\nann,bob\nbob,cy\n", "ann-bob bob-cy"),
    "pandas' index and default header": (",0,1\n0,5,6\n1,6,7\n", "5-6 6-7"),
    "a column that is not the weight": ("user,item,year\nu,b,1998\nu,c,2001\n", "b-u c-u"),
    "a commented header with times": ("# src dst timestamp\n1 2 1600000000\n2 3 1600000001\n", "1-2 2-3"),
    "a title above numbers": ("Karate club\n1 2\n2 3\n", "1-2 2-3"),
    "counts first": ("3 4\n0 1\n1 2\n2 0\n0 2\n", "0-1 1-2 0-2"),
    "tabs and spaces": ("a b\nb\tc\nc\td\n", "a-b b-c c-d"),
    "commas in ids": ("a,1 b\nb c\nc d\nd e\n", "a,1-b b-c c-d d-e"),
    "tuples": ("(0, 0) (0, 1) {}\n(0, 1) (1, 1) {}\n", "(0,_0)-(0,_1) (0,_1)-(1,_1)"),
    "spaces in ids": ("Old Town,Pier 9\nPier 9,Old\n", "Old_Town-Pier_9 Old-Pier_9"),
    "prose commas": ("Doe, J;Roe, K\nRoe, K;Poe, E\n", "Doe,_J-Roe,_K Poe,_E-Roe,_K"),
    "quotes among spaces": ('"Old Town" Pier\nPier "New Town"\n', "Old_Town-Pier New_Town-Pier"),
    "inch marks": ('5" disk,drive\ndrive,3" disk\n', '5"_disk-drive 3"_disk-drive'),
    "a line break in quotes": ('"a\n#b",c\nc,d\n', "a\n#b-c c-d"),
    "accents stored both ways": ("caf\u00e9 b\ncafe\u0301 c\n", "b-caf\u00e9 c-caf\u00e9"),
    "a no-break space": ("a b,c\nd,a\u00a0b\n", "a_b-c a_b-d"),
    "an edge commented out": ("ann bob\n#ann cy\nbob cy\n", "ann-bob bob-cy"),
    "column names unlike the ids": (
        "Lender Borrower\nn1 n2\nn2 n3\nn3 n4\nn4 n1\n",
        "n1-n2 n2-n3 n3-n4 n1-n4",
    ),
    "a first edge in capitals": (
        "ANN,BOB\nann,cy\nbob,cy\ncy,dee\ndee,bob\n",
        "ANN-BOB ann-cy bob-cy cy-dee bob-dee",
    ),
    "dashes as nodes": ("- --\na -\na --\n", "---- --a ---a"),
    "a column that pandas widened": ("source,target\n1,2.0\n2,3.0\n3,\n", "1-2 2-3"),
    "ids in scientific notation": ("from,to\n1e+05,7\n7,100000\n8,2.5E+01\n", "100000-7 25-8"),
    "a count matrix with margins": (",p,q,Total\na,1,0,1\nb,1,1,2\nTotal,2,1,3\n", "a-p b-p b-q"),
    "users and versions": ("source,target\n7,2.0\n8,3.0\n", "2.0-7 3.0-8"),
    "a printed dictionary": ("{0: [1, 2], 1: [0], 2: [0]}", "0-1 0-2"),
    "printed lists of names": ("a: ['b', 'c']\nb: ['c']\n", "a-b a-c b-c"),
    "tiny components": ("t0a t0b\nt1a t1b\n", "t0a-t0b t1a-t1b"),
    "r's default header": ("V1,V2\nTP53,MDM2\nMDM2,ATM\n", "MDM2-TP53 ATM-MDM2"),
    "prefixed column names": ("start_time,end_time,start_stop,end_stop\n1,2,a,b\n3,4,c,d\n", "a-b c-d"),
    "prefixed column names alone": ("SOURCE_SUB\tTARGET_SUB\nart\tpop\npop\tfolk\n", "art-pop folk-pop"),
    "row numbers under any column name": ("no,caller,callee\n1,a,b\n2,b,c\n3,c,a\n", "a-b b-c a-c"),
    "a column of parents": ("id,parent,born\na,b,1990\nb,c,1960\nd,b,1992\n", "a-b b-c b-d"),
    "a wide commented header": ("#node1 node2 key score\na b 96.1 0.9\na c 96.1 0.4\n", "a-b a-c"),
    "a count of nodes first": ("4\n0 1\n1 2\n2 3\n", "0-1 1-2 2-3"),
    "printed tuples": ("('a', 'b')\n('b', 'c')\n", "a-b b-c"),
    "neighbors in one cell": ("a\tb,c\nb\ta\nc\ta\n", "a-b a-c"),
    "neighbors as lists": ("node,neighbors\na,\"['b', 'c']\"\nb,['a']\nc,[]\n", "a-b a-c"),
    "numbers that overlap by chance": (
        "user,item,clicks\n2,90,1\n1,91,2\n3,90,3\n1,92,1\n",
        "2-90 1-91 3-90 1-92",
    ),
    "other scripts": ("東京,Київ\nКиїв,🙂\n", "Київ-東京 Київ-🙂"),
    "text in a third column": ("a b friend\nb c foe\na c foe\n", "a-b b-c a-c"),
    "triples": ("a likes b\nb likes c\na knows c\n", "a-b b-c a-c"),
    "headed triples": ("head,relation,tail\na,r,b\nb,r,c\n", "a-b b-c"),
    "arrows": ("1 -> 2\n2 -> 3\n", "1-2 2-3"),
    "adjacency list": ("1 2 3\n2 3\n3 4\n4\n", "1-2 1-3 2-3 3-4"),
    "adjacency list of text": ("a b c d\nb a\nc a\nd a\n", "a-b a-c a-d"),
    "adjacency list of a ring": ("1 2 4\n2 1 3\n3 2 4\n4 3 1\n", "1-2 2-3 3-4 1-4"),
    "padded adjacency list": ("a,b,c,d\nb,a,,\nc,a,,\nd,a,,\n", "a-b a-c a-d"),
    "adjacency list with colons": ("a: b, c\nb: c\n", "a-b a-c b-c"),
    "adjacency list with a header": ("node,neighbors\na,b,c\nb,c\n", "a-b a-c b-c"),
    "matrix": ("0 1 0 0\n1 0 1 0\n0 1 0 1\n0 0 1 0\n", "0-1 1-2 2-3"),
    "bipartite konect": ("% bip unweighted\n1 1\n2 1\n", "left:1-right:1 left:2-right:1"),
}


@pytest.mark.parametrize(("text", "expected"), UNWEIGHTED.values(), ids=UNWEIGHTED)
def test_layout_is_detected(write_file, get_edge_weights, text, expected):
    assert get_edge_weights(read_graph(write_file(text))) == {
        edge.replace("_", " "): 1 for edge in expected.split(" ")
    }


REJECTED = {
    "empty": ("", "no edges"),
    "only a header": ("source,target\n", "no edges"),
    "only a header with a key": ("tie_id,user_a,user_b\n", "no edges"),
    "rounded ids": ("5,1.23457E+15\n6,5\n", "lost digits"),
    "only loops": ("a a\n", "no edges; 1 self-loop"),
    "one column": ("a\nb\nc\n", "two columns"),
    "negative weight": ("a b 1\nb c -0.8\n", "line 2.*negative weight -0.8"),
    "infinite weight": ("a b 1\nb c inf\n", "line 2.*infinite"),
    "empty weight": (CLEAN.replace(",3", ","), "line 4.*no weight"),
    "dirty weight": (CLEAN.replace(",3", ",about 3"), "line 4.*'about 3' is not a number"),
    "weights overflow": ("a b 1e308\na b 1e308\n", "overflows"),
    "ambiguous comma": ('a,b,"1,234"\nb,c,2\n', "line 1.*decimal comma or a thousands comma"),
    "mixed decimal marks": ("a;b;1,5\nb;c;2.5\n", "line 2.*another decimal mark"),
    "unquoted decimal comma": (CLEAN.replace("0.25\n", "0,25\n"), "line 3.*4 fields"),
    "unquoted decimal comma without header": (BODY.replace("1.5", "1,5"), "line 1.*4 fields"),
    "unquoted decimal commas throughout": ("a,b,1,5\nb,c,0,25\na,c,2,75\n", "decimal commas"),
    "missing node": (CLEAN.replace("cy,ann", ",ann"), "line 4.*node is missing"),
    "spaces in ids": ("New York Boston\nBoston Chicago\nChicago New York\n", "quotes around ids"),
    "a stray field": ("1 2\n1 3\n2 3 7\n3 4\n", "line 3.*--format adjlist"),
    "another separator": ("a,b\nb,c\nc d\nd,a\n", "line 3.*not separated"),
    "hashtags": ("#ai #ml\nbob ann\n", "line 1.*--comment"),
    "hashtags and people": ("ann #ai\n#ml bob\n", "line 2.*--comment"),
    "a hashtag as the first node only": ("ann,bob\n#ml,bob\n", "line 2.*--comment"),
    "half of the weights dirty": ("1 2 1_000\n2 3 1\n", "line 1.*not a number"),
    "more fields than column names": ("source target\nOld Town Pier\n", "line 2.*3 fields under 2"),
    "open quote": ('a,b\n"b,c\nc,d\n', "line 2.*not closed"),
    "two stray quotes": ('a,b\n"b,c\nc,d\n"d,e\n', "line 2.*not closed"),
    "an edge_index": ("0 1 2 3\n1 2 3 0\n", "edge_index; save its transpose"),
    "header or lone edge": ("Absender,Ziel\nAnna,Bernd\nBernd,Clara\n", "--header.*--no-header"),
    "other encoding": ("a b\nb caf\u00e9\n".encode("cp1252"), "line 2.*--encoding"),
    "utf-16": ("a b\n".encode("utf-16"), "--encoding"),
    "utf-16 without a mark": ("a b\n".encode("utf-16-le"), "--encoding"),
    "an embedding": (
        "".join(f"n{n}" + " 0.25" * 16 + "\n" for n in range(5)),
        "vectors.*--source 1 --target 2",
    ),
    "a pickle": (b"\x80\x04N.", "pickle"),
    "a zip archive": (b"PK\x03\x04edges.txt", "unpack"),
    "a web page": ("<!DOCTYPE html>\n<html lang=en>\n", "web page"),
    "an lfs pointer": ("version https://git-lfs.github.com/spec/v1\nsize 5\n", "LFS"),
    "dot": ("digraph G {\na -> b\n}\n", "DOT"),
    "a printed list of tuples": ("[(1, 2), (2, 3)]", "list of tuples"),
    "printed records": ("{'source': 'a', 'target': 'b'}\n{'source': 'b', 'target': 'c'}\n", "nested Python"),
    "printed weighted neighbors": ("0: [(1, 2.5), (2, 1)]\n1: [(2, 3)]\n", "nested Python"),
    "a printed array": ("[1 2]\n[2 3]\n", "NumPy array"),
    "dimacs": ("c x\np edge 3 2\ne 1 2\ne 2 3\n", "DIMACS"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], "truncated"),
}


@pytest.mark.parametrize(("content", "message"), REJECTED.values(), ids=REJECTED)
def test_invalid_text_raises_an_error_with_the_cause(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_graph(write_file(content))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("user,item,year\nu,b,1998\n", {"weight": "year"}, {"b-u": 1998}),
        ("a b 2\n", {"weight": "none"}, {"a-b": 1}),
        ("p,q,r\nx,a,b\n", {"source": "q", "target": "R"}, {"a-b": 1}),
        ("e 1 2 5\n", {"source": 2, "target": "3", "weight": "4"}, {"1-2": 5}),
        ("# p q w\n1 2 5\n", {"weight": "w"}, {"1-2": 5}),
        ("a b {'km': 7, 'weight': 2}\nb c {}\n", {"weight": "km"}, {"a-b": 7, "b-c": 1}),
        ("source,target\na,b\n", {"header": False}, {"source-target": 1, "a-b": 1}),
        ("a,b\nb,c\n", {"header": True}, {"b-c": 1}),
        ("#ai #ml\n", {"comment": "none"}, {"#ai-#ml": 1}),
        ("; note\n#ai #ml\n", {"comment": ";"}, {"#ai-#ml": 1}),
        ("#ai #ml\na b\n", {"comment": "#"}, {"a-b": 1}),
        ("1 2 3\n", {"format": "adjlist"}, {"1-2": 1, "1-3": 1}),
        ("1 2 4\n2 1 3\n3 2 4\n4 3 1\n", {"format": "edgelist"}, {"1-2": 3.5, "2-3": 4, "3-4": 1}),
        ("a caf\u00e9\n".encode("cp1252"), {"encoding": "cp1252"}, {"a-caf\u00e9": 1}),
        ("a caf\u00e9\n".encode("utf-16"), {"encoding": "utf-16"}, {"a-caf\u00e9": 1}),
    ],
)
def test_options_override_detection(write_file, get_edge_weights, text, options, expected):
    assert get_edge_weights(read_graph(write_file(text), **options)) == expected


def test_invalid_options_raise(write_file):
    path = write_file(CLEAN)
    with pytest.raises(InputError, match="--weight 'km' is not among the columns 'source'"):
        read_graph(path, weight="km")
    with pytest.raises(InputError, match="--weight 'km'"):
        read_graph(write_file("a b {'weight': 2}\n", "dicts.txt"), weight="km")
    with pytest.raises(SettingsError, match="format must be"):
        read_graph(path, format="xls")
    with pytest.raises(SettingsError, match="unknown option 'wieght'"):
        read_graph(path, wieght="km")
    with pytest.raises(SettingsError, match="--encoding"):
        read_graph(path, encoding="rot13")
    with pytest.raises(InputError, match="No such file"):
        read_graph(path.with_name("absent"))


def test_repeats_add_up_and_directions_are_averaged(write_file, get_edge_weights):
    graph = read_graph(write_file("a b 1\na b 2\nb a 7\nc c 1\nb d 0\n"))
    assert get_edge_weights(graph) == {"a-b": 5}
    assert graph.describe() == (
        "4 nodes, 1 edge, 3 components; weights from 'column 3'; 1 self-loop dropped; "
        "1 edge of weight zero dropped; 1 repeated edge added up; 1 reversed edge merged"
    )


def test_arcs_are_kept_only_when_asked_for(write_file):
    path = write_file("a b\nb c\nc b\n")
    assert read_graph(path).arcs is None
    assert "directed input treated as undirected" in read_graph(path).notes
    assert read_graph(path, directed=True).arcs.toarray().tolist() == [[0, 1, 0], [0, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("text", ["a b\nsolo\nb c\n", "a,b\nsolo,\nb,c\n", "solo\na b\nb c\n"])
def test_a_node_alone_in_its_row_is_kept(write_file, text):
    graph = read_graph(write_file(text))
    assert (sorted(graph.ids), graph.n_edges) == (["a", "b", "c", "solo"], 2)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_standard_input(monkeypatch, get_edge_weights, compress):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(compress(CLEAN.encode()))))
    assert get_edge_weights(read_graph("-")) == WEIGHTED


def test_blocks_and_threads_change_nothing(write_file, monkeypatch):
    monkeypatch.setattr("embinterp.read.input_file._BLOCK_SIZE", 50)
    monkeypatch.setattr("embinterp.read.cells._MIN_CELLS_PER_THREAD", 10)
    text = "".join(f'# note\nn{n},"m\n{n // 3}",{n + 1}\n' for n in range(200))
    pairs = [(f"n{n}", f"m\n{n // 3}") for n in range(200)]
    assert read_pairs(write_file(text)) == pairs
    assert read_graph(write_file(text)).ids == list(dict.fromkeys(node for pair in pairs for node in pair))
    with pytest.raises(InputError, match="line 601"):
        read_graph(write_file(text + "a,b,-1\n"))


@pytest.mark.parametrize("last_id", ["0", "007", "9" * 19, "x"])
def test_integer_hashing_keeps_ids_verbatim(write_file, monkeypatch, last_id):
    monkeypatch.setattr("embinterp.read.cells._MIN_CELLS_PER_THREAD", 10)
    pairs = [(str(n), str(n // 2 + 500)) for n in range(300)] + [("7", last_id)]
    assert read_pairs(write_file("".join(f"{u} {v}\n" for u, v in pairs))) == pairs


def test_pairs_keep_their_order_and_repeats(write_file):
    assert read_pairs(write_file("u,v,label\nb,a,0\nb,a,-1\nc,c,1\n")) == [("b", "a"), ("b", "a"), ("c", "c")]
    assert read_pairs(write_file("1 2 3\n2 3 1\n3 4 0\n")) == [("1", "2"), ("2", "3"), ("3", "4")]
    with pytest.raises(InputError, match=r"line 2.*missing"):
        read_pairs(write_file("a b\nc\n"))


def test_text_files_need_no_heavy_import(write_file):
    graph, labels = write_file(EUROPEAN), write_file('id,label\nann,"x, y"\nbob,z\n', "labels.csv")
    script = (
        "import sys; from embinterp.read import *; graph = read_graph(sys.argv[1]);"
        "read_communities(sys.argv[2], graph); read_attributes(sys.argv[2], graph);"
        "print(*{'pandas', 'networkx', 'gensim', 'torch', 'numba'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script, graph, labels], capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == (0, "")
