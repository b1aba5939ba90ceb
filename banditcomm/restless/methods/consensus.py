"""`consensus`: arms share their reward tables, decide whom to trust, and plan on learned models.

It explores as `no_comm` does, within the budget.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from banditcomm.restless.methods.base import Method, PlannerQ
from banditcomm.restless.methods.smoothing import estimate_transitions
from banditcomm.restless.methods.trust import Tables, pool_rewards
from banditcomm.restless.methods.view import View

LONGEST_WAIT = 200  # epochs between plans. The first few come sooner.


class Consensus(Method):
    learns = False

    @classmethod
    def schedule(cls, epochs: int, rounds: range) -> Collection[int]:
        return 0, 5, 20, 70, *range(LONGEST_WAIT, epochs, LONGEST_WAIT)

    def review(self, view: View) -> PlannerQ:
        from banditcomm.planning.lagrangian import best_price  # brings Numba, which help does not need
        from banditcomm.restless.models.truth import expected_rewards

        if view.round == 0:  # with no plan yet, a later state is guessed to be worth more
            self.values = np.tile(view.states.astype(float), (view.arms, 1))
        x = view.states * (1 / max(view.states[-1], 1))
        (low, high), observed = view.reward_range, view.observed_rewards()
        tables = Tables(np.nan_to_num((observed - low) / (high - low)), ~np.isnan(observed))
        rewards, self.judged_noisy = pool_rewards(tables, x, view.finite)
        transitions = estimate_transitions(view.transition_counts().transpose(0, 2, 1, 3), x, self.values)
        expected = expected_rewards(transitions, low + (high - low) * rewards, view.paid == "arrival")
        start = view.start_counts() / view.epoch
        plan = best_price(
            transitions, expected, view.costs, view.budget, start, view.discount, view.fixed_price
        )
        self.values = plan.q.max(axis=2)
        return PlannerQ(plan.q, plan.price)

    def outputs(self) -> dict[str, Any]:
        return {"judged_noisy": self.judged_noisy}
