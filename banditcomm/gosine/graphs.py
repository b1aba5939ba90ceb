"""Who may ask whom. NetworkX and SciPy load only when needed, as the complete graph needs neither."""

import math
import os
import reprlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.common.digest import digest
from banditcomm.gosine.settings import DEFAULT_AGENTS, FAMILIES, MOST_AGENTS

MOST_EDGES = 4 * 10**6  # for a generated graph


@dataclass(frozen=True)
class Network:
    """Agent i asks agent j in proportion to `weights[i, j]`, a SciPy CSR array; None if complete."""

    name: str
    agents: int
    weights: Any = None

    def idle(self) -> dict[str, str]:
        """The settings that cannot act on this graph, each with the reason."""
        if self.name.startswith("regular"):
            return {}
        return dict.fromkeys(["degree", "graph_seed"], "it is for the regular graph, of 3 agents or more")

    def sampler(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gossip matrix as row offsets, neighbours and cumulative probabilities."""
        if self.weights is None:
            return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        offsets = self.weights.indptr.astype(np.int64)
        degrees = np.diff(offsets)
        running = np.cumsum(self.weights.data / np.repeat(self.weights.sum(axis=1), degrees))
        before = np.repeat(np.append(0.0, running)[offsets[:-1]], degrees)
        return offsets, self.weights.indices.astype(np.int64), running - before


def network(graph: Any, agents: int | None = None, degree: int = 4, graph_seed: int = 0) -> Network:
    """Build or read a graph, and check that a rumour can get from every agent to every other."""
    agents = agents if agents is None else checks.integer("agents", agents, 1, MOST_AGENTS)
    degree = checks.integer("degree", degree, 1, 1000)
    graph_seed = checks.integer("graph_seed", graph_seed, 0, 2**32 - 1)
    if isinstance(graph, str) and graph in FAMILIES:
        return _family(graph, agents or DEFAULT_AGENTS, degree, graph_seed)
    weights, labels = _weights(_read(Path(graph)) if isinstance(graph, str | Path) else graph)
    size = weights.shape[0]
    if agents not in (None, size):
        raise InputError("agents", f"is {agents:,}, but the graph has {size:,} nodes")
    if size == 1:
        return Network("complete", 1)
    _check_connected(weights, labels)
    content = weights.indptr.astype(np.int64), weights.indices.astype(np.int64), weights.data
    return Network(f"own graph {digest(content)}", size, weights)


def _family(name: str, agents: int, degree: int, seed: int) -> Network:
    if name == "complete" or agents <= 2:
        return Network("complete", agents)
    edges = {"barbell": agents**2 // 4, "regular": agents * degree // 2}.get(name, 0)
    if edges > MOST_EDGES:
        raise InputError("agents", f"gives a {name} graph {edges:,} edges; the limit is {MOST_EDGES:,}")
    import networkx as nx

    if name == "regular":
        graph = _regular(agents, degree, seed)  # another release of NetworkX may draw other edges
        name = f"regular (degree {degree}, edges {digest(np.array(graph.edges))})"
    elif name == "grid":  # rows of equal length, but for a short last one
        columns = math.ceil(math.sqrt(agents))
        graph = nx.grid_2d_graph(-(-agents // columns), columns)
        graph.remove_nodes_from(list(graph)[agents:])
    elif name == "barbell":
        graph = nx.barbell_graph(agents // 2, agents % 2) if agents > 3 else nx.path_graph(3)
    else:
        generate = {"ring": nx.cycle_graph, "star": nx.star_graph, "path": nx.path_graph}[name]
        graph = generate(range(agents))
    return Network(name, agents, _tidy(nx.to_scipy_sparse_array(graph, sorted(graph), float, weight=None)))


def _regular(agents: int, degree: int, seed: int) -> Any:
    import networkx as nx

    if not 3 <= degree <= agents // 2 + 1 or agents * degree % 2 or degree >= agents:
        rule = "be from 3 to agents / 2 + 1, below agents, and even if agents is odd"
        raise InputError("degree", f"must {rule}; got {degree} with {agents:,} agents")
    random = np.random.default_rng(seed)
    while not nx.is_connected(graph := nx.random_regular_graph(degree, agents, int(random.integers(2**32)))):
        pass
    return graph


def _read(path: Path) -> Any:
    if not os.path.isfile(path):  # unlike Path.is_file, it does not raise for a name that is too long
        known = ", ".join(FAMILIES)
        raise InputError("graph", f"must be one of {known}, or a file; got {reprlib.repr(str(path))}")
    import networkx as nx

    readers = {".graphml": nx.read_graphml, ".gml": nx.read_gml, ".npy": np.load}
    try:
        if path.suffix.lower() in readers:
            return readers[path.suffix.lower()](path)
        lines = path.read_text("utf-8-sig").replace(",", " ").replace(";", " ").splitlines()
        if path.suffix.lower() in (".edges", ".edgelist"):
            return nx.parse_edgelist(lines, nodetype=int, data=[("weight", float)])
        with warnings.catch_warnings(action="ignore"):  # about an empty file, which is refused below
            return np.loadtxt(lines, ndmin=2)
    except (OSError, ValueError, TypeError, IndexError, SyntaxError, EOFError, nx.NetworkXError) as error:
        raise InputError("graph", f"cannot read {path}: {error}") from None


def _tidy(matrix: Any) -> Any:
    from scipy import sparse

    weights = sparse.csr_array(matrix, dtype=float, copy=True)
    weights.sum_duplicates()
    weights.eliminate_zeros()
    return weights


def _from_lists(lists: Mapping[Any, Any]) -> Any:
    import networkx as nx

    try:
        graph = nx.from_dict_of_lists(lists, create_using=nx.DiGraph)
    except (TypeError, ValueError):
        raise InputError("graph", "a dict must map each agent to the agents that it may ask") from None
    for stranger in graph.nodes - lists.keys():
        raise InputError("graph", f"neighbour {stranger!r} is not one of the {len(lists)} agents")
    return graph


def _weights(graph: Any) -> tuple[Any, Any]:
    """Edge weights and node labels. A matrix of whole numbers is an adjacency matrix."""
    import networkx as nx
    from scipy import sparse

    labels: Any
    graph = _from_lists(graph) if isinstance(graph, Mapping) else graph
    if isinstance(graph, nx.Graph):
        labels = sorted(graph) if all(isinstance(node, int | np.integer) for node in graph) else list(graph)
        try:
            weights = _tidy(nx.to_scipy_sparse_array(graph, labels, float))
        except (TypeError, ValueError, nx.NetworkXError) as error:
            raise InputError("graph", f"needs nodes, and numbers for any edge weights: {error}") from None
    else:
        matrix = graph if sparse.issparse(graph) else checks.array("graph", graph, 2)
        if matrix.shape != (matrix.shape[0],) * 2 or not 0 < matrix.shape[0] <= MOST_AGENTS:
            raise InputError("graph", f"must be a square matrix with a row per agent, got {matrix.shape}")
        weights, labels = _tidy(matrix), range(matrix.shape[0])
    wrong = ~((weights.data > 0) & (weights.data < 1e100))
    if wrong.any():
        entries, at = weights.tocoo(), np.argmax(wrong)
        edge = f"[{labels[entries.row[at]]}, {labels[entries.col[at]]}]"
        raise InputError("graph", f"entry {edge} is {entries.data[at]:g}; it must be finite and not negative")
    if not isinstance(graph, nx.Graph) and (weights.data % 1).any():
        _check_rows(weights)
    return weights, labels


def _check_rows(weights: Any) -> None:
    rows, columns = (np.abs(weights.sum(axis=axis) - 1) > checks.ROW_TOLERANCE for axis in (1, 0))
    if rows.any():
        at = int(np.argmax(rows))
        hint = "For weighted edges, pass a NetworkX graph" if columns.any() else "It looks transposed"
        problem = f"row {at} of the gossip matrix sums to {weights.sum(axis=1)[at]:g}, not 1. {hint}"
        raise InputError("graph", problem)


def _check_connected(weights: Any, labels: Any) -> None:
    from scipy.sparse.csgraph import connected_components

    count, member = connected_components(weights, connection="strong")
    if count > 1:
        firsts = np.sort(np.unique(member, return_index=True)[1])[:4]
        parts = [reprlib.repr([labels[i] for i in np.flatnonzero(member == member[at])[:7]]) for at in firsts]
        names = ", ".join(parts + ["..."] * (count > 4))
        raise InputError(
            "graph",
            f"is not connected: advice cannot pass both ways between its {count:,} components {names}",
        )
