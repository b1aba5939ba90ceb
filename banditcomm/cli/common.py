"""Flags and behaviour that the commands share."""

import json
from collections.abc import Callable
from typing import Any

import click


class BadInput(click.ClickException):
    exit_code = 2


class Command(click.Command):
    """Drops unset flags so that the API's defaults apply, and turns an InputError into one message."""

    def invoke(self, ctx: click.Context) -> Any:
        from banditcomm.core.checks import InputError
        from banditcomm.core.jit import announce_compilation

        ctx.params = {name: value for name, value in ctx.params.items() if value is not None}
        try:
            with announce_compilation():
                return super().invoke(ctx)
        except InputError as error:
            flags = {parameter.name: parameter.opts[0] for parameter in self.params}
            raise BadInput(f"{flags.get(error.name, error.name)}: {error.problem}") from None


def count(text: str) -> int | float:
    """A flag type for whole numbers that also reads 1e6. The API refuses fractions."""
    try:
        return int(text)
    except ValueError:
        return float(text)


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Combine click options, keeping their order in the help."""

    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
plot_option = click.option(
    "--plot", metavar="FILE", help="Also draw the result to this PNG, PDF or SVG file."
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
