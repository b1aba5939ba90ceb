"""Tables and figures on their way out."""

import csv
import io

import pytest

from banditcomm.results import style
from banditcomm.results.tables import Table

TEXT = ["=1+1", "a|b <i>*x*", '[50%] "q", $_&', "007", "-1.5", "+3.1 [+0.9, +5.2]"]
TABLE = Table("<b>Title\n$", ["@name", "n"], [[cell, "1e3"] for cell in TEXT], "A note")


def test_a_terminal_shows_cells_as_written():
    table = Table("Title", ["a", "bb"], [["007", "1e3"], ["long cell", ""]], "Note")
    assert repr(table) == "Title\na          bb\n---------  ----\n007        1e3\nlong cell\nNote"


def test_html_and_markdown_run_no_markup():
    assert "<i>" not in TABLE._repr_html_() and "<b>" not in TABLE._repr_html_()
    assert TABLE._repr_html_().count("<tr>") == 1 + len(TEXT)
    assert r"| a\|b \<i>\*x\* | 1e3 |" in TABLE.markdown().splitlines()


def test_csv_keeps_text_and_runs_no_formula():
    cells = [row[0] for row in csv.reader(io.StringIO(TABLE.csv()))]
    assert cells == ["'@name", "'=1+1", *TEXT[1:-1], "'+3.1 [+0.9, +5.2]"]


def test_latex_escapes_its_special_characters():
    lines = TABLE.latex().splitlines()
    assert lines[:4] == ["% <b>Title", "% $", "% A note", r"\begin{tabular}{ll}"]
    assert any(line.startswith(r' {[}50\%] "q", \$\_\& ') for line in lines)
    assert "|" not in TABLE.latex()


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")])
def test_a_figure_that_fails_to_draw_leaves_the_old_picture(tmp_path, name, start):
    figure, (ax,) = style.panels()
    path = tmp_path / "new" / name
    style.save(figure, path)
    old = path.read_bytes()
    ax.set_title(r"$\nonsense$")
    with pytest.raises(ValueError, match="nonsense"):
        style.save(figure, path)
    assert old.startswith(start) and path.read_bytes() == old and list(path.parent.iterdir()) == [path]
