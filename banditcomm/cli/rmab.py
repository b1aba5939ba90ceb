"""`banditcomm rmab`. Its flags are the fields of `Settings`."""

from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from banditcomm.cli.common import (
    Command,
    count,
    options,
    plot_option,
    run_options,
    show,
    write_plot,
)
from banditcomm.restless.settings import Settings


def _flag(setting: Field[Any]) -> Any:
    name, kind, default = "--" + setting.name.replace("_", "-"), setting.metadata["kind"], setting.default
    about = setting.metadata["help"]
    if kind is bool:
        return click.option(
            name if default is False else f"{name}/--no-{name[2:]}", is_flag=True, default=None, help=about
        )
    shown = ",".join(default) if isinstance(default, tuple) else default
    return click.option(
        name, type=count if kind is int else kind, help=about + f"  [default: {shown}]" * (shown is not None)
    )


def _armman(path: str) -> Any:
    import numpy as np

    from banditcomm.common.checks import InputError
    from banditcomm.restless.models.domains import Armman

    try:
        counts = np.load(path)
    except (OSError, ValueError, EOFError):
        raise InputError("counts", f"cannot read {path} as an array saved by numpy.save") from None
    return Armman(counts)


@click.command(cls=Command)
@click.option("--env", metavar="synthetic|sis|armman", help="The domain.  [default: synthetic]")
@click.option("--counts", metavar="FILE.npy", help="For armman: your counts, shaped (arms, 2, 2, 2).")
@options(*map(_flag, fields(Settings)))
@plot_option
@run_options
def rmab(as_json: bool, plot: str | None = None, counts: str | Path | None = None, **settings: Any) -> None:
    """Restless bandits with noisy rewards learn, with and without communication.

    It runs 20 seeds unless --seeds says otherwise. Without --counts, armman is a stand-in for private data.
    """
    from banditcomm.common.checks import InputError
    from banditcomm.restless import api

    if counts is not None:
        if settings.get("env", "armman") != "armman":
            raise InputError("counts", "is only for --env armman")
        settings["env"] = _armman(str(counts))
    result = api.rmab(**settings)
    show(result, as_json)
    write_plot(plot, result.plot, *[result.plot_channels] * ("comm.channels" in result))


COMMANDS = [rmab]
