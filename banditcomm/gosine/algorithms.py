"""The registry of built-in algorithms. It imports no compiler, so `--help` and stored results can read it."""

from typing import NamedTuple


class Algorithm(NamedTuple):
    label: str  # for tables and legends
    summary: str  # for the help
    numbers: int  # in each message
    protocol: str | None = None  # its class in `protocols`; None for a baseline, which does not gossip
    asynchronous: bool = False
    pooling: str | None = None  # under full interaction, whether pulls are "sequential" or "batched"


ALGORITHMS = {
    "gosine": Algorithm("GosInE", "synchronous Gossiping Insert-Eliminate", 1, "Gosine"),
    "async": Algorithm(
        "Asynchronous GosInE", "every agent draws its own phase lengths", 1, "Gosine", asynchronous=True
    ),
    "relay": Algorithm("Relay", "as many messages, each with the arm's pulls and wins", 3, "Relay"),
    "no_comm": Algorithm("No communication", "every agent learns alone", 0),
    "full": Algorithm(
        "Full interaction, sequential", "one learner makes all the pulls in turn", 2, pooling="sequential"
    ),
    "full_batched": Algorithm(
        "Full interaction, batched", "all pull the arm chosen from all earlier steps", 2, pooling="batched"
    ),
}
# Any `GossipProtocol`. Its numbers are counted as they come, and its default draw of a neighbour is GosInE's.
OWN = Algorithm("Own protocol", "a subclass of banditcomm.GossipProtocol", 0, "Gosine")
INDICES = {"ucb": "UCB", "klucb": "KL-UCB", "thompson": "Thompson"}
