"""Arguments that several commands take."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
project_file = click.argument("file", type=PATH)
output_option = click.option("--output", type=PATH, metavar="DIR", help="Use this folder, not the project's own.")
untracked_option = click.option("--untracked", is_flag=True, help="Run without starting Prefect.")
