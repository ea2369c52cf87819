"""Lines, points and polygons in the cube, against Shapely."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from support import CELL, CRS, EAST, NORTH, PLACED, SOUTH, WEST, everywhere, quarantine

FAULT = shapely.LineString([(WEST + 1234, NORTH - 500), (WEST + 5000, NORTH - 3100), (WEST + 5600, SOUTH + 900)])
CELLS = shapely.points(*everywhere())
MIDDLE = WEST + 4000


def unit_names(layer):
    return np.array([*layer.attrs["classes"], "gap"])[layer.fillna(-1).astype(int)]


@pytest.mark.parametrize(("name", "crs"), [("f.shp", CRS), ("f.gpkg", "EPSG:3577"), ("f.geojson", "EPSG:4283")])
def test_distance_is_exact_and_sees_lines_beyond_the_grid(survey, name, crs):
    beyond = shapely.LineString([(EAST + 550, NORTH), (EAST + 550, SOUTH)])
    lines = gpd.GeoSeries([FAULT, beyond], crs=CRS).segmentize(100).to_crs(crs)
    cube = survey.cube(faults={"kind": "lines", "path": survey.vector(name, lines, crs)})
    np.testing.assert_allclose(cube["faults_distance"], shapely.distance(CELLS, FAULT | beyond), atol=0.01)
    assert cube["faults_distance"][30, -1] == pytest.approx(600, abs=0.01)


def test_distance_stops_at_the_reach(survey):
    cube = survey.cube(faults={"kind": "lines", "path": survey.vector("f.gpkg", [FAULT]), "reach": 750})
    np.testing.assert_allclose(cube["faults_distance"], np.minimum(shapely.distance(CELLS, FAULT), 750), atol=0.01)


def test_densities_add_up_to_the_length_and_the_count(survey):
    line = shapely.LineString([(WEST + 3000, NORTH - 2000), (WEST + 6000, NORTH - 5000)])
    cube = survey.cube(
        faults={"kind": "lines", "path": survey.vector("f.gpkg", [line])},
        springs={"kind": "points", **survey.sites("s.csv", [30, 30, 40], [40, 40, 50])},
    )
    square_km = (CELL / 1000) ** 2
    assert float(cube["faults_density"].sum()) * square_km == pytest.approx(line.length / 1000, rel=1e-4)
    assert float(cube["springs_density"].sum()) * square_km == pytest.approx(3, rel=1e-4)
    assert cube["springs_distance"][33, 44] == 500


def test_a_map_has_contacts_between_units_but_not_at_seams_or_its_edge(survey):
    edge, seam = EAST - 1000, NORTH - 3000
    sheets = [
        shapely.box(WEST, seam, MIDDLE, NORTH),
        shapely.box(WEST, SOUTH, MIDDLE, seam),
        shapely.box(MIDDLE, SOUTH, edge, NORTH),
    ]
    path = survey.vector("geology.gpkg", sheets, unit=["Granite", "Granite ", "Shale"])
    cube, (x, _) = survey.cube(geology={"kind": "polygons", "path": path, "column": "unit"}), everywhere()
    np.testing.assert_array_equal(
        unit_names(cube["geology_unit"]), np.select([x < MIDDLE, x < edge], ["Granite", "Shale"], "gap")
    )
    np.testing.assert_allclose(cube["geology_contact_distance"], np.where(x < edge, abs(x - MIDDLE), np.nan))


def test_ground_between_scattered_bodies_is_evidence_not_a_gap(survey):
    bodies = shapely.buffer([CELLS[10, 10], CELLS[60, 80], CELLS[10, 70]], 450)
    path = survey.vector("plutons.gpkg", bodies, kind=["I", "S", None])
    names = unit_names(survey.cube(plutons={"kind": "polygons", "path": path, "column": "kind"})["plutons_unit"])
    assert [names[10, 10], names[60, 80], names[10, 70], names[35, 45]] == ["I", "S", "(unnamed)", "(none)"]


def test_a_new_unit_leaves_the_old_codes_alone(survey):
    halves = [shapely.box(WEST, SOUTH, MIDDLE, NORTH), shapely.box(MIDDLE, SOUTH, EAST, NORTH)]
    before = survey.cube(
        g={"kind": "polygons", "path": survey.vector("g.gpkg", halves, unit=["M", "Z"]), "column": "unit"}
    )
    survey.vector("g.gpkg", [CELLS[5, 5].buffer(120), *halves], unit=["A", "M", "Z"])
    after = survey.cube()
    assert unit_names(after["g_unit"])[5, 5] == "A"
    np.testing.assert_array_equal(after["g_unit"][10:], before["g_unit"][10:])


def test_polygons_with_holes(survey):
    ring = CELLS[35, 45].buffer(2030) - CELLS[35, 45].buffer(770)
    cube = survey.cube(granite={"kind": "polygons", "path": survey.vector("g.gpkg", [ring])})
    np.testing.assert_array_equal(cube["granite_inside"], shapely.contains(ring, CELLS))
    np.testing.assert_allclose(cube["granite_distance"], shapely.distance(CELLS, ring), atol=0.01)


def test_a_world_map_is_cut_before_it_is_projected(survey):
    hemispheres = [shapely.box(-180, -90, 140, 90), shapely.box(140, -90, 180, 90)]
    path = survey.vector("world.gpkg", hemispheres, "EPSG:4283", side=["west", "east"])
    names = unit_names(survey.cube(world={"kind": "polygons", "path": path, "column": "side"})["world_unit"])
    longitude = gpd.GeoSeries(CELLS.ravel(), crs=CRS).to_crs(4283).x.to_numpy().reshape(CELLS.shape)
    np.testing.assert_array_equal(names, np.where(longitude < 140, "west", "east"))


def test_units_that_reach_no_cell_are_reported(survey):
    shapes = [shapely.box(WEST, SOUTH, EAST, NORTH), shapely.box(WEST + 10, SOUTH + 10, WEST + 30, SOUTH + 30)]
    survey.sources["g"] = {
        "kind": "polygons",
        "path": survey.vector("g.gpkg", shapes, unit=["Host", "Dyke"]),
        "column": "unit",
    }
    assert survey.run().manifest["sources"]["g"]["units_in_no_cell"] == ["Dyke"]


def test_missing_and_wrong_shapes_are_quarantined(survey):
    path = survey.vector("f.gpkg", [FAULT] * 30 + [None, shapely.LineString(), CELLS[0, 0]])
    survey.sources["faults"] = {"kind": "lines", "path": path}
    bad = quarantine(survey.run())
    assert bad[["source", "file", "row"]].to_numpy().tolist() == [["faults", "f.gpkg", row] for row in (31, 32, 33)]


def test_multipoints_and_empty_points(survey):
    shapes = [shapely.multipoints([CELLS[3, 4], CELLS[50, 60]]), *[CELLS[20, 20]] * 20, None]
    survey.sources["springs"] = {"kind": "points", "path": survey.vector("s.gpkg", shapes)}
    release = survey.run()
    assert np.argwhere(release.cube["springs_distance"].to_numpy() == 0).tolist() == [[3, 4], [20, 20], [50, 60]]
    assert quarantine(release)["row"].tolist() == [22]


def test_a_table_is_not_lines(survey):
    assert "holds no lines" in survey.refusal(
        faults={"kind": "lines", "path": survey.table("f.csv", x=[1], y=[2]), **PLACED}
    )


def test_polygons_carry_a_number(survey):
    boxes = [shapely.box(WEST + left, NORTH - 1000, WEST + left + 1000, NORTH) for left in (0, 1000, 2000, 4000)]
    within = shapely.box(WEST, NORTH - 200, WEST + 200, NORTH)
    path = survey.vector("w.gpkg", [within, *boxes], weight=[-2.5, 0.8, None, 1e-7, 3], word=["high"] * 5)
    weights = {"kind": "polygons", "path": path, "value": "weight"}
    cube = survey.cube(map=weights | {"elsewhere": "unmapped"}, bodies=weights | {"elsewhere": "absent"})
    columns = [0, 5, 15, 25, 35, 45]
    np.testing.assert_allclose(cube["map_value"][0, columns], [-2.5, 0.8, np.nan, 1e-7, np.nan, 3], rtol=1e-6)
    np.testing.assert_allclose(cube["bodies_value"][0, columns], [-2.5, 0.8, np.nan, 1e-7, 0, 3], rtol=1e-6)
    assert "not a number" in survey.refusal(1, map=weights | {"value": "word"})
