"""Commands that draft, check and run a project."""

from pathlib import Path
from typing import Any

import click

from gossan.cli.options import PATH, output_option, project_file, untracked_option


@click.command()
@click.argument("folder", type=PATH, default="demo", metavar="[DIR]")
@untracked_option
def demo(folder: Path, untracked: bool) -> None:
    """Write a synthetic survey in real formats, and run it."""
    from gossan.datasets.demo import write_demo

    file = write_demo(folder)
    click.echo(f"Wrote a synthetic survey, with invented rocks and deposits: {file}")
    _run(untracked, file=file)


@click.command()
@click.argument("folder", type=PATH, metavar="DIR")
@click.option("--file", type=PATH, metavar="FILE", help="Write the draft here, not to DIR/gossan.yaml.")
def init(folder: Path, file: Path | None) -> None:
    """Draft a project file from the files in a folder."""
    from gossan.stages.drafting import draft_project

    file = file or folder / "gossan.yaml"
    edits = draft_project(folder, file)
    click.echo(f"Drafted {file}, with {edits} marked EDIT. Review those marked CHECK, then run: gossan check {file}")


@click.command()
@project_file
def check(file: Path) -> None:
    """Read and validate the sources, and say what was understood. Nothing is published."""
    from gossan.stages.checking import check_project

    check_project(file, click.echo)


@click.command()
@project_file
@output_option
@click.option("--retrain", is_flag=True, help="Fit every model and whole-map statistic afresh.")
@click.option("--scheduler", metavar="ADDRESS", help="Run tiles on this Dask cluster, which must share the storage.")
@untracked_option
def run(untracked: bool, **request: Any) -> None:
    """Bring everything up to date, and publish a release."""
    _run(untracked, **request)


def _run(untracked: bool, **options: Any) -> None:
    from gossan.reports.findings import finding
    from gossan.stages import pipeline

    request = pipeline.Request(**options)
    if untracked:
        release, is_new = pipeline.run(request, pipeline.Runner())
    else:
        from gossan.flows import run_tracked

        release, is_new = run_tracked(request)
    click.echo(f"\nPublished {release.path}" if is_new else f"Nothing has changed since {release.path}")
    if quarantined := release.manifest["quarantined"]:
        click.echo(f"{quarantined:,} quarantined rows are listed in {release.path / 'quarantine.csv'}")
    for job in release.jobs:
        report = release.folder(job) / "report.html"
        click.echo(f"\n{job}: {finding(release.metrics(job))}")
        click.echo(f"Report: {report}" if report.exists() else f"Map: {report.with_name('score.tif')}")
