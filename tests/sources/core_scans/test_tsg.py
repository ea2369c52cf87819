"""TSG packages: real ones beside pytsg, written ones with known answers, and damaged ones."""

import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_real_data

from gossan.datasets.demo.drilling import unmixed, write_package, write_pair
from gossan.datasets.files import find
from gossan.datasets.scans.results import group_of, is_mineral
from gossan.datasets.scans.tsg import read_samples
from gossan.errors import InputError

PACKAGES = SHARED / "data/tsg-packages"
NOT_ROCK = {"Wood", "Vegetation-Dry", "PlasticChipTray", "WhiteMarker", "IsaWhite"}


def by_pytsg(spectra, algorithm, kind):
    """Each sample's names and weights. pytsg leaves a scalar of class table 0 as numbers, and nulls in the weights."""
    scalars, slots = spectra.scalars, []
    for n in (n for n in (1, 2, 3) if f"Wt{n} {algorithm}" in scalars):
        names, weights = scalars[f"{kind}{n} {algorithm}"], scalars[f"Wt{n} {algorithm}"]
        if pd.api.types.is_numeric_dtype(names):
            names = names.map(lambda code: spectra.classes[0].classes.get(int(code), ""))
        slots.append(pd.DataFrame({"slot": n, "name": names, "weight": weights, "metre": scalars["Depth (m)"] // 1}))
    return pd.concat(slots).query("weight > -1e30 and name != ''").rename_axis("sample").reset_index()


@needs_real_data
@pytest.mark.parametrize("package", ["SWMB007d", "SWMB007s", "SWMB008d", "PE257D", "GSNSW_testrocks"])
def test_real_packages_have_the_minerals_and_weights_that_pytsg_gives(read, package):
    theirs = pytest.importorskip("pytsg.parse_tsg").read_package(PACKAGES / package)
    (file,) = find("*.tsg", PACKAGES / package)
    thermal = "sTSAT" if package == "PE257D" else "sjCLST"
    sensors = [("SWIR", theirs.nir, "sTSAS", file), ("TIR", theirs.tir, thermal, file.with_stem(f"{file.stem}_tir"))]
    for by, kind in (("species", "Min"), ("group", "Grp")):
        frame = read(file, by=by).frame.droplevel(0)
        for sensor, spectra, algorithm, header in sensors:
            found, samples = by_pytsg(spectra, algorithm, kind), read_samples(header)
            for slot, own in found.groupby("slot"):
                ours = samples[["row", f"{kind}{slot} {algorithm}", f"Wt{slot} {algorithm}"]].drop_nulls()
                assert ours.rows() == list(zip(own["sample"] + 1, own["name"], own["weight"], strict=True))
            rock = found[~found["name"].isin({*NOT_ROCK, "NOTAROK"})]
            sums = rock.pivot_table("weight", "metre", "name", "sum", fill_value=0)
            means = sums.div(rock.groupby("metre")["sample"].nunique(), axis=0)
            means = means.drop(columns=["Aspectral", "INVALID"], errors="ignore")
            ours = frame[sensor].dropna()
            assert (set(ours.columns), list(ours.index)) == (set(means.columns), list(means.index))
            np.testing.assert_allclose(ours[means.columns], means, atol=1e-6)


@needs_real_data
def test_the_vocabulary_groups_minerals_as_real_packages_do():
    for file in PACKAGES.glob("[GPS]*/*.tsg"):
        samples = read_samples(file)
        for name in (name for name in samples.columns if name.startswith("Min")):
            pairs = samples[[name, name.replace("Min", "Grp")]].drop_nulls().unique().rows()
            assert all(group_of(each) == group if is_mineral(each) else not is_mineral(group) for each, group in pairs)


@needs_real_data
def test_a_header_alone_is_refused():
    with pytest.raises(InputError, match=r"has no UDD10701_stage6\.bip beside it"):
        read_samples(PACKAGES / "UDD10701_header_only/UDD10701_stage6.tsg")


def test_masks_nulls_and_wood_do_not_count_but_featureless_rock_does(read, tmp_path):
    swir = {
        "Muscovite": [0.75, 0, 0, 0, 1, 0, 0, 0],
        "Calcite": [0.25, 0, 0, 0, 0, 0, 1, 0],
        "Aspectral": [0, 1, 0, 0, 0, 1, 0, 0],
        "Wood": [0, 0, 1, 0, 0, 0, 0, 1],
    }
    depths, keep = np.array([10.1, 10.9, 10.5, 10.3, 10.2, 11.5, 12.5, 13.5]), np.array([1, 1, 1, 1, 0, 1, 0, 1.0])
    tir = {"Quartz": np.r_[np.zeros(7), 1]}
    file = write_package(tmp_path, "DDH 1", depths, swir, tir, keep=keep, imported={"Au": depths})
    frame = read(file).frame.loc["DDH 1"]
    assert list(frame.columns) == [("SWIR", "Calcite"), ("SWIR", "Muscovite"), ("TIR", "Quartz")]
    assert list(frame.index) == [10, 11, 13]
    np.testing.assert_array_equal(frame, [[0.125, 0.375, np.nan], [0, 0, np.nan], [np.nan, np.nan, 1]])
    assert read(file, by="group").frame["SWIR"].iloc[0].to_dict() == {"CARBONATE": 0.125, "WHITE-MICA": 0.375}


def test_holes_may_lack_tir_or_use_either_algorithm_and_edits_are_never_read(read, tmp_path):
    depths, one = np.array([0.5]), np.ones(1)
    files = [
        write_package(tmp_path, "A", depths, {"Talc": one}),
        write_package(tmp_path, "B", depths, {"Talc": one}, {"Albite": one}, thermal="sTSAT"),
        write_package(tmp_path, "C", depths, {"Talc": one}, {"Quartz": one}, thermal="sjCLST"),
        write_package(tmp_path, "D", depths, {"Talc": one}, {"Rutile": one}, thermal="ujCLST"),
    ]
    np.testing.assert_array_equal(read(*files).frame["TIR"], [[np.nan, np.nan], [1, 0], [0, 1], [np.nan, np.nan]])


def test_a_hole_that_is_all_featureless_has_zeros(read, tmp_path):
    logs = {"A": {"Aspectral": np.ones(1)}, "B": {"Talc": np.ones(1)}}
    files = [write_package(tmp_path, hole, np.array([0.5]), log) for hole, log in logs.items()]
    assert read(*files).scans.abundance.tolist() == [[0], [1]]


def test_a_dataset_can_hold_several_holes_and_bad_samples_are_quarantined(read, tmp_path):
    results = unmixed({"Talc": np.ones(4)}, "sTSAS") | {"Wt1 sTSAS": np.array([1, 1, 1, 7.0])}
    scalars = {"Depth (m)": np.array([0.5, 0.5, np.nan, 2]), "HoleID": ["rc1", "RC2", "RC2", "RC2"], **results}
    found = read(write_pair(tmp_path / "chips.tsg", "RC1", scalars))
    assert list(found.frame.index) == [("RC1", 0), ("RC2", 0)]
    assert found.quarantine == [["3", "Depth", ""], ["4", "Wt1 sTSAS", "7.0"]]


@pytest.fixture
def package(tmp_path):
    rng = np.random.default_rng(0)
    swir = dict(zip(["Talc", "Calcite", "Phengite", "Wood"], rng.random((4, 12)), strict=True))
    return write_package(tmp_path, "H1", np.arange(12) / 4, swir, keep=np.r_[0, np.ones(11)])


def outcome(file):
    try:
        return read_samples(file)
    except InputError as error:
        assert "H1_tsg" in str(error)  # noqa: PT017
        return None


def test_a_truncated_file_is_refused_or_reads_as_the_whole_one(package):
    whole, refused = read_samples(package), 0
    for file in (package, package.with_suffix(".bip")):
        content = file.read_bytes()
        for size in np.random.default_rng(1).integers(len(content), size=50):
            file.write_bytes(content[:size])
            refused += (samples := outcome(package)) is None
            assert samples is None or samples.equals(whole)
        file.write_bytes(content)
    assert refused > 90


def test_a_header_that_loses_or_repeats_lines_is_refused_or_lacks_only_those_scalars(package):
    whole, lines = read_samples(package), package.read_bytes().splitlines(keepends=True)
    for n in range(len(lines)):
        for damaged in (lines[:n] + lines[n + 1 :], lines[: n + 1] + lines[n:]):
            package.write_bytes(b"".join(damaged))
            samples = outcome(package)
            assert samples is None or samples.equals(whole[samples.columns]), lines[n]


def test_stray_bytes_never_cause_a_traceback_or_change_a_number(package):
    rng, whole = np.random.default_rng(2), read_samples(package)
    content = np.frombuffer(package.read_bytes(), np.uint8)
    for _ in range(150):
        damaged, start = content.copy(), rng.integers(len(content))
        damaged[start : start + rng.integers(1, 30)] = rng.choice([0, 0x81, 0xFF, *b"\n[]:;-9 "])
        package.write_bytes(damaged.tobytes())
        if (samples := outcome(package)) is not None:
            numbers = [name for name, kind in samples.schema.items() if kind.is_numeric()]
            assert samples[numbers].equals(whole[numbers]), damaged[max(0, start - 30) : start + 40].tobytes()


def test_results_that_were_never_written_are_refused(package):
    bip = package.with_suffix(".bip")
    np.zeros(bip.stat().st_size, np.uint8).tofile(bip)  # as a copy that failed after its space was reserved
    with pytest.raises(InputError, match="nothing but zeros"):
        read_samples(package)
