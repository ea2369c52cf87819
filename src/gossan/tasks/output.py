"""Keep a copy of the output in S3."""

from gossan.releasing import mirroring
from gossan.tasks.records import Published, Record, Run


def mirror(run: Run, _: str, published: Published) -> Record:
    """Send the bucket whatever it lacks, whether of this release or of an earlier one."""
    return Record(cached=not mirroring.mirror(run.project, run.releases))
