from tests.cuda_tools import assert_same, simulate
from tests.runner.toys import walk


def test_the_simulator_matches_the_cpu_and_the_launch_compiles():
    run = simulate(walk, seeds=130, first_seed=7)  # more than one block of threads, and a ragged last one
    assert_same(run.result, walk(seeds=130, first_seed=7), atol=1e-12)
    assert ".entry" in run.compile()["walk_one"]
