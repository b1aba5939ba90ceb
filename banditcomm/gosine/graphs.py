"""Who may ask whom. NetworkX and SciPy load only when needed, as the complete graph needs neither."""

import math
import reprlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from banditcomm.common.checks import InputError
from banditcomm.common.digest import digest
from banditcomm.gosine.settings import DEFAULT_AGENTS, GraphSettings

MOST_EDGES = 4 * 10**6  # for a generated graph


class GraphSummary(NamedTuple):
    """What was built or read. A graph is directed if some edge differs from its reverse."""

    agents: int
    edges: int
    directed: bool
    weighted: bool

    def __str__(self) -> str:
        direction = "directed" if self.directed else "undirected"
        weights = "weighted" if self.weighted else "unweighted"
        return f"{self.agents:,} agents, {self.edges:,} edges, {direction}, {weights}"


@dataclass(frozen=True)
class Graph:
    """Agent i asks agent j in proportion to `weights[i, j]`, a SciPy CSR array; None if complete."""

    name: str
    agents: int
    weights: Any = None

    def summary(self) -> GraphSummary:
        weights = self.weights
        if weights is None:
            return GraphSummary(self.agents, math.comb(self.agents, 2), False, False)
        directed = bool((weights != weights.T).nnz)
        edges = weights.nnz if directed else (weights.nnz + np.count_nonzero(weights.diagonal())) // 2
        return GraphSummary(self.agents, int(edges), directed, bool((weights.data != 1).any()))

    def idle(self) -> dict[str, str]:
        """The settings that cannot act on this graph, each with the reason."""
        if self.name.startswith("regular"):
            return {}
        return dict.fromkeys(["degree", "graph_seed"], "it is for the regular graph, of 3 agents or more")

    def gossip_matrix(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its row offsets, neighbours and cumulative probabilities."""
        if self.weights is None:
            return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        offsets = self.weights.indptr.astype(np.int64)
        degrees = np.diff(offsets)
        running = np.cumsum(self.weights.data / np.repeat(self.weights.sum(axis=1), degrees))
        before = np.repeat(np.append(0.0, running)[offsets[:-1]], degrees)
        return offsets, self.weights.indices.astype(np.int64), running - before


def build_graph(given: GraphSettings) -> Graph:
    """Generate or read a graph, and check that a rumour can get from every agent to every other."""
    if given.names_a_family:
        return _family(given.graph, given.agents or DEFAULT_AGENTS, given.degree, given.graph_seed)
    from banditcomm.gosine.graph_files import read_graph
    from banditcomm.gosine.graph_weights import weights_and_labels

    source = read_graph(given.graph) if isinstance(given.graph, str | Path) else given.graph
    weights, labels = weights_and_labels(source)
    size = weights.shape[0]
    if given.agents not in (None, size):
        raise InputError("agents", f"is {given.agents:,}, but the graph has {size:,} nodes")
    if size == 1:
        return Graph("complete", 1)
    content = weights.indptr.astype(np.int64), weights.indices.astype(np.int64), weights.data
    graph = Graph(f"own graph {digest(content)}", size, weights)
    _check_connected(graph, labels)
    return graph


def _family(name: str, agents: int, degree: int, seed: int) -> Graph:
    if name == "complete" or agents <= 2:
        return Graph("complete", agents)
    edges = {"barbell": agents**2 // 4, "regular": agents * degree // 2}.get(name, 0)
    if edges > MOST_EDGES:
        raise InputError("agents", f"gives a {name} graph {edges:,} edges; the limit is {MOST_EDGES:,}")
    import networkx as nx

    from banditcomm.gosine.graph_weights import canonical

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
    return Graph(name, agents, canonical(nx.to_scipy_sparse_array(graph, sorted(graph), float, weight=None)))


def _regular(agents: int, degree: int, seed: int) -> Any:
    import networkx as nx

    if not 3 <= degree <= agents // 2 + 1 or agents * degree % 2 or degree >= agents:
        rule = "be from 3 to agents / 2 + 1, below agents, and even if agents is odd"
        raise InputError("degree", f"must {rule}; got {degree} with {agents:,} agents")
    random = np.random.default_rng(seed)
    while not nx.is_connected(graph := nx.random_regular_graph(degree, agents, int(random.integers(2**32)))):
        pass
    return graph


def _check_connected(graph: Graph, labels: Any) -> None:
    from scipy.sparse.csgraph import connected_components

    count, member = connected_components(graph.weights, connection="strong")
    if count > 1:
        firsts = np.sort(np.unique(member, return_index=True)[1])[:4]
        parts = [reprlib.repr([labels[i] for i in np.flatnonzero(member == member[at])[:7]]) for at in firsts]
        names = ", ".join(parts) + (", ..." if count > 4 else "")
        problem = f"advice cannot pass both ways between its {count:,} components {names}"
        raise InputError("graph", f"({graph.summary()}) is not connected: {problem}")
