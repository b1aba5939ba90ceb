"""`reproduce`: regenerate any or all of the papers' figures and tables."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Unpack

from banditcomm.common import checks, files
from banditcomm.papers import claims, figures, shortfalls, tables
from banditcomm.papers.lab import PRESETS, Lab
from banditcomm.papers.published import TABLES
from banditcomm.results.tables import Table
from banditcomm.runner.cluster import one_cluster
from banditcomm.runner.options import RunOptions, check_options

_OTHER_HALVES = {"gossip": "banditcomm.gosine.experiments", "theory": "banditcomm.theory.experiments"}
_AT_FIGURE_SEEDS = ("figure1", "figure2", "claims", "consensus")
TARGETS = ("figure1", "figure2", *TABLES, "claims", "consensus", *_OTHER_HALVES)


@dataclass(frozen=True, repr=False)
class Report:
    """The tables of each target. They, and the figures, are also files in `folder`."""

    tables: dict[str, list[Table]]
    folder: Path
    seconds: float

    def _all(self) -> list[Table]:
        return [table for group in self.tables.values() for table in group]

    def __repr__(self) -> str:
        return "\n\n".join([*map(repr, self._all()), f"The figures and tables are in {self.folder}."])

    def _repr_html_(self) -> str:
        return "".join(table._repr_html_() for table in self._all())

    def as_json(self) -> dict[str, Any]:
        content = {target: list(map(asdict, group)) for target, group in self.tables.items()}
        return {"tables": content, "folder": str(self.folder), "seconds": self.seconds}


def _whisperer(target: str, lab: Lab, folder: Path) -> list[Table]:
    if target in TABLES:
        made = tables.table(lab, target)
    elif target in ("figure1", "figure2"):
        made = getattr(figures, target)(lab, folder)
    else:
        made = claims.claims(lab) if target == "claims" else shortfalls.shortfalls(lab)
    with files.atomic(folder / f"whisperer_{target}.md") as file:
        file.write("\n\n".join(table.markdown() for table in made).encode() + b"\n")
    return made


def reproduce(
    targets: str | Sequence[str] | None = None,
    *,
    preset: str | None = None,
    quick: bool = False,
    folder: str | Path | None = None,
    **options: Unpack[RunOptions],
) -> Report:
    """Run the experiments, write their figures and tables, and return the tables.

    Args:
        targets: Some of figure1, figure2, table1, table2, table3, table5, claims, consensus, gossip and
            theory. The default is all, which takes about two CPU-hours.
        preset: "paper" or "released". The default is both.
        quick: Use few seeds and short runs. The numbers then mean little.
        folder: Where the files go. The default is figures, or figures/quick.
        **options: How to run. `seeds` replaces every count, and `out` gets a subfolder for each run.
    """
    names = TARGETS if targets is None else checks.choices("targets", targets, TARGETS)
    presets = PRESETS if preset is None else (checks.choice("preset", preset, PRESETS),)
    quick = checks.flag("quick", quick)
    folder = Path("figures", "quick" * quick) if folder is None else files.as_path("folder", folder)
    check_options(options)
    with files.blame("folder", f"write in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
    files.writable_file("folder", folder / "whisperer_table1.md")
    made, started = {}, time.perf_counter()
    with one_cluster(options) as options:
        lab = Lab(presets, quick, any(name in _AT_FIGURE_SEEDS for name in names), dict(options))
        for name in names:
            if name in _OTHER_HALVES:
                made[name] = import_module(_OTHER_HALVES[name]).reproduce(folder, quick, **options)
            else:
                made[name] = _whisperer(name, lab, folder)
    return Report(made, folder, time.perf_counter() - started)
