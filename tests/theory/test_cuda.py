from banditcomm import chain
from banditcomm.papers.theory.propositions import ring, specialists
from banditcomm.theory.api import samples_needed
from banditcomm.theory.chains import LEARNERS
from tests.cuda_tools import assert_same, simulate
from tests.theory.reference import read_by


def cases(**options):
    common = {"n": 4, "episodes": 12, "discount": 0.5, "seeds": 5, "first_seed": 7}
    runs = [
        chain(learner=learner, **read_by(learner, sender_episodes=9), **common, **kept, **options)
        for learner in LEARNERS
        for kept in ({}, {"checkpoints": 2, "keep_q": True})
    ]
    easy = {"discount": 0.5, "accuracy": 0.5, "limit": 60, "seeds": 4} | options
    senders = specialists(4, 2, 0.2)
    modes = [(None, None), (senders, None), (senders, 3)]
    return runs + [samples_needed(*ring(2), policies, redraw=redraw, **easy) for policies, redraw in modes]


def test_cuda_launches_match_the_cpu_and_compile():
    run = simulate(cases)
    for on_gpu, on_cpu in zip(run.result, cases(), strict=True):
        assert_same(on_gpu, on_cpu, rtol=1e-12, atol=1e-12)
    assert set(run.compile()) == {"run_seed", "measure_seed", "learn_seed"}
