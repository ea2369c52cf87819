"""Commands that act on published releases."""

from pathlib import Path

import click

from gossan.cli.options import output_option, project_file


@click.command()
@project_file
@output_option
def releases(file: Path, output: Path | None) -> None:
    """List a project's releases, oldest first."""
    from gossan.stages.pipeline import Request

    request = Request(file, output)
    store = request.releases(request.project())
    latest = store.open()
    for release in store.all():
        click.echo(f"{release.id}  {'latest' if release == latest else '':6}  {', '.join(release.jobs)}".rstrip())
