"""Reading a restless run."""

from itertools import product
from typing import Any

import numpy as np

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.results import stats
from banditcomm.results.result import Result
from banditcomm.results.stats import Estimate, estimate
from banditcomm.results.tables import Table

NAMES = {"synthetic": "Synthetic", "sis": "SIS", "armman": "ARMMAN"}


def remark_7(returns: np.ndarray, before: np.ndarray, no_noise: np.ndarray) -> Estimate:
    """The share, in percent, of the way from the return before communication to `no_noise`'s final one."""
    gain, room = returns - before, no_noise - before
    if room.mean() == 0:
        raise InputError("score", "is undefined: no_noise ends where the noisy arms stood")
    return stats.ratio(100 * gain, room)


class RmabResult(Result):
    """Per-seed arrays are `noisy`, `upper_bound` and, for each method, `METHOD.returns` and its kin."""

    kind = "rmab"

    @property
    def methods(self) -> list[str]:
        return list(self.settings["methods"])

    @property
    def domain(self) -> str:
        env = self.settings["env"]
        stand_in = " stand-in" * (env == "armman" and self.settings["counts"] is None)
        return NAMES.get(env, f"{env.capitalize()} model") + stand_in

    @property
    def title(self) -> str:
        return f"{self.domain} (N = {self.settings['arms']}, B = {self.settings['budget']:g})"

    @property
    def caption(self) -> str:
        return f"{self.title}, preset {self.settings['preset']}"

    def name(self, method: str, output: str, needs: str = "") -> str:
        """The name of one method's array, or an error that says why there is none."""
        name = f"{checks.choice('method', method, self.methods)}.{output}"
        if name not in self:
            raise InputError("method", f"{method} has no {output} in this run{needs}")
        return name

    def returns(self, method: str, epoch: int | None = None) -> np.ndarray:
        """Each seed's true return at an evaluated epoch, by default the last."""
        epochs = self["epochs"].tolist()
        if epoch is not None and checks.integer("epoch", epoch, 1, epochs[-1]) not in epochs:
            raise InputError("epoch", f"{epoch} was not evaluated; see result['epochs']")
        return self.column(self.name(method, "returns"), -1 if epoch is None else epochs.index(epoch))

    def difference(self, method: str, baseline: str, statistic: str = "mean") -> Estimate:
        """The paired difference in final return, with its 95% interval."""
        return estimate(self.returns(method) - self.returns(baseline), statistic)

    def shortfall(self, method: str) -> Estimate:
        """How far the final return is below the bound on any policy."""
        if "upper_bound" not in self:
            raise InputError("upper_bound", "was not asked for in this run")
        return estimate(self["upper_bound"] - self.returns(method))

    def before_communication(self) -> np.ndarray | None:
        """The return that the paper's noisy methods share when communication starts, if the run has it."""
        noisy = [name for name in self.methods if name not in ("no_noise", "consensus", "oracle")]
        return self.returns(noisy[0], self.settings["comm_start"]) if noisy and len(self["rounds"]) else None

    def score(self, method: str) -> Estimate:
        """Remark 7's score in percent: 0 is the return when communication starts, and 100 is `no_noise`."""
        before = self.before_communication()
        if before is None or "no_noise" not in self.methods:
            raise InputError(
                "score", "needs no_noise, one of the paper's noisy methods, and epochs past comm_start"
            )
        return remark_7(self.returns(method), before, self.returns("no_noise"))

    def senders(self, method: str = "comm") -> np.ndarray:
        """(seeds, rounds, arms, d): each arm's senders in each round, or -1 where its channel is closed."""
        return self[self.name(method, "senders", ", as it never communicated")]

    def noise_free_shares(self, method: str = "comm") -> tuple[list[Estimate], list[Estimate]]:
        """In each round, the percentage of open channels with a noise-free sender, and receiver."""
        name = self.name(method, "channels", ", as it never communicated")
        senders, receivers = [], []
        for k in range(len(self["rounds"])):
            opened, from_clean, to_clean = self.column(name, k).T.astype(float)
            senders.append(stats.ratio(100 * from_clean, opened))
            receivers.append(stats.ratio(100 * to_clean, opened))
        return senders, receivers

    def policy(self, method: str, seed: int | None = None) -> Any:
        """One seed's trained `Policy`, by default the first seed's. The run must have kept policies."""
        from banditcomm.restless.policy import Policy

        name = self.name(method, "policy", "; pass keep_policies=True")
        seed = self.seeds[0] if seed is None else seed
        is_network = self.settings["learner"] == "c51" and method not in ("consensus", "oracle")
        price = float(self.row(f"{method}.price", seed))
        return Policy(self.row(name, seed), is_network, price, self.settings["budget"], self.shared)

    def metrics(self) -> dict[str, np.ndarray]:
        bound = {"upper_bound": self["upper_bound"]} if "upper_bound" in self else {}
        return {method: self.returns(method) for method in self.methods} | bound

    def as_json(self) -> dict[str, Any]:
        """What `banditcomm rmab --json` prints."""
        methods: dict[str, Any] = {method: {"returns": self.returns(method)} for method in self.methods}
        for method, output in product(methods, ("price", "spent", "extra_steps", "judged_noisy")):
            if f"{method}.{output}" in self:
                methods[method][output] = self[f"{method}.{output}"]
        bound = {"upper_bound": self["upper_bound"]} if "upper_bound" in self else {}
        return {"methods": methods, **bound, "seconds": self.seconds, "settings": self.settings}

    def table(self) -> Table:
        methods, before = self.methods, self.before_communication()
        columns = {
            "Method": methods,
            "Mean return": [f"{estimate(self.returns(name)):.1f}" for name in methods],
            "IQM": [f"{estimate(self.returns(name), 'iqm'):.1f}" for name in methods],
        }
        if "no_comm" in methods and len(methods) > 1:
            gains = (f"{self.difference(name, 'no_comm'):+.1f}" * (name != "no_comm") for name in methods)
            columns["Gain on no_comm"] = list(gains)
        if before is not None and "no_noise" in methods and self.returns("no_noise").mean() > before.mean():
            columns["Score (%)"] = [
                f"{self.score(name):.0f}" if name != "no_noise" else "100" for name in methods
            ]
        note = "Brackets are 95% intervals over seeds; gains are paired." * (len(self.seeds) > 1)
        if "upper_bound" in self:
            columns["Shortfall"] = [f"{self.shortfall(name):.1f}" for name in methods]
            note += f" No policy can expect more than {self['upper_bound'].mean():.1f}."
        if "consensus" in methods:
            right = (self["consensus.judged_noisy"] == self["noisy"]).mean()
            note += f" consensus judged {right:.1%} of arms rightly as noisy or not."
        about = "{epochs} epochs, preset {preset}, learner {learner}".format(**self.settings)
        title = f"{self.title}: {len(self.seeds):,} seed{'s' * (len(self.seeds) > 1)}, {about}"
        return Table(title, list(columns), list(zip(*columns.values(), strict=True)), note.strip())

    def plot(self, ax: Any = None, statistic: str = "iqm") -> Any:
        """The paper's Figure 1: learning curves, as the `statistic` over seeds. Returns the axes."""
        from banditcomm.restless import plots

        return plots.curves(self, ax, statistic)

    def plot_channels(self, ax: Any = None, method: str = "comm") -> Any:
        """The paper's Figure 2: noise-free senders and receivers among open channels. Returns the axes."""
        from banditcomm.restless import plots

        return plots.channels(self, ax, method)
