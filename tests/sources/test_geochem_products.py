"""What a release holds of a geochemistry source, beside its layers."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from support import CRS, EAST, HEIGHT, NORTH, PLACED, SOUTH, TRANSFORM, WEST, WIDTH, centres

import gossan


def scattered(seed, count):
    rng = np.random.default_rng(seed)
    return {"x": rng.uniform(WEST, EAST, count).round(2), "y": rng.uniform(SOUTH, NORTH, count).round(2)}


def products(survey, **settings):
    survey.sources["s"] = {"kind": "geochem", "path": "s*.csv", "derive": [], **PLACED, **settings}
    return survey.run().path / "geochem/s"


def test_samples_keep_raw_values_and_flags_beside_the_levelled(survey):
    noise = np.random.default_rng(0).lognormal(0, 0.1, 700).round(3)
    old = scattered(1, 400)
    names = [f"{n:04}" for n in range(400)]
    survey.table("s_old.csv", **old, sample_id=names, Cu_ppm=["<4", ">900", "", *20 * noise[3:400]], Zn_ppm=50)
    survey.table(
        "s_gold.csv", **{axis: old[axis][::-1] for axis in old}, sample_id=names[::-1], Au_ppb=range(400, 0, -1)
    )
    survey.table("s_new.csv", **scattered(2, 300), Cu_pct=0.004 * noise[400:])
    samples = gpd.read_parquet(products(survey) / "samples.parquet")
    assert samples.crs == CRS
    assert samples["campaign"].value_counts().to_dict() == {"s_old.csv": 400, "s_new.csv": 300}
    own = samples.set_index("sample").loc[names]
    np.testing.assert_array_equal(own.geometry.x, old["x"])
    np.testing.assert_allclose(own["Au"], np.arange(1, 401) / 1000, rtol=1e-6)
    np.testing.assert_array_equal(own[["Cu", "Cu_raw"]][:3], [[2, 4], [900, 900], [np.nan, np.nan]])
    assert own["Cu_censored"][:4].tolist() == [True, True, False, False]
    assert own["Cu_flag"][:2].tolist() == ["below", "above"]
    new = samples[samples["campaign"] == "s_new.csv"]
    np.testing.assert_allclose(new["Cu_raw"], 40 * noise[400:], rtol=1e-6)
    assert (new["Cu"] / new["Cu_raw"]).to_numpy() == pytest.approx(0.5, rel=0.05)


def test_an_unchanged_source_is_not_interpreted_again_and_a_confidential_one_never(survey):
    survey.table("s.csv", **scattered(1, 40), Cu_ppm=range(1, 41))
    first = products(survey) / "samples.parquet"
    survey.sources["wells"] = {"kind": "points", **survey.sites("wells.csv", [5, 50], [5, 50])}
    second = products(survey) / "samples.parquet"
    assert first != second
    assert first.samefile(second)
    assert not products(survey, confidential=True).parent.exists()


def anomalous_survey(survey):
    """Zinc follows manganese, and copper is higher on basalt. Two places are mineralised, the second only weakly."""
    rng = np.random.default_rng(0)
    x, y = scattered(1, 900).values()

    def usual(ppm, scatter=0.2):
        return ppm * rng.lognormal(0, scatter, len(x))

    gold = np.hypot(x - WEST - 2000, y - SOUTH - 2000) < 350
    copper = np.hypot(x - WEST - 4000, y - SOUTH - 5000) < 250
    manganese = usual(600, 1)
    au = usual(1, 0.5) * np.where(gold, 40, 1)
    survey.table(
        "s.csv",
        x=x,
        y=y,
        sample_id=[f"<b>{n}" for n in range(len(x))],
        Mn_ppm=manganese,
        Zn_ppm=usual(0.1) * manganese,
        Cu_ppm=usual(20) * np.where(x > WEST + 6000, 6, np.where(copper, 4, 1)),
        As_ppm=usual(5) * np.where(gold, 6, 1),
        Au_ppb=np.where(np.arange(len(x)) % 50 == 0, "<100", np.where(au < 1, "<1", au.astype(str))),
    )
    units = [shapely.box(WEST, SOUTH, WEST + 6000, NORTH), shapely.box(WEST + 6000, SOUTH, EAST, NORTH)]
    survey.sources["map"] = {"kind": "polygons", "path": survey.vector("m.gpkg", units, u=["a", "b"]), "column": "u"}
    return products(
        survey, geology="map", pathfinders={"orogenic": ["Au", "As"], "base": ["Cu", "Zn"]}, derive="anomalies"
    )


def test_anomalies_are_what_the_rock_and_the_scavengers_do_not_explain(survey):
    folder = anomalous_survey(survey)
    anomalies = gpd.read_file(folder / "anomalies.gpkg")
    assert anomalies.crs == CRS
    assert anomalies["rank"].tolist() == list(range(1, len(anomalies) + 1))
    first, second = anomalies[:2].itertuples()
    assert first.geometry.distance(shapely.Point(WEST + 2000, SOUTH + 2000)) < 350
    assert (set(first.elements.split(", ")), first.pathfinders) == ({"Au", "As"}, "orogenic")
    assert second.geometry.distance(shapely.Point(WEST + 4000, SOUTH + 5000)) < 250
    assert (second.element, second.background) == ("Cu", pytest.approx(20, rel=0.1))
    assert anomalies["samples"][2:].sum() < 15  # by chance
    samples = gpd.read_parquet(folder / "samples.parquet")
    assert abs(samples["Zn_anomaly"].corr(np.log(samples["Mn"]))) < 0.1
    assert samples["Au_anomaly"][samples["Au_censored"]].max() <= 0
    cube = gossan.open_release(survey.output).cube
    assert cube["s_orogenic_score"][50, 20] > 3 > cube["s_Cu_anomaly"][:, 65:].quantile(0.99)


def test_stream_sediments_are_mapped_on_the_ground_upstream(survey):
    """Three valleys run south. The middle one is rich in its upper half, and a sample lies beside the stream."""
    rows, columns = np.indices((HEIGHT, WIDTH))
    heights = 500 - 0.2 * rows + 3 * abs(columns % 30 - 15)
    survey.sources["dem"] = {"kind": "raster", "path": survey.raster("dem.tif", heights), "quantity": "elevation"}
    x, y = centres([34, 68, 68, 68], [46.4, 44.6, 15, 75])
    survey.table("s.csv", x=x, y=y, Cu_ppm=[420, 223, 20, 20], medium="stream")
    products(survey, radius=3000)
    found = gossan.open_release(survey.output).cube["s_Cu_catchment"].to_numpy()
    np.testing.assert_allclose(found[:20, 32:58], 420, rtol=1e-5)
    np.testing.assert_allclose(found[:50, :28], 20, rtol=1e-5)
    assert found[40:50, 32:58].max() < 130
    survey.sources["dem"]["confidential"] = True
    assert set(survey.run().cube) == {"s_Cu"}
    assert not products(survey, elevation="dem").exists()


def test_any_layer_is_exported_with_one_command(survey, tmp_path):
    survey.table("s.csv", **scattered(1, 40), Cu_ppm=range(1, 41))
    products(survey)
    assert survey.cli("export", "s_Cu", tmp_path / "copper.tif").exit_code == 0
    with rasterio.open(tmp_path / "copper.tif") as tiff:
        assert (tiff.crs, tiff.transform, tiff.units) == (CRS, TRANSFORM, ("ppm",))
        np.testing.assert_array_equal(tiff.read(1), gossan.open_release(survey.output).cube["s_Cu"])
    assert "s_Cu" in survey.cli("export", "s_cu").stderr
