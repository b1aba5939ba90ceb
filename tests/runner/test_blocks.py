"""The schedule, on a simulated clock."""

import heapq
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from banditcomm.runner.blocks import CALL_SECONDS, LONGEST_SECONDS, Block, Schedule, run_block
from banditcomm.runner.job import Machine
from tests.runner.toys import SlowJob


def play(missing, cost, workers, grain=1, most=10**9, overhead=1e-4):
    """Returns the blocks with their steps, and the time at which the last one ends."""
    schedule, now, taken, queued, active = Schedule(missing, grain, most), 0.0, [], [], []
    while schedule.remaining or queued or active:
        while schedule.remaining and len(queued) + len(active) < 2 * workers:
            taken.append(schedule.take(workers, now))
            queued.append(taken[-1][0])
        while queued and len(active) < workers:
            seeds = queued.pop(0)
            seconds = overhead + cost * len(seeds)
            heapq.heappush(active, (now + seconds, seeds.start, Block(seeds, {}, seconds, {})))
        now, _, block = heapq.heappop(active)
        schedule.observe(block)
    return taken, now


@pytest.mark.parametrize("workers", [1, 2, 16])
@pytest.mark.parametrize(("seeds", "cost"), [(10**8, 1e-7), (10**7, 1e-6), (10**6, 0.05), (1600, 10.0)])
def test_cheap_and_slow_seeds_keep_every_worker_busy(seeds, cost, workers):
    taken, end = play([range(seeds)], cost, workers)
    assert end < 1.03 * seeds * cost / workers
    assert len(taken) < 150 * workers + 1.2 * seeds * cost / LONGEST_SECONDS
    assert max(len(block) for block, _ in taken) * cost <= max(LONGEST_SECONDS, cost)
    assert max(step for _, step in taken) * cost <= max(2 * CALL_SECONDS, cost)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.integers(1, 300), min_size=2, max_size=8),
    st.sampled_from([0.0, 1e-6, 0.01, 30.0]),
    st.integers(1, 5),
    st.integers(1, 200),
)
def test_every_missing_seed_is_taken_once(lengths, cost, workers, most):
    edges = list(itertools.accumulate(lengths))
    missing = list(map(range, edges[::2], edges[1::2]))
    taken, _ = play(missing, cost, workers, min(3, most), most, overhead=0)
    assert [seed for block, _ in taken for seed in block] == [seed for gap in missing for seed in gap]
    assert all(1 <= len(block) <= most and step >= 1 for block, step in taken)


def test_blocks_and_steps_are_whole_grains():
    taken, _ = play([range(10_003)], 0.01, 2, grain=8)
    assert {(len(block) % 8, step % 8) for block, step in taken[:-1]} == {(0, 0)}
    assert len(taken[0][0]) == 8


def test_a_stopped_block_returns_the_steps_that_it_finished():
    class Stopping(SlowJob):
        def run(self, seeds, machine):
            if 14 in seeds:
                machine.stop.set()
            return super().run(seeds, machine)

    block = run_block(Stopping(), Machine(), range(10, 30), 3)
    assert block.seeds == range(10, 16)
    assert list(block.arrays["seed"]) == list(block.seeds)
    assert run_block(SlowJob(), Machine(), range(10), 4).seeds == range(10)
