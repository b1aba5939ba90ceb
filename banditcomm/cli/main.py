"""The `banditcomm` command."""

import click

from banditcomm import __version__
from banditcomm.cli import gossip, plan, reproduce, rmab, theory


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def main() -> None:
    """Bandits that communicate: simulate, verify, reproduce and plan."""


for module in (rmab, gossip, theory, reproduce, plan):
    for command in module.COMMANDS:
        main.add_command(command)
