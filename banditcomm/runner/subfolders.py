"""Which subfolder of a sweep's `out` each of its runs uses."""

from pathlib import Path
from typing import Any

from banditcomm.common.digest import digest
from banditcomm.results.folder import About
from banditcomm.results.sweep_folder import stored_runs, stored_settings


class SweepFolder:
    """A run's subfolder is named by its settings, so a sweep resumes whatever its grid now is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._indexes: dict[frozenset[str], dict[tuple[str, ...], dict[tuple[Any, ...], list[Path]]]] = {}

    def subfolder(self, labels: dict[str, Any]) -> "Subfolder":
        """The `out` to pass for the combination with these labels."""
        out = Subfolder(self.path / f"combination-{digest(repr(labels))}")
        out.sweep, out.tried = self, []
        return out

    def candidates(self, about: About) -> list[Path]:
        """The subfolders to try in turn: any that an older release may have made for the run, then its own.

        A release that adds a setting changes the name, but not the settings that both releases have.
        """
        identity = {name: about[name] for name in ("kind", "device", "settings")}
        own = self.path / f"{about['kind']}-{digest(identity)}"
        if own.exists():
            return [own]
        settings = stored_settings(about)
        earlier = [
            path
            for common, paths in self._index(frozenset(settings)).items()
            for path in paths.get(tuple(settings[name] for name in common), [])
        ]
        return [*earlier, own]

    def _index(self, names: frozenset[str]) -> dict[tuple[str, ...], dict[tuple[Any, ...], list[Path]]]:
        """The stored runs, by which of `names` they have, and then by their values of those."""
        if names not in self._indexes:
            index = self._indexes[names] = {}
            for path, settings in stored_runs(self.path).items():
                common = tuple(sorted(names & settings.keys()))
                values = tuple(settings[name] for name in common)
                index.setdefault(common, {}).setdefault(values, []).append(path)
        return self._indexes[names]


class Subfolder(str):
    """One combination's `out`. The runner, which knows all the settings, swaps it for a folder named by them.

    It is also a path that no other combination has, in case the user's function builds its own from it.
    """

    sweep: SweepFolder
    tried: list[tuple[dict[str, Any], Path]]  # each run's settings, and where the runner took it

    def holding(self, settings: dict[str, Any]) -> Path:
        """Where the run with these settings ended up."""
        return next((path for tried, path in reversed(self.tried) if tried == settings), Path(self))
