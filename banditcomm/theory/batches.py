"""How a job cuts its seeds and steps into kernel calls, on the CPU or a GPU."""

from banditcomm.runner.job import Machine


def batch_size(machine: Machine, seed_bytes: int, seeds: int) -> int:
    """How many seeds to hold at once: enough to fill a GPU, or few enough for the CPU's cache."""
    return max(1, min(seeds, (2**27 if machine.is_gpu else 2**21) // seed_bytes))


def span_steps(machine: Machine, seeds: int) -> int:
    """How many steps each seed may take in one call that still ends well within a second."""
    return min(2**32 // seeds, 2**19) if machine.is_gpu else 2**24 // seeds
