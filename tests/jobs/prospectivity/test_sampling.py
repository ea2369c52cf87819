"""What planning refuses, and what sampling leaves for training."""

import numpy as np

from gossan.jobs.prospectivity import sampling
from gossan.tasks import sources


def test_jobs_that_read_the_cube_alike_share_one_table_and_read_back_their_own_rows(survey, monkeypatch):
    gold = survey.planted().jobs["gold"]
    gold["products"] = ["score"]
    survey.jobs["fewer"] = gold | {"deposits": survey.sites("few.csv", [5, 20, 40, 60], [5, 20, 40, 60])}
    survey.jobs["layers"] = gold | {"model": "weights_of_evidence"}
    sample = sampling.sample
    tables = []
    pairs = []

    def watched(jobs):
        sample(jobs)
        tables.extend((job.notes / sampling.TABLE).exists() for job in jobs)
        pairs.extend(zip(sampling.training_sets(jobs), map(sampling.read_training_set, jobs), strict=True))

    monkeypatch.setattr(sampling, "sample", watched)
    survey.run()
    assert tables == [True, False, True]
    assert [stored.deposit.sum() for _, stored in pairs] == [40, 4, 40]
    for made, stored in pairs:
        assert stored.sample.features == made.sample.features
        assert isinstance(stored.sample.table.base, np.memmap)
        np.testing.assert_array_equal(stored.inputs(stored.trainable), made.inputs(made.trainable))
        np.testing.assert_array_equal(stored.folds, made.folds)


def test_a_bad_setting_is_refused_before_any_source_is_read(survey, monkeypatch):
    survey.planted().jobs["gold"]["model"] = {"tress": 10}
    monkeypatch.delattr(sources, "ingest")
    assert "unknown key 'tress'" in survey.refusal()
