import numpy as np
import pytest

from gossan.models.deposits import folds, storage, validation
from gossan.models.deposits.classifier import DepositClassifier
from gossan.models.deposits.panel import CONFIDENT, THIN, TORN, UNFAMILIAR
from gossan.models.deposits.records import Records, Term
from gossan.models.deposits.thinning import rewritten, thinned

QUARTZ, LIMESTONE = Term("mineral", "quartz", common=True, ubiquitous=True), Term("rock", "limestone")
ROCKS = [LIMESTONE, Term("rock", "shale"), Term("rock", "granite")]


def minerals(prefix, numbers):
    return [Term("mineral", f"{prefix}{n}", (f"family {prefix}",)) for n in numbers]


def compilation(seed, count=100):
    """`long` and `short` are one geology, written up by compilers of different habits. `other` is another."""
    rng = np.random.default_rng(seed)

    def some(prefix, size):
        return minerals(prefix, rng.choice(12, size, replace=False))

    lists = {
        "long": [[*some("a", 9), ROCKS[rng.integers(3)]] for _ in range(count)],
        "short": [some("a", 3) for _ in range(count)],
        "other": [[*some("b", 4), *some("a", 1), ROCKS[rng.integers(3)], QUARTZ] for _ in range(count)],
    }
    return Records.of(each for own in lists.values() for each in own), np.repeat(list(lists), count)


@pytest.fixture(scope="module")
def classifier():
    return DepositClassifier().fit(*compilation(0), regions=np.arange(300) % 3)


def test_neither_the_length_of_a_list_nor_an_empty_rock_field_tells_a_type(classifier):
    records, types = compilation(1)
    long, _, short = classifier.predict_proba(records).T
    for habit in ("long", "short"):
        assert np.mean((long / (long + short))[types == habit]) == pytest.approx(0.5, abs=0.12)
    assert np.mean(classifier.predict(records)[types == "other"] == "other") > 0.95


def test_held_out_figures_do_not_claim_what_cannot_be_known(classifier):
    figures = validation.on_regions(classifier, np.array(["a", "b", "a"]))
    assert figures["full"]["group_accuracy"] > 0.97
    assert figures["full"]["accuracy"] == pytest.approx(2 / 3, abs=0.1)
    assert figures["three minerals, no rocks"]["top_three"] == 1
    assert figures["three minerals"]["calibration_error"] < 0.12


@pytest.mark.parametrize("regions", [2, 3])
def test_a_fold_has_no_say_in_its_own_calibration(regions):
    records, types = compilation(0)
    fitted = DepositClassifier("pnn").fit(records[::4], types[::4], regions=np.arange(75) % regions)
    before = validation.calibrations_without_each_fold(fitted)
    labels = fitted.trials_.labels
    labels[fitted.folds_ == 0] = np.roll(labels[fitted.folds_ == 0], 9)
    after = validation.calibrations_without_each_fold(fitted)
    assert np.array_equal(before[0].weights, after[0].weights)
    assert not np.array_equal(before[1].weights, after[1].weights)


def test_the_guard(classifier):
    cases = [
        ([*minerals("b", [0, 1, 2]), LIMESTONE], CONFIDENT),
        ([*minerals("b", [0]), LIMESTONE], CONFIDENT),
        ([], THIN),
        (minerals("b", [0]), THIN),
        (ROCKS, THIN),
        ([QUARTZ, LIMESTONE], THIN),
        ([Term("mineral", word, recognised=False) for word in ("see", "notes")], THIN),
        (minerals("new", [0, 1, 2]), UNFAMILIAR),
        ([*minerals("b", [0]), *minerals("new", [0, 1, 2])], UNFAMILIAR),
    ]
    verdicts = classifier.verdicts(Records.of(record for record, _ in cases))
    assert verdicts.doubt.tolist() == [doubt for _, doubt in cases]
    assert verdicts.probability[2] == pytest.approx(classifier.counts_ / classifier.counts_.sum())


def test_no_confident_answer_rests_on_quartz(classifier):
    opinions = classifier.panel_.opinions(Records.of([[*minerals("a", [0]), QUARTZ]]))
    verdicts = classifier.calibration_.verdicts(opinions, classifier.policy()._replace(min_fit=0))
    assert verdicts.probability[0, 1] > 0.5
    assert verdicts.doubt[0] == TORN


def test_a_mineral_that_was_never_met_speaks_through_its_family(classifier):
    assert classifier.predict_proba(Records.of([minerals("b", [98, 99])]))[0, 1] > 0.7


def test_an_effect_is_the_change_in_log_odds_without_the_term(classifier):
    record = sorted([*minerals("a", [0]), *minerals("b", [0, 1])])
    chances = classifier.predict_proba(Records.of([record, *(set(record) - {term} for term in record)]))[:, 1]
    odds, effects = np.log(chances / (1 - chances)), classifier.effects(Records.of([record]), np.array([1])).data
    assert effects == pytest.approx(odds[0] - odds[1:], abs=1e-3)
    assert np.sign(effects).tolist() == [-1, 1, 1]


def test_a_stored_model_gives_the_same_answers_whatever_else_is_asked(classifier, tmp_path):
    storage.save(classifier, tmp_path)
    records = compilation(2)[0]
    for stored, fresh in zip(storage.load(tmp_path).verdicts(records[250:]), classifier.verdicts(records), strict=True):
        np.testing.assert_allclose(stored, fresh[250:], atol=1e-5)


def test_copies_are_drawn_from_the_record_and_have_no_habits():
    (records, types), rng = compilation(0), np.random.default_rng(0)
    cut = thinned(records, 3, 0, rng)
    assert (cut.lengths == 3).all()
    assert (records.listed - cut.listed).min() == 0
    labels, rows = np.unique(types, return_inverse=True)[1], np.tile(np.arange(300), 30)
    copies = rewritten(records, labels, rows, rng, evened=True)
    lengths = copies.listed @ np.eye(3)[copies.fields]
    assert np.ptp([lengths[labels[rows] == each].mean(axis=0) for each in range(3)], axis=0).max() < 0.15


def test_blocks_shrink_to_suit_a_small_region_and_are_held_out_whole():
    longitude, latitude = np.random.default_rng(0).uniform([[-117], [36]], [[-115], [38]], (2, 200))
    longitude[:10] = np.nan
    regions, side = folds.blocks(longitude, latitude)
    held = folds.folds_of(regions)
    assert side == 0.625
    assert set(held[:10]) == {folds.NOWHERE}
    assert len(set(zip(regions, held, strict=True))) == len(set(regions))
    assert folds.blocks(np.full(200, np.nan), latitude) is None
    assert folds.blocks(np.ones(200), np.ones(200)) is None


@pytest.mark.parametrize("model", ["auto", "pnn"])
def test_the_least_training_that_can_be_given(model):
    records = Records.of([minerals("a", [0, 1]), minerals("b", [0, 1])])
    tiny = DepositClassifier(model).fit(records, ["a", "b"])
    assert tiny.predict(records).tolist() == ["a", "b"]
    assert validation.on_regions(tiny, tiny.classes_)["full"]["accuracy"] == 0  # held out, each is of an unknown type
    assert validation.on_types(tiny, tiny.classes_)["full"]["confident"] == 0
