"""Derived layers and expressions, from the project file to the cube."""

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from pyproj import Transformer
from support import CELL, CRS, HEIGHT, NORTH, PLACED, WEST, WIDTH, Survey, centres, everywhere, field

from gossan.features.geomagnetism import Direction
from gossan.features.potential import Spectrum, reduced_by_parts
from gossan.sources.derived import DERIVATIONS, geophysics

BODY, DEPTH = centres(35, 45), 700
DEGREES = rasterio.Affine(0.0006, 0, 139.93, 0, -0.0005, -29.80)


def sphere(x, y):
    """A buried point mass's gravity, and its downward derivative per kilometre."""
    squared = (x - BODY[0]) ** 2 + (y - BODY[1]) ** 2 + DEPTH**2
    return 1e7 * DEPTH / squared**1.5, 1e10 * (3 * DEPTH**2 - squared) / squared**2.5


def dipole(x, y, inclination, declination=0):
    dip, bearing = np.radians([inclination, declination])
    along = np.cos(dip) * (np.sin(bearing) * (x - BODY[0]) + np.cos(bearing) * (y - BODY[1])) - np.sin(dip) * DEPTH
    squared = (x - BODY[0]) ** 2 + (y - BODY[1]) ** 2 + DEPTH**2
    return (1e11 * (3 * along**2 - squared) / squared**2.5).astype("f4")


def misfit(found, expected):
    return float(np.abs(found.values - expected)[8:-8, 8:-8].max() / np.abs(expected).max())


def raster(survey, name, values, **settings):
    return {"kind": "raster", "path": survey.raster(f"{name}.tif", np.asarray(values, "f4")), **settings}


def line(*cells):
    return shapely.LineString(np.column_stack(centres(*np.transpose(cells))))


def distance_to(shape):
    return shapely.distance(shapely.points(*everywhere()), shape)


def soils(survey, **settings):
    rng = np.random.default_rng(3)
    rows, columns = rng.integers(0, 70, 400), rng.integers(0, 90, 400)
    factor, noise = field(5, 6)[rows, columns], rng.normal(0, 0.05, (4, 400))
    ppm = np.exp(3 + np.outer([1, 1, -1, -1], factor) + noise)
    assays = {f"{element}_ppm": values for element, values in zip(["Cu", "Mo", "Ni", "Zn"], ppm, strict=True)}
    x, y = centres(rows, columns)
    return {"kind": "geochem", "path": survey.table("soils.csv", x=x, y=y, **assays), **PLACED, **settings}


def gravity_source(survey, form):
    x, y = everywhere()
    if form == "degrees":
        rows, columns = np.indices((240, 260)) + 0.5
        x, y = Transformer.from_crs("EPSG:4283", CRS, always_xy=True).transform(*DEGREES @ (columns, rows))
        return {"kind": "raster", "path": survey.raster("g.tif", sphere(x, y)[0].astype("f4"), DEGREES, "EPSG:4283")}
    values = sphere(x, y)[0].astype("f4")
    if form == "mosaic":
        survey.raster("g1.tif", values[:, :55])
        survey.raster("g2.tif", values[:, 35:] + 9, rasterio.Affine(CELL, 0, WEST + 35 * CELL, 0, -CELL, NORTH))
        return {"kind": "raster", "path": "g?.tif", "mosaic": True, "level": True}
    if form == "survey":
        path = survey.table("g.csv", x=x[1::2].ravel(), y=y[1::2].ravel(), mgal=values[1::2].ravel())
        return {"kind": "survey", "path": path, **PLACED}
    return raster(survey, "g", values)


@pytest.mark.parametrize("form", ["aligned", "degrees", "mosaic", "survey"])
def test_a_buried_bodys_derivative_is_found_from_every_form_of_source(survey, form):
    cube = survey.cube(g=gravity_source(survey, form) | {"derive": "vertical_derivative"})
    (name,) = [name for name in cube.data_vars if name.endswith("_vertical_derivative")]
    assert misfit(cube[name], sphere(*everywhere())[1]) < 0.04


def test_the_steps_of_nearest_neighbour_resampling_are_damped_in_derivatives(survey):
    x, y = centres(*np.indices((35, 45)) * 2 + 0.5)
    stepped = sphere(x, y)[0].repeat(2, axis=0).repeat(2, axis=1)
    cube = survey.cube(g=raster(survey, "g", stepped, derive="vertical_derivative"))
    plain, true = (
        xr.DataArray(Spectrum.of(stepped, (CELL, CELL)).vertical_derivative() * 1000),
        sphere(*everywhere())[1],
    )
    assert misfit(cube["g_vertical_derivative"], true) < misfit(plain, true) / 2


@pytest.mark.parametrize("direction", [{"inclination": -62, "declination": 7.5}, {"date": 1995}, {}])
def test_a_total_field_is_reduced_to_the_pole_once(survey, direction):
    pole = dipole(*everywhere(), 90)
    cube = survey.cube(
        tmi=raster(survey, "tmi", dipole(*everywhere(), -62, 7), quantity="magnetic", **direction),
        done=raster(survey, "done", pole, quantity="magnetic_rtp"),
    )
    assert misfit(cube["tmi_rtp"], pole) < 0.02 < 0.3 < misfit(cube["tmi"], pole)
    assert misfit(cube["tmi_vertical_derivative"], cube["done_vertical_derivative"].values) < 0.02
    assert "done_rtp" not in cube
    assert cube["done_tilt"][35, 45] > 89


def test_an_undated_survey_is_refused_where_the_field_has_turned(survey):
    survey.grid["crs"] = brazil = "EPSG:31982"
    source = {"kind": "raster", "path": survey.raster("tmi.tif", field(1), crs=brazil), "quantity": "magnetic"}
    assert "'sources.tmi': has no 'date'" in survey.refusal(tmi=source)
    assert "tmi_analytic_signal" in survey.cube(tmi=source | {"derive": "analytic_signal"})
    assert "tmi_rtp" in survey.cube(tmi=source | {"date": 1978})


def test_packed_reflectances_need_their_scale_and_offset(survey):
    stored = [np.full((HEIGHT, WIDTH), number, "u2") for number in (2000, 4000)]
    source = raster(survey, "s2", stored, quantity="sentinel2", bands={"B2": 1, "B4": 2})
    assert "Add 'scale' and 'offset'" in survey.refusal(s2=source)
    cube = survey.cube(s2=source | {"scale": 1e-4, "offset": -0.1})
    np.testing.assert_allclose(cube["s2_iron_oxide"], 3, rtol=1e-5)


def test_a_wide_grid_is_reduced_with_the_direction_of_each_part():
    x, y = centres(*np.indices((70, 900)))
    apart = 810 * CELL
    values = dipole(x, y, -35) + dipole(x - apart, y, -70)
    directions = [[Direction(inclination, 0) for inclination in np.interp(np.arange(5), [0.2, 3.8], [-35, -70])]]
    spectrum, pole = Spectrum.of(values, (CELL, CELL)), dipole(x, y, 90) + dipole(x - apart, y, 90)
    by_parts, as_one = (
        np.abs(reduced_by_parts(spectrum, each).field() - pole).max() / pole.max()
        for each in (directions, [[Direction(-52, 0)]])
    )
    assert by_parts < 0.08 < 0.3 < as_one


def test_filters_run_only_when_a_tile_needs_them_and_their_source_has_changed(survey, monkeypatch):
    first = survey.cube(g=raster(survey, "g", field(1), quantity="gravity"))
    monkeypatch.setattr(geophysics, "_filter", lambda *_: pytest.fail("filtered again"))
    with monkeypatch.context() as patch:
        patch.setattr(geophysics, "_bands", lambda *_: pytest.fail("no tile needs them"))
        survey.cube(other=raster(survey, "other", field(2)))
    survey.grid["tile"] = 32
    xr.testing.assert_identical(survey.cube()["g_residual"], first["g_residual"])


def test_a_source_past_the_limit_is_averaged_and_a_tiny_one_is_left_unfiltered(survey, monkeypatch):
    monkeypatch.setattr(geophysics, "MOST_PIXELS", 3000)
    survey.sources["tiny"] = raster(survey, "tiny", field(1)[:2, :2], quantity="gravity")
    cube = survey.cube(g=gravity_source(survey, "aligned") | {"derive": "vertical_derivative"})
    assert not cube["tiny_residual"].count()
    assert misfit(cube["g_vertical_derivative"], sphere(*everywhere())[1]) < 0.12
    assert "pixels of 200 m" in survey.cli("check").output


def test_slope_reaches_the_areas_edge_and_ignores_interpolation(survey):
    rows, columns = np.indices((30, 30))
    coarse = rasterio.Affine(500, 0, WEST - 2000, 0, -500, NORTH + 2000)
    path = survey.raster("dem.tif", (columns * 500 + rows % 2 * 30).astype("f4"), coarse)
    cube = survey.cube(dem={"kind": "raster", "path": path, "quantity": "elevation"})
    np.testing.assert_allclose(cube["dem_slope"], 45, atol=0.01)
    np.testing.assert_allclose(cube["dem_roughness"][2::5], np.std([0, 30, 0]), rtol=1e-3)


def test_bands_are_told_apart_by_name_or_by_setting(survey):
    bands = 5 + np.stack([field(n) for n in range(3)]) / 2
    for name, values in zip(["rad_K", "rad_eTh", "rad_U", "rad_Th_K"], [*bands, bands[0]], strict=True):
        survey.raster(f"{name}.tif", values)
    for name, values in zip(["s_B02", "s_B04", "s_B11"], bands, strict=True):
        survey.raster(f"{name}.tif", values)
    stack = raster(survey, "stack", bands, quantity="radiometrics")
    assert "does not show which of its layers are K, Th, U" in survey.refusal(stack=stack)
    cube = survey.cube(
        stack=stack | {"bands": {"K": 1, "Th": 2}},
        named={"kind": "raster", "path": "rad_*.tif", "quantity": "radiometrics"},
        scene={"kind": "raster", "path": "s_*.tif", "quantity": "sentinel2"},
    )
    for name in ("stack_Th_K", "named_Th_K", "scene_iron_oxide"):
        np.testing.assert_array_equal(cube[name], bands[1] / bands[0])
    np.testing.assert_array_equal(cube["named_U_Th"], bands[2] / bands[1])
    assert not {"stack_U_K", "scene_hydroxyl"} & set(cube)


def test_geochemistry_is_kriged_and_its_factor_recovered(survey):
    cube = survey.cube(soils=soils(survey, gridding="kriging", derive=["default", "clr", "ilr"]))
    logs = np.log(cube[[f"soils_{element}" for element in ("Cu", "Mo", "Ni", "Zn")]].to_array())
    assert np.nanstd(logs[0] - 3 - field(5, 6)) < 0.25
    assert abs(xr.corr(cube["soils_pc1"], logs[0] * 0 + field(5, 6))) > 0.95
    np.testing.assert_allclose(cube["soils_Mo_clr"], logs[1] - logs.mean("variable"), atol=1e-5)
    np.testing.assert_allclose(cube["soils_Ni_ilr"], (logs[2] - logs[3]) / 2**0.5, atol=1e-5)
    assert cube["soils_Cu_variance"].attrs["role"] == "auxiliary"


def test_a_changed_assay_changes_only_what_is_near_it(survey):
    survey.grid["tile"] = 32
    first = survey.cube(soils=soils(survey, gridding="kriging", radius=900))
    with (survey.folder / "soils.csv").open("a") as file:
        file.write("{},{},900,2,50,7\n".format(*centres(3, 3)))
    second = survey.cube()
    assert second["soils_pc1"][3, 3] != first["soils_pc1"][3, 3]
    xr.testing.assert_identical(second.isel(x=slice(15, None)), first.isel(x=slice(15, None)))


def test_distances_by_type_strike_and_intersection_are_exact(survey):
    north, east, oblique = line((5, 20), (60, 20)), line((30, 5), (30, 80)), line((60, 50), (40, 70))
    path = survey.vector("faults.gpkg", [north, east, oblique], sense=["Thrust", "normal", "thrust"])
    derive = ["default", "strikes", "stepped_distance"]
    cube = survey.cube(faults={"kind": "lines", "path": path, "column": "sense", "derive": derive, "step": 730})
    expected = {
        "thrust": distance_to(north | oblique),
        "strike_E": distance_to(east),
        "strike_NE": distance_to(oblique),
        "strike_NW": 200 * CELL,
        "intersection": distance_to(north & east),
        "stepped": np.ceil(cube["faults_distance"] / 730) * 730,
    }
    for part, distances in expected.items():
        np.testing.assert_allclose(cube[f"faults_{part}_distance"], distances, atol=0.01)


def test_bodies_that_touch_have_one_outline_and_a_contact_has_two_units(survey):
    halves = [shapely.box(WEST + x, NORTH - 6000, WEST + x + 3500, NORTH - 1000) for x in (1000, 4500)]
    halves[0] -= shapely.Point(centres(20, 20)).buffer(430)
    path = survey.vector("rocks.gpkg", halves, unit=["a", "b"])
    cube = survey.cube(
        body={"kind": "polygons", "path": path, "derive": "signed_distance"},
        rocks={"kind": "polygons", "path": path, "column": "unit"},
    )
    body = shapely.union_all(halves)
    sign = np.where(shapely.contains_xy(body, *everywhere()), -1, 1)
    np.testing.assert_allclose(cube["body_signed_distance"], sign * distance_to(body.boundary), atol=0.01)
    np.testing.assert_allclose(cube["rocks_diversity"][40, [15, 45]], [1, 2], atol=0.02)


def expression(formula, **settings):
    return {"kind": "expression", "formula": formula, **settings}


def test_expressions_read_any_layer_in_any_order_and_are_remade_locally(survey):
    survey.grid["tile"] = 32
    values = field(1)
    cube = survey.cube(
        last=expression("where(first > 0, first, dem_slope)", units="m"),
        first=expression("2 * a", evidence=False),
        a=raster(survey, "a", values),
        dem=raster(survey, "dem", field(2), quantity="elevation"),
    )
    np.testing.assert_array_equal(cube["last"], np.where(values > 0, 2 * values, cube["dem_slope"]))
    assert "last: " in survey.cli("check").output
    values[0, 0] = 9
    survey.raster("a.tif", values)
    release = survey.run()
    assert release.cube["last"][0, 0] == 18
    assert release.manifest["tiles"]["cube"]["computed"] == 9 + 1 + 1
    assert "where(first &gt; 0" in (release.path / "sources.html").read_text()


def test_a_layer_that_was_supplied_keeps_its_name(survey):
    cube = survey.cube(g=raster(survey, "g", field(1), quantity="gravity"), g_residual=raster(survey, "r", field(2)))
    np.testing.assert_array_equal(cube["g_residual"], field(2))
    assert cube["g_residual_derived"].attrs["source"] == "g"


@pytest.mark.parametrize(
    ("settings", "others", "message"),
    [
        ({"derive": "tlit"}, {}, "'sources.mag.derive': 'tlit' is not a derived layer. Did you mean 'tilt'?"),
        ({"derive": "rtp", "quantity": "magnetic_rtp"}, {}, "'rtp' does not suit this source"),
        ({"quantity": "magnetic", "inclination": 60}, {}, "Give both 'inclination' and 'declination'"),
        ({"quantity": "magnetic", "date": 1850}, {}, "Give a date from 1900"),
        ({}, {"e": expression("magg + 1")}, "'sources.e.formula': 'magg' is not a layer. Did you mean 'mag'?"),
        ({}, {"e": expression("f + mag"), "f": expression("e")}, "depends on itself (e reads f reads e)"),
    ],
)
def test_faults_are_named_by_run_and_by_check(survey, settings, others, message):
    assert message in survey.refusal(mag=raster(survey, "mag", field(1), **settings), **others)
    assert message in survey.cli("check").stderr


def every_derivation(folder, tile):
    survey, rng = Survey(folder), np.random.default_rng(5)
    survey.grid["tile"] = tile
    xy = np.column_stack(centres(rng.uniform(-10, 80, 30), rng.uniform(-10, 100, 30)))
    faults = survey.vector("faults.gpkg", shapely.linestrings(xy.reshape(-1, 3, 2)), sense=list("ab") * 5)
    bodies = survey.vector("bodies.gpkg", shapely.buffer(shapely.points(xy), 700), unit=list("abc") * 10)
    patchy, bands = np.where(field(7) > 1, np.nan, field(6)), [field(n) + 2 for n in range(3)]
    return survey.cube(
        tmi=raster(survey, "tmi", patchy, quantity="magnetic", derive=list(geophysics.FILTERS)),
        warped=gravity_source(survey, "degrees") | {"quantity": "gravity", "derive": ["default", "slope"]},
        air=gravity_source(survey, "survey") | {"quantity": "gravity", "derive": ["default", "roughness"]},
        rad=raster(survey, "rad", bands, quantity="radiometrics", bands={"K": 1, "Th": 2, "U": 3}),
        classes=raster(survey, "classes", field(8, 6).round(), categorical=True),
        soils=soils(survey, derive=["default", "clr", "ilr", "singularity", "anomalies"]),
        kriged=soils(survey, gridding="kriging", derive="singularity"),
        faults={"kind": "lines", "path": faults, "column": "sense", "reach": 900, "derive": ["default", "strikes"]},
        bodies={"kind": "polygons", "path": bodies, "reach": 300, "derive": ["signed_distance", "stepped_distance"]},
        units={"kind": "polygons", "path": bodies, "column": "unit"},
        sum=expression("tmi_tilt + log(soils_Cu)"),
    )


def test_no_derived_layer_depends_on_tile_size(tmp_path):
    whole = every_derivation(tmp_path / "whole", 512)
    assert {layer.attrs.get("derivation") for layer in whole.values()} == {None, *DERIVATIONS}
    assert whole.count().to_array().min() > 1000
    xr.testing.assert_identical(every_derivation(tmp_path / "tiled", 32), whole)
