"""The list of claims, and the report that gives each a verdict."""

import itertools
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.results.tables import Table
from banditcomm.runner.cluster import one_cluster
from banditcomm.runner.run import RunOptions
from banditcomm.theory import lemmas, propositions
from banditcomm.theory.evidence import CONFIDENCE, Evidence, Lab

CLAIMS: dict[str, Callable[[Lab], Evidence]] = {
    check.__name__: check
    for check in (
        lemmas.threshold,
        lemmas.eq24,
        lemmas.eq25,
        lemmas.eq26,
        lemmas.replay_lower,
        lemmas.replay_upper,
        lemmas.eq27,
        lemmas.lemma5_alone,
        lemmas.lemma5_helped,
        lemmas.eq28,
        lemmas.eq29_greedy,
        lemmas.eq29_softmax,
        lemmas.lemma6_local,
        lemmas.lemma6_replay,
        propositions.prop2_algebra,
        propositions.prop2_speedup,
        propositions.prop2_chains,
        propositions.eq11,
        propositions.eq15,
        propositions.prop4_fixed,
        propositions.prop4_redrawn,
    )
}
_WIDTHS = 13, 34, 24, 10, 22, 14  # of the columns in a terminal
_KEY = (
    f"Chain values are at n = {lemmas.N}. m = n/2, u = 2^-m, q = (eps/2)^m. "
    "T is the first episode at the goal, and M(K) = P(T > K)."
)


@dataclass(frozen=True, repr=False, eq=False)
class Verdicts(Mapping[str, Evidence]):
    """Each checked claim's `Evidence`, by name. It prints as a table, followed by the findings."""

    evidence: dict[str, Evidence]
    epsilon: float
    discount: float
    seconds: float

    def __getitem__(self, name: str) -> Evidence:
        return self.evidence[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.evidence)

    def __len__(self) -> int:
        return len(self.evidence)

    def table(self) -> Table:
        """A row for each claim."""
        title = f"The Bandit Whisperer's claims (chains: eps = {self.epsilon:g}, beta = {self.discount:g})"
        header = ["Claim", "Statement", "Quantity", "Exact", f"Simulated [{CONFIDENCE:.1%}]", "Verdict"]
        rows = [
            [
                name,
                row.statement,
                row.quantity,
                _shown(row.exact, ".6g"),
                _shown(row.simulated, ".4g"),
                row.verdict,
            ]
            for name, row in self.items()
        ]
        return Table(title, header, rows, _KEY)

    def findings(self) -> Table:
        """What the numbers show about each claim."""
        clash = "The simulation's interval excludes the exact value; try other seeds. "
        rows = [[name, ("" if row.consistent else clash) + row.finding] for name, row in self.items()]
        return Table("Findings", ["Claim", "Finding"], rows)

    def as_json(self) -> dict[str, Any]:
        """The same content as JSON values, without the running time."""
        claims = {
            name: {key: getattr(row, key) for key in ("statement", "quantity", "exact", "verdict", "finding")}
            | {"simulated": row.simulated and row.simulated._asdict()}
            for name, row in self.items()
        }
        return {
            "epsilon": self.epsilon,
            "discount": self.discount,
            "confidence": CONFIDENCE,
            "claims": claims,
        }

    def __repr__(self) -> str:
        return f"{_wrapped(self.table(), _WIDTHS)!r}\n\n{_wrapped(self.findings(), (13, 105))!r}"

    def _repr_html_(self) -> str:
        return self.table()._repr_html_() + self.findings()._repr_html_()


def _shown(value: Any, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def _wrapped(table: Table, widths: Sequence[int]) -> Table:
    """The table with long cells folded over several lines. An interval stays in one piece."""
    lines: list[Sequence[str]] = []
    for row in table.rows:
        cells = [
            cell.replace(" [", "\n[").split("\n")
            if cell.endswith("]")
            else textwrap.wrap(cell, width, break_on_hyphens=False, break_long_words=False)
            for cell, width in zip(row, widths, strict=True)
        ]
        lines += itertools.zip_longest(*cells, fillvalue="")
    return Table(table.title, table.header, lines, table.note)


def _selected(claims: Any) -> list[str]:
    if claims is None:
        return list(CLAIMS)
    groups = claims.split(",") if isinstance(claims, str) else claims
    if not isinstance(groups, list | tuple) or not groups:
        raise InputError("claims", f"must name one or more of {', '.join(CLAIMS)}")
    known = dict.fromkeys(key for name in CLAIMS for key in (name.split("_")[0], name))
    groups = {checks.choice("claims", g.strip().lower() if isinstance(g, str) else g, known) for g in groups}
    return [name for name in CLAIMS if {name, name.split("_")[0]} & groups]


def verify(
    claims: str | Sequence[str] | None = None,
    *,
    epsilon: float = 0.3,
    discount: float = 0.9,
    **options: Unpack[RunOptions],
) -> Verdicts:
    """Check the paper's claims against exact solvers and real Q-learning, and compute a verdict for each.

    Args:
        claims: Names such as `eq25` or `lemma6_local`, in a list or joined by commas. The part before an
            underscore, such as `lemma6` or `prop4`, selects the whole group. The default is every claim.
        epsilon: The exploration rate on the chains, from 0.05 to 0.95. Some verdicts depend on it.
        discount: The discount on the chains, from 0.5 to 0.99.
        **options: How to run: `seeds` (100,000 by default; long runs use only the first of them),
            `first_seed`, `threads`, `backend`, `client`, `out` and `progress`.
    """
    names = _selected(claims)
    epsilon, discount = (
        checks.number("epsilon", epsilon, 0.05, 0.95),
        checks.number("discount", discount, 0.5, 0.99),
    )
    with one_cluster(options) as options:
        lab = Lab(epsilon, discount, options, 100_000)
        evidence = {name: CLAIMS[name](lab) for name in names}
    return Verdicts(evidence, epsilon, discount, lab.seconds)
