"""The registry of built-in algorithms. It imports no compiler, so `--help` and stored results can read it."""

from typing import NamedTuple


class Algorithm(NamedTuple):
    label: str  # for tables and legends
    summary: str  # for the help
    protocol: str | None = None  # its name in `protocols`; None for a baseline, which does not gossip
    asynchronous: bool = False
    pooling: str | None = None  # under full interaction, whether pulls are "sequential" or "batched"


ALGORITHMS = {
    "gosine": Algorithm("GosInE", "synchronous Gossiping Insert-Eliminate", "Gosine"),
    "async": Algorithm(
        "Asynchronous GosInE", "every agent draws its own phase lengths", "Gosine", asynchronous=True
    ),
    "relay": Algorithm("Relay", "as many messages, each with the arm's pulls and wins", "Relay"),
    "no_comm": Algorithm("No communication", "every agent learns alone"),
    "full": Algorithm(
        "Full interaction, sequential", "one learner makes all the pulls in turn", pooling="sequential"
    ),
    "full_batched": Algorithm(
        "Full interaction, batched", "all pull the arm chosen from all earlier steps", pooling="batched"
    ),
}
INDICES = {"ucb": "UCB", "klucb": "KL-UCB", "thompson": "Thompson"}
