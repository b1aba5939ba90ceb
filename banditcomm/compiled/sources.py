"""A fingerprint of a module's code and of all the package's code that it imports."""

import hashlib
import re
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (banditcomm[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def source(module: str) -> str:
    """The text of a module beside this package, as first read. It is empty for any other name."""
    place = _ROOT / module.replace(".", "/")
    path = place / "__init__.py" if place.is_dir() else place.with_name(f"{place.name}.py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def _imports(module: str) -> set[str]:
    found = set()
    for parent, names in _IMPORT.findall(source(module)):
        found |= {parent, *filter(source, (f"{parent}.{name}" for name in re.findall(r"\w+", names)))}
    return found


@cache
def fingerprint(module: str) -> str:
    """Hash `module` and every package module that it reaches through top-level `from` imports."""
    seen, waiting = set(), {module}
    while waiting:
        seen.add(name := waiting.pop())
        waiting |= _imports(name) - seen
    return hashlib.sha256("\0".join(map(source, sorted(seen))).encode()).hexdigest()[:16]
