"""A text file's bytes as text."""

import codecs
import re
import reprlib
from pathlib import Path
from typing import Any

from banditcomm.common import checks
from banditcomm.common.checks import InputError
from banditcomm.logs.reading.sheet import Sheet

_USUAL = ["utf-8", "cp1252"]  # tried in this order, unless a byte-order mark settles it
_MISREAD_UTF8 = re.compile("Ã[\xa0-\xbf]|â€")  # how é and ’ in UTF-8 look when taken for Windows text


def check_encoding(encoding: Any) -> str | None:
    """The encoding's standard name."""
    if encoding is None:
        return None
    try:
        "a".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise InputError(
            "encoding", f"must name an encoding such as utf-8 or cp1251, got {reprlib.repr(encoding)}"
        ) from None
    return codecs.lookup(encoding).name


def unless_utf8(sheet: Sheet, path: Path, encoding: str | None) -> str | None:
    """The file's text, or None if the file is UTF-8 already."""
    if not (content := path.read_bytes()):
        raise sheet.error("is empty")
    decoded = checks.extra("bs4.dammit", sheet.name, "logs").UnicodeDammit(
        content, known_definite_encodings=[encoding] if encoding else [], user_encodings=_USUAL
    )
    text, used = decoded.unicode_markup, codecs.lookup(decoded.original_encoding).name
    expected = used == encoding if encoding else used.startswith("utf") or used in _USUAL
    if (
        not expected
        or decoded.contains_replacement_characters
        or text[:1000].count("\0") > len(text[:1000]) / 4
    ):
        raise InputError(
            "encoding",
            f"{sheet.name} is not {encoding or 'UTF-8, marked UTF-16 or Western Windows'} text. Name its "
            "encoding, such as cp1251 or utf-16-le, or save it as CSV UTF-8",
        )
    if used == "cp1252" and encoding is None:
        if misread := _MISREAD_UTF8.search(text):
            line = text.count("\n", 0, misread.start()) + 1
            raise sheet.error(
                f"mixes two encodings: line {line} is UTF-8, and others are not. Save it in one"
            )
        sheet.notes.append(
            f"{sheet.name} was read as Western Windows text. If names look wrong, set the encoding."
        )
    return None if used == "utf-8" else text
