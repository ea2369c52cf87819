"""A run, from a project file to a release, as one graph of tasks. An executor runs it, with Prefect or without.

    each source   fetch ─▶ ingest ─▶ grid ─▶ assemble ─┐
    each job      fetch ───────────────────────────────┴▶ sample ─▶ train ─▶ score ─▶ report ─▶ compare ─▶ publish

A geochemistry source also goes from `grid` to `interpret`, which writes its own products, and then to `compare`.

Nothing heavy is imported until there is work to do, so that a run with nothing to do is quick.
"""

from collections.abc import Sequence
from typing import Any

from gossan.flows.execution import Executor
from gossan.tasks.fetching import OUTLINES, fetch
from gossan.tasks.records import Run

Futures = dict[str, Any]  # by subject, the record that its last task will return


def fetch_all(run: Run, executor: Executor) -> Futures:
    return {subject: executor.submit(fetch, subject) for subject in (OUTLINES, *run.project.subjects)}


def build(run: Run, executor: Executor, fetched: Futures, key: str) -> Any:
    """The future of the published release."""
    from gossan.tasks import releases

    for name, settings in run.project.prospectivity.items():
        from gossan.jobs.prospectivity.sampling import checked_estimator

        checked_estimator(name, settings, run.file)  # a slip in its settings is reported before hours of gridding
    area, cube, reports, products = stage(run, executor, fetched)
    compared = executor.submit(releases.compare, "", area, cube, reports, products)
    return executor.submit(releases.publish, "", compared, key)


def stage(run: Run, executor: Executor, fetched: Futures, with_maps: bool = True) -> tuple[Any, ...]:
    """Tasks are submitted breadth first, since each waits for its inputs on one of the executor's threads."""
    from gossan.sources.formulas import formula_order
    from gossan.tasks import geochem, jobs, sources

    project = run.project
    submit = executor.submit
    formulas = formula_order(project)
    archives = [name for name in project.gridded if name not in formulas]
    area = submit(sources.area, "", fetched[OUTLINES])
    done: Futures = {}

    def inputs_of(subject: str) -> list[Any]:
        return [done[other] for other in project.needs(subject)]

    def run_jobs(batches: Sequence[Sequence[str]], *cube: Any) -> list[Any]:
        samples: Futures = {}
        for batch in batches:
            upstream = [*cube, *(each for job in batch for each in (fetched[job], *inputs_of(job)))]
            samples |= dict.fromkeys(batch, submit(jobs.sample, ", ".join(batch), area, upstream))
        models = {job: submit(jobs.train, job, sample) for job, sample in samples.items()}
        for batch in batches:
            done.update(dict.fromkeys(batch, submit(jobs.score, ", ".join(batch), [models[job] for job in batch])))
        return [submit(jobs.report, job, done[job]) for job in samples]

    for name in project.down_hole:
        done[name] = submit(sources.ingest, name, area, fetched[name], inputs_of(name))
    for name in archives:
        done[name] = submit(sources.ingest, name, area, fetched[name])
    reports = run_jobs([[job] for job in project.jobs_off_grid])
    layers = {name: submit(sources.grid, name, area, done[name], inputs_of(name)) for name in archives}
    for name, others in formulas.items():
        layers[name] = submit(sources.grid, name, area, None, [layers[each] for each in (*archives, *others)])
    holes = [done[name] for name in project.down_hole]
    cube = submit(sources.assemble, "", area, holes, [layers[name] for name in project.gridded])
    if project.jobs_on_grid and with_maps:
        reports += run_jobs([project.jobs_on_grid], cube)
    assayed = [name for name in archives if project.sources[name].kind == "geochem" and with_maps]
    products = [submit(geochem.interpret, name, area, done[name], layers[name], inputs_of(name)) for name in assayed]
    return area, cube, reports, products
