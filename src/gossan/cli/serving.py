"""Commands that keep a project running."""

from pathlib import Path

import click

from gossan.cli.options import output_option, project_file


@click.command()
@project_file
@output_option
@click.option("--scheduler", metavar="ADDRESS", help="Run tiles on this Dask cluster, which must share the storage.")
@click.option("--port", type=click.IntRange(0, 65535), default=4200, help="The UI's port, if a server is started.")
@click.option("--pool", metavar="NAME", help="Leave the runs to this Prefect work pool.")
@click.option("--training-pool", metavar="NAME", help="Send models' fits to this work pool, such as one with GPUs.")
def serve(
    file: Path, output: Path | None, scheduler: str | None, port: int, pool: str | None, training_pool: str | None
) -> None:
    """Run the project's schedules, with the Prefect UI."""
    from gossan.flows import serving
    from gossan.flows.pipeline import Request

    serving.serve(Request(file, output, scheduler=scheduler), port, pool, training_pool)
