"""A graph keeps its weights, direction and numbering in every form, or is refused with the cause."""

import gzip
import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import mmwrite

from banditcomm import InputError, conductance, gossip, load
from tests.gosine.test_interface import invoke
from tests.gosine.tools import built

SAMPLES = Path(__file__).parent / "graphs"
CYCLE = [[0, 1, 0], [0, 0, 1], [1, 0, 0]]
MIXED = [[0, 4, 0], [0, 0, 2], [1, 2, 0]]
GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="w" for="%s" attr.name="Weight" attr.type="double"><default>4</default></key>
<graph edgedefault="undirected"><node id="a"/><node id="b"/><node id="c"/>
<edge source="a" target="b"/><edge source="b" target="c"><data key="w">2</data></edge></graph></graphml>"""


def path(*weights):
    return np.diag(weights, 1) + np.diag(weights, -1)


def weights(graph):
    return built(graph).weights.toarray()


@pytest.mark.parametrize(
    "name, want",
    [
        ("value_weights.gml", path(9, 1)),
        ("both_ways.edges", [[0, 6, 0], [2, 0, 2], [0, 2, 0]]),
        ("no_labels.gml", path(1, 1)),
        ("repeated_edge.gml", path(1, 1)),
        ("percent.edges", path(1, 1)),
        ("pairs.txt", path(1, 1, 1)),
        ("path.mtx", path(1, 1, 1)),
        ("named.csv", path(2, 5)),
        ("networkx_default.edgelist", path(1, 3)),
    ],
)
def test_each_sample_plain_zipped_and_from_windows(tmp_path, name, want):
    content = (SAMPLES / name).read_bytes()
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content))
    (tmp_path / name.upper()).write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n") + b"\r\n")
    for file in SAMPLES / name, *tmp_path.iterdir():
        np.testing.assert_array_equal(weights(file), want)


@pytest.mark.parametrize(
    "name, text, want",
    [
        ("snap.txt", "# Directed graph: a.txt\n# FromNodeId\tToNodeId\n30\t500\n500\t7\n7\t30\n", CYCLE),
        ("snap.txt", "# Undirected graph\n500\t30\n30\t7\n7\t30\n", path(1, 1)),
        ("snap.txt", "# Directed graph (each unordered pair of nodes is saved once)\n0 1\n1 2\n", path(1, 1)),
        ("times.txt", "1 2 1082040961\n2 3 1082155839\n1 2 1082414391\n3 4 1082439619\n", path(1, 1, 1)),
        ("times.txt", "# src dst time\n1 2 5\n2 3 8\n1 2 9\n", path(1, 1)),
        ("times.csv", "1,2,2020-01-01\n2,3,2020-01-02\n", path(1, 1)),
        ("bandwidth.txt", "1 2 1e9\n2 3 2e9\n", path(1e9, 2e9)),
        ("out.konect", "% asym posweighted\n% 4 3 3\n1 2 4 99\n2 3 2 98\n3 2 2 97\n3 1 1 96\n", MIXED),
        ("out.konect", "% sym unweighted\n1 2 1 1082040961\n2 3 1 1082155839\n", path(1, 1)),
        ("out.konect", "% sym positive\n1 2 1 5\n2 1 1 6\n2 3 1 7\n", path(2, 1)),
        ("out.konect", "% bip unweighted\n1 1\n2 1\n", [[0, 0, 1], [0, 0, 1], [1, 1, 0]]),
        ("a.edges", "0 1\n1 0\n1 2 3  # heavy\n", path(1, 3)),
        ("a.edges", "0 1 0,5\n1 2 2,25\n", path(0.5, 2.25)),
        ("a.edges", "0 1 {'weight': np.float64(0.5), 'kind': 'road'}\n1 2 {}\n", path(0.5, 1)),
        ("numpy.txt", "2.0e+00 1.0e+00 2.5e-01\n1.0e+00 0.0e+00 3.0e+00\n", path(3, 0.25)),
        ("triangle.txt", "0 1 0.5\n1 2 2\n2 0 1\n", [[0, 0.5, 1], [0.5, 0, 2], [1, 2, 0]]),
        ("pair.txt", "0 1\n", path(1)),
        ("a.csv", 'Huts;;\n;;\nWeight;From;To\n0,5;Old Elm;"oak"\n;;\n2;oak;yew\n', path(0.5, 2)),
        ("a.csv", 'source,target\n"Elm, old",Room 2\nRoom 2,Room 5\n', path(1, 1)),
        ("a.csv", "Huts,,\n\n7,8,2\n8,9,5\n", path(2, 5)),
        ("a.csv", "from,to\nelm #1,a|b\na|b,elm #2\n", path(1, 1)),
        ("a.csv", "user,friend\n2,1\n1,0\n", path(1, 1)),
        ("a.csv", "u,v,w,note\nelm,oak,2,\noak,yew,5,far\n", path(2, 5)),
        ("pandas.csv", ",source,target,weight,date\n0,2,1,5,2020\n1,0,1,2,2021\n", path(2, 5)),
        ("gephi.csv", "Source,Target,Type,Weight\n0,1,Directed,4\n1,2,Undirected,2\n2,0,Directed,1\n", MIXED),
        ("matrix.csv", "0,4,0\n0,0,2\n1,2,0\n", MIXED),
        ("matrix.csv", "a,b,c\n0,4,0\n0,0,2\n1,2,0\n", MIXED),
        ("matrix.csv", ",2,0,1\n2,0,1,2\n0,0,0,4\n1,2,0,0\n", MIXED),
        ("matrix.txt", '"a" "b" "c"\n"a" 0 4 0\n"b" 0 0 2\n"c" 1 2 0\n', MIXED),
        ("a.net", "% no names\n*Vertices 3\n*Arcs\n1 2 4\n3 1\n*Edges\n2 3 2\n", MIXED),
        ("a.net", '*Vertices 3\n1 "a b"\n2 "c"\n3 "c"\n*Arcs\n*Edges\n3 2 5\n1 2\n', path(1, 5)),
        ("a.net", "*Vertices 3\n*Edgeslist\n2 1 3\n", path(1, 1)),
        (
            "a.paj",
            "*Network a\n*Vertices 3\n*Matrix\n0 4 0\n0 0 2\n1 2 0\n*Vector b\n*Vertices 3\n1\n",
            MIXED,
        ),
        ("a.mtx", "%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 2 3\n", path(0.5, 3)),
        ("a.graphml", GRAPHML % "edge", path(4, 2)),
        ("a.graphml", GRAPHML % "all", path(4, 2)),
        (
            "a.gml",
            'graph [ node [ id 1 label "é" ] node [ id 0 label "é" ] node [ id 2 ] '
            "edge [ source 1 target 2 weight 3 value 8 ] edge [ source 0 target 1 ] ]",
            path(1, 3),
        ),
    ],
)
def test_files_as_they_are_published_and_saved(tmp_path, name, text, want):
    (tmp_path / name).write_text(text, "utf-8")
    np.testing.assert_array_equal(weights(tmp_path / name), want)


@pytest.mark.parametrize(
    "name, text, words",
    [
        ("a.txt", "0 1\n1 2\n", "could be a list of edges or a matrix"),
        ("a.csv", "0,1,2\n1,2,5\n2,0,1\n", "could be a list of edges or a matrix"),
        ("a.csv", "0,1,1\n1,0,1\n", "must be a square matrix"),
        ("a.edges", "0 1\n1 0\n1 2\n2 0\n", "direction is unclear"),
        ("a.edges", "# directed\n0 1\n1 2\n", r"2 edges, directed, unweighted\) is not connected"),
        ("a.edges", "0 1 2\n0 1 3\n", "0 to 1 has the weights 2 and 3"),
        ("a.edges", "0 1 2\n1 2 x\n", "line 2 has 'x' in column 3"),
        ("a.edges", "0 1\n\n2\n", "line 3 must name two agents"),
        ("a.edges", "0 1 2 3 4\n", "line 1 has more than"),
        ("a.csv", "from;to;weight\na;b;1,234\n", "line 2 has '1,234'"),
        ("a.csv", "from,to,weight\na,b,2\nb,c,\n", "line 3 has ''"),
        ("a.csv", "from;to;weight\na;b;2,5\nb;c;1.200\n", "line 3 has '1.200' among decimal commas"),
        ("a.csv", "from,to\nai,#ml\n#ml,art\n", "line 2 names '#ml'"),
        ("a.csv", "n/a,1,1\n1,0,1\n1,1,0\n", "line 1 has 'n/a'"),
        ("a.csv", "from,to,weight\na,b,2,5\n", "line 2 has 4 cells"),
        ("a.csv", "from,to,km\na,b,2\n", "'km' may or may not hold weights"),
        ("a.csv", "from,to\n", "needs nodes"),
        ("out.a", "% sym signed\n1 2 -1\n", r"entry \[1, 2\] is -1"),
        ("a.net", "*Vertices 2\n*Edges\n1 3\n", "beyond the 2 nodes"),
        ("a.net", "*Vertices 999999999999\n", "the limit is 1,000,000"),
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 2\n", "must be a square"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"^graph: .*{words}"):
        built(tmp_path / name)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(order=st.permutations(range(12)), seed=st.integers(0, 99), directed=st.booleans())
def test_every_saved_form_is_the_graph_in_memory(tmp_path_factory, order, seed, directed):
    graph, random = nx.DiGraph() if directed else nx.Graph(), np.random.default_rng(seed)
    nx.add_cycle(graph, order)
    graph.add_edges_from(random.integers(12, size=(5, 2)).tolist())
    nx.set_edge_attributes(graph, {edge: 0.1 + random.random() for edge in graph.edges}, "weight")
    want, folder = nx.to_numpy_array(graph, range(12)), tmp_path_factory.mktemp("graphs")
    nx.write_graphml(graph, folder / "a.graphml")
    nx.write_gml(graph, folder / "a.gml.gz")
    nx.write_pajek(graph, folder / "a.net")
    mmwrite(folder / "a.mtx", nx.to_scipy_sparse_array(graph, range(12)))
    lines = ["# directed" if directed else "", *nx.generate_edgelist(graph)]
    (folder / "a.txt").write_text("\n".join(lines))
    numbers = {u: {v: about["weight"] for v, about in others.items()} for u, others in graph.adjacency()}
    dicts = numbers, nx.to_dict_of_dicts(graph), graph.adj, nx.MultiDiGraph(graph).adj
    for form in graph, nx.relabel_nodes(graph, str), *dicts, *folder.iterdir():
        np.testing.assert_allclose(weights(form), want, rtol=1e-14, err_msg=str(form))


def test_the_parallel_edges_of_a_multigraph_add_up(tmp_path):
    graph = nx.MultiGraph([(0, 1), (0, 1), (1, 2)])
    nx.write_graphml(graph, tmp_path / "a.graphml")
    nx.write_gml(graph, tmp_path / "a.gml")
    for form in graph, nx.to_dict_of_dicts(graph), *tmp_path.iterdir():
        np.testing.assert_array_equal(weights(form), path(2, 1))


def test_results_say_what_was_read(tmp_path):
    file, said = SAMPLES / "both_ways.edges", "3 agents, 4 edges, directed, weighted"
    found = json.loads(invoke("--graph", file, "--horizon", 10, "--seeds", 2, "--json").stdout)
    assert found["graph"] == {"agents": 3, "edges": 4, "directed": True, "weighted": True}
    gossip(graph=file, horizon=10, seeds=2, out=tmp_path)
    assert said in repr(load(tmp_path)) and said in str(conductance(file))
    assert conductance(SAMPLES / "pairs.txt").graph == (4, 3, False, False)
    assert conductance("complete", 5).graph == (5, 10, False, False)
    assert conductance([[1, 1], [1, 0]]).graph == (2, 2, False, False)
