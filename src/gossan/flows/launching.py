"""Run a flow from the command line. Most of Prefect is not loaded until its server is on its way."""

from functools import partial
from importlib import import_module

from gossan.config.project import Project
from gossan.flows import pipeline
from gossan.flows.pipeline import Outcome, Request
from gossan.flows.server import is_configured, prefect_server


def run_tracked(request: Request) -> Outcome:
    """Run on the configured Prefect server, or on a temporary one that keeps its records.

    None is started merely to record that nothing has changed.
    """
    project = request.project()  # a slip in the file is reported without waiting for a server
    request.require_one_purpose()
    if not is_configured() and (outcome := pipeline.unchanged(request)):
        return outcome
    with prefect_server(meanwhile=partial(_load_libraries, project)) as own:
        from gossan.flows.update import run_flow

        return run_flow(request, temporary_server=own is not None)


def _load_libraries(project: Project) -> None:
    """Those that the tasks will need, while this process would only be waiting."""
    modules = ["gossan.flows.update", "gossan.tasks.releases", "great_expectations"]
    if project.gridded:
        modules += ["dask.array", "distributed", "rioxarray", "zarr"]
    if project.prospectivity:
        modules += ["gossan.models.prospectivity.classical", "gossan.jobs.prospectivity.report"]
    for module in modules:
        import_module(module)
