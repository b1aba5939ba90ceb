"""The one helper of every paper experiment: it runs named simulations, and writes what they show."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from banditcomm.common import files
from banditcomm.results.result import Result
from banditcomm.results.tables import Table
from banditcomm.runner.options import RunOptions, check_options

R = TypeVar("R", bound=Result)


class Lab:
    """Runs simulations under common run options. Each is computed once, however often it is asked for.

    The option `seeds` replaces every experiment's own count, and `out` gets a subfolder for each run.
    Figures and tables go to `folder`, and `footer` ends every file of tables.
    """

    def __init__(
        self, options: RunOptions, quick: bool = False, folder: Path = Path(), footer: str = ""
    ) -> None:
        request = check_options(options)
        self.quick, self.folder, self.first_seed = quick, folder, request.seeds.start
        self._options, self._out, self._footer = options, request.out, footer
        self._seeds = len(request.seeds) if "seeds" in options else None
        self._runs: dict[tuple[str, int], Any] = {}

    @property
    def seconds(self) -> float:
        """The time spent simulating so far."""
        return sum(run.seconds for run in self._runs.values())

    def seeds(self, full: int, quick: int | None = None) -> int:
        """The count that was asked for, or else the experiment's own for a full or a quick run."""
        return self._seeds or (quick if self.quick and quick else full)

    def run(self, simulation: Callable[..., R], name: str, seeds: int, **settings: Any) -> R:
        """Run `seeds` seeds. `name` must differ between runs whose settings, or `first_seed`, differ."""
        if (name, seeds) not in self._runs:
            options = {**self._options, "seeds": seeds, "out": self._out and self._out / name}
            self._runs[name, seeds] = simulation(**options | settings)
        return self._runs[name, seeds]

    def write(self, name: str, text: str) -> None:
        with files.blame("folder", f"write {self.folder / name}"), files.atomic(self.folder / name) as file:
            file.write(f"{text}\n".encode())

    def write_tables(self, name: str, tables: Iterable[Table]) -> None:
        self.write(name, "\n\n".join(filter(None, [*map(Table.markdown, tables), self._footer])))

    def save(self, figure: Any, name: str) -> None:
        from banditcomm.results import style  # Matplotlib is slow to import, and `verify` draws nothing

        with files.blame("folder", f"write {self.folder / name}"):
            style.save(figure, self.folder / name)
