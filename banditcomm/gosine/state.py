"""What the kernels read and write. A *lane* is one agent of one seed; a *slot* is one arm that it holds."""

from typing import Any, NamedTuple

import numpy as np

NEVER = 2**62  # a step beyond every horizon
CERTAIN = 2**53  # the cutoff of an arm that always pays

Record = Any  # one element of a record array; writing a field writes the array


def record(**fields: Any) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


SLOT = record(  # one cache line
    pulls="i8",
    wins="i8",
    cutoff="i8",  # a pull pays if 53 random bits fall below this
    average="f8",  # average and scale are the index's own summary of pulls and wins
    scale="f8",
    start="i8",  # pulls when the phase began
    wait="f8",  # -1 / ln(true mean), which scales the number of successes before a failure
    arm="i4",
    listed="i4",  # this column is the shortlist; it says nothing about this slot
)
EVIDENCE = record(arm="i8", pulls="i8", wins="i8")
ENTRY = record(regret="f8", holds="?")
AGENT = record(
    key="u8",  # of the rewards
    noise="u8",  # the key of the index's own random choices
    talk="u8",  # the key of the phase lengths and the neighbours asked
    clock="i8",  # steps taken
    arms="i8",  # slots in use
    archived="i8",
    logged="i8",  # checkpoints passed
    banked="f8",  # regret before this phase
    phase="i8",  # phases completed, which is also the number of messages received
    phase_end="i8",
    advice="i8",  # the arm that the agent recommends, and its record
    advice_pulls="i8",
    advice_wins="i8",
    first_held="i8",  # the step after which it first held a best arm
    kept_from="i8",  # and the step since which it has held one
    review="i8",  # when it next chooses between stepping and skipping
    reviewed="i8",
    switches="i8",  # changes of arm since then
    last="i8",  # the slot last pulled
    skipping="i8",
    work="i8",  # scores computed in this round
    top="f8",  # the shortlist holds the arms that may come within `depth` of `top` in `span` steps
    depth="f8",
    span="f8",
    fault="i8",  # the step at which an index was NaN, and the record that it was given
    fault_pulls="i8",
    fault_wins="i8",
)


class Play(NamedTuple):
    """How a lone agent plays."""

    means: np.ndarray
    best: float
    checkpoints: np.ndarray  # increasing, and ending in NEVER
    horizon: int
    batch: int  # pulls per step
    skip_below: float  # an agent skips ahead once it has fewer switches of arm than this per step
    shortlist: bool
    singly: bool = False  # draw a jump's rewards one by one, so that skipping follows stepping's trajectory


class Talk(NamedTuple):
    """When agents talk, to whom, and what they do with the answer."""

    agents: int
    sticky: int
    ends: np.ndarray  # of phases, ending beyond the horizon
    offsets: np.ndarray  # the gossip matrix in sparse rows; empty for the complete graph
    neighbours: np.ndarray
    cumulative: np.ndarray
    asynchronous: bool
    delta: float
    fast_elimination: bool
    relay: bool
    shuffle: bool


class State(NamedTuple):
    seeds: np.ndarray
    agents: np.ndarray  # (lanes,) AGENT
    slots: np.ndarray  # (lanes, width) SLOT
    log: np.ndarray  # (lanes, checkpoints) ENTRY
    archive: np.ndarray  # (capacity, lanes) EVIDENCE of evicted arms; unused rows are never touched
    queue: np.ndarray  # (seeds, agents): a heap of lanes by phase end
    order: np.ndarray  # (seeds, arms): the order in which arms are dealt
    busy: np.ndarray  # (seeds,): whether the seed has steps left
