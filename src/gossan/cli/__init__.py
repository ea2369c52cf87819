"""The `gossan` command. Each subcommand imports what it needs, so that `--help` is instant."""

import io
import logging
import sys
from typing import Any

import click

import gossan
from gossan.cli import projects, releases
from gossan.errors import GossanError
from gossan.runtime import tune_process, with_stack_reserved


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return with_stack_reserved(super().invoke, context)
        except GossanError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(error.exit_status)


@click.group(cls=Commands)
@click.version_option(gossan.__version__)
def main() -> None:
    """Turn a geological survey's archives into validated cubes and prospectivity maps.

    The exit status is 0 when done, 1 when a quality gate fails, and 2 when an input cannot be used.
    """
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows writes to a file or a pipe in a code page that lacks letters
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("gossan")
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    log.setLevel(logging.INFO)


for module in (projects, releases):
    for member in vars(module).values():
        if isinstance(member, click.Command):
            main.add_command(member)
