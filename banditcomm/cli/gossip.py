"""`banditcomm gossip`."""

from typing import Any

import click

from banditcomm.cli.common import Command, count, plot_option, run_options, show, write_plot


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.removesuffix(",").split(",")]


def count_or_steps(text: str) -> Any:
    return numbers(text) if "," in text else count(text)


@click.command(cls=Command)
@click.option("--agents", type=count, help="How many agents.  [default: 15, or the graph's size]")
@click.option("--arms", type=count, help="Means 0.95, 0.85, then evenly 0.80 to 0.05.  [default: 40]")
@click.option("--means", type=numbers, metavar="0.9,0.8,...", help="Your own means, in place of --arms.")
@click.option("--horizon", type=count, help="Steps per agent, such as 1e9.  [default: 64000]")
@click.option("--algorithm", metavar="NAME", help="One of the algorithms above.  [default: gosine]")
@click.option("--index", metavar="ucb|klucb|thompson", help="How an agent picks an arm.  [default: ucb]")
@click.option("--alpha", type=float, help="Exploration.  [default: 4 for ucb, 1 for klucb]")
@click.option("--fast-elimination", is_flag=True, help="Keep only the own and the received recommendation.")
@click.option("--graph", metavar="NAME|FILE", help="One of the graphs above.  [default: complete]")
@click.option("--degree", type=count, help="Of the regular graph.  [default: 4]")
@click.option("--graph-seed", type=count, help="Picks the regular graph.  [default: 0]")
@click.option("--budget", help="'t^(1/B)', 'ln^2 t', 'ln t', or phase ends 10,100,...  [default: t^(1/3)]")
@click.option("--delta", type=float, help="How much async may stretch a phase.  [default: 0.5]")
@click.option("--shuffle", is_flag=True, help="Deal the arms in a new random order for each seed.")
@click.option("--checkpoints", type=count_or_steps, metavar="COUNT|T1,T2,...", help="[default: 40]")
@click.option("--per-agent", is_flag=True, help="Also keep every agent's curves, for --json and --out.")
@click.option("--skip/--no-skip", default=None, help="Skip ahead, which is exact.  [default: skip]")
@plot_option
@run_options
def gossip(as_json: bool, plot: str | None = None, **settings: Any) -> None:
    """Agents share one bandit, and gossip about its best arm.

    It runs 100 seeds unless --seeds says otherwise. The algorithms:

    \b
      gosine        synchronous Gossiping Insert-Eliminate
      async         every agent draws its own phase lengths
      relay         as many messages, each with the arm's pulls and wins
      no_comm       every agent learns alone
      full          one learner makes all the agents' pulls in turn
      full_batched  all pull the arm chosen from everyone's earlier steps

    The graphs are complete, ring, star, path, grid, regular and barbell, or a file: an adjacency or gossip
    matrix (.csv, .txt, .npy), a list of edges (.edges), GraphML or GML.
    """
    from banditcomm.gosine import api

    result = api.gossip(**settings)
    show(result, as_json)
    write_plot(plot, result.plot, *[result.plot_spread] * (result.settings["graph"] is not None))


COMMANDS = [gossip]
