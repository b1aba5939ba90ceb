"""Flags and behaviour that the commands share."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from banditcomm.common.settings import Settings

PLOT_FORMATS = (".png", ".pdf", ".svg")
INTERRUPTED = 130  # the shell's status for Ctrl-C


class BadInput(click.ClickException):
    exit_code = 2


def _with_notes(message: str, error: BaseException) -> str:
    """The runner adds a note to say what it has saved."""
    notes = getattr(error, "__notes__", [])
    return " ".join([message.rstrip(".") + ".", *notes]) if notes else message


class Command(click.Command):
    """Drops unset flags so that the API's defaults apply, and turns an InputError into one message."""

    def invoke(self, ctx: click.Context) -> Any:
        from banditcomm.common.checks import InputError
        from banditcomm.compiled.jit import announce_compilation

        ctx.params = {name: value for name, value in ctx.params.items() if value is not None}
        try:
            with announce_compilation():
                return super().invoke(ctx)
        except InputError as error:
            flags = {parameter.name: parameter.opts[0] for parameter in self.params}
            message = f"{flags.get(error.name, error.name)}: {error.problem}"
            raise BadInput(_with_notes(message, error)) from None
        except KeyboardInterrupt as interrupt:
            click.echo(_with_notes("Interrupted.", interrupt), err=True)
            ctx.exit(INTERRUPTED)


def count(text: str) -> int | float:
    """A flag type for whole numbers that also reads 1e6. The API refuses fractions."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    raise ValueError(f"{text!r} is not a whole number")


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Combine click options, keeping their order in the help."""

    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def flags(declared: type[Settings]) -> Callable[[Any], Any]:
    """A flag for each declared setting that can be written as text."""
    made = []
    for name, (default, each) in declared.declarations().items():
        flag = "--" + name.replace("_", "-")
        if each.parse is bool:
            both = flag if default is False else f"{flag}/--no-{flag[2:]}"
            made.append(click.option(both, is_flag=True, default=None, help=each.help))
        elif each.parse is not None:
            shown = ",".join(default) if isinstance(default, tuple) else default
            about = each.help if default is None else f"{each.help}  [default: {shown}]"
            kind = count if each.parse is int else each.parse
            made.append(click.option(flag, type=kind, metavar=each.metavar, help=about))
    return options(*made)


def _check_plot(ctx: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """Find a bad path now, and not after the run."""
    if value is None or ctx.resilient_parsing:
        return value
    from banditcomm.common import files
    from banditcomm.common.checks import InputError

    try:
        path = files.writable_file(parameter.opts[0], value)
    except InputError as error:
        raise BadInput(str(error)) from None
    if path.suffix.lower() not in PLOT_FORMATS:
        raise BadInput(f"{parameter.opts[0]}: {value} must end in one of {', '.join(PLOT_FORMATS)}")
    return str(path)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
plot_option = click.option(
    "--plot", metavar="FILE", callback=_check_plot, help="Also draw the result to this PNG, PDF or SVG file."
)
run_options = options(
    click.option("--seeds", type=count, help="How many seeds to run."),
    click.option("--first-seed", type=count, help="The first seed.  [default: 0]"),
    click.option("--threads", type=count, help="Threads, or Dask workers.  [default: all cores]"),
    click.option("--backend", metavar="threads|dask|cuda", help="Where to run.  [default: threads]"),
    click.option("--scheduler", "client", metavar="ADDRESS", help="Join this Dask scheduler."),
    click.option("--out", metavar="FOLDER", help="Save as seeds finish; the same command resumes."),
    json_option,
)


def echo_json(content: dict[str, Any]) -> None:
    click.echo(json.dumps(content, allow_nan=False, default=lambda array: array.tolist()))


def show(result: Any, as_json: bool) -> None:
    if as_json:
        echo_json(result.as_json())
    else:
        click.echo(repr(result))


def write_plot(path: str | None, *drawers: Callable[[Any], Any]) -> None:
    """Draw a panel each, if `--plot` asked. Show the result first, so that a failure here loses nothing."""
    if path:
        from banditcomm.common import files
        from banditcomm.results import style

        figure, axes = style.panels(1, len(drawers))
        for draw, ax in zip(drawers, axes, strict=True):
            draw(ax)
        with files.blame("plot", f"write {path}"):
            style.save(figure, path)
