"""`banditcomm rmab`. Its flags are the fields of `RmabSettings`."""

from pathlib import Path
from typing import Any

import click

from banditcomm.cli.common import (
    Command,
    flags,
    plot_option,
    run_options,
    show,
    write_plot,
)
from banditcomm.restless.settings import RmabSettings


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
@flags(RmabSettings)
@click.option("--counts", metavar="FILE.npy", help="For armman: your counts, shaped (arms, 2, 2, 2).")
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
    if "comm.channels" in result:
        write_plot(plot, result.plot, result.plot_channels)
    else:
        write_plot(plot, result.plot)


COMMANDS = [rmab]
