"""The cube against the files, at samples that have a cell to themselves."""

import numpy as np
import pandas as pd
import pytest
from pyproj import Transformer
from support import SHARED, needs_real_data

pytestmark = [needs_real_data, pytest.mark.slow]
DATA = SHARED / "data"


def at_first_sample(survey, path, place, grid_crs, **settings):
    """Layers of a grid whose middle cell is centred on a sample, given as x, y and their CRS."""
    x, y = Transformer.from_crs(place[2], grid_crs, always_xy=True).transform(*place[:2])
    survey.grid.update(crs=grid_crs, cell=10, area=[x - 55, y - 55, x + 55, y + 55])
    cube = survey.cube(s={"kind": "geochem", "path": str(DATA / path), "radius": 100, **settings})
    return {name.removeprefix("s_"): float(layer[5, 5]) for name, layer in cube.items()}


def agrees(found, **expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=2e-3)


def test_ngsa_fractions_are_kept_apart(survey):
    table = pd.read_csv(DATA / "australia/ngsa.csv").query("SITEID == 2007190001").set_index("CODE")
    found = at_first_sample(survey, "australia/ngsa.csv", (142.2717, -12.6551, 4283), "EPSG:3577", crs="EPSG:4283")
    copper = table["Cu ICP-MS mg/kg 0.2"]
    agrees(found, tos_2_mm_Cu=copper["Tc"], bos_2_mm_Cu=copper["Bc"], tos_2_mm_Ag=0.015, tos_2_mm_Fe=31_396)
    assert len(found) == 4 * 59


def test_ds801(survey):
    found = at_first_sample(
        survey, "usgs-ds801-soils/Chorizon_soil.csv", (-87.1166, 31.3146, 4326), "EPSG:5070", crs="EPSG:4326"
    )
    agrees(found, Cu=12.3, Fe=33_000, Ag=0.5, Cs=2.5, C=1100, Y=7.7)
    assert len(found) == 45


def test_sarig(survey):
    path = "geochem-sarig/make_sarig_element_dataset_testdata.csv"
    agrees(at_first_sample(survey, path, (129.3527548, -27.0617422, 7844), "EPSG:7852"), Fe=15_000)
    agrees(at_first_sample(survey, path, (138.9105562, -34.9583915, 7844), "EPSG:7854"), Au=0.01)


def test_tellus_joins_files_that_state_no_units(survey):
    found = at_first_sample(survey, "geochem-tellus/*.csv", (252580, 370800, 29903), "EPSG:29903", crs="EPSG:29903")
    agrees(found, Cu=19, As=19, Co=20, Au=0.0005, Mg=12_061, P=829.2, Ti=5442)
    found = at_first_sample(survey, "geochem-tellus/*.csv", (215662, 425641, 29903), "EPSG:29903", crs="EPSG:29903")
    agrees(found, Cu=36.5, Au=0.00325, Na=10_386)


def test_curnamona_rocks_where_zero_means_not_analysed(survey):
    survey.grid.update(cell=200, area=str(DATA / "curnamona/GIS/Clip_frame.shp"))
    source = {
        "path": str(DATA / "curnamona/rock-geochem/*.csv"),
        "x": "lon_gda94",
        "y": "lat_gda94",
        "crs": "EPSG:4283",
    }
    assert "states no unit for BaO__" in survey.refusal(s={"kind": "geochem", **source})
    # Its Ba_ppm and BaO__ have changed places, as have several others.
    assert "Ba is typically 0.04 ppm" in survey.refusal(1, s={"kind": "geochem", "unit": "ppm", **source})
    cube = survey.cube(s={"kind": "geochem", "elements": ["Cu", "Al"], **source})
    table = pd.read_csv(DATA / "curnamona/rock-geochem/Rock_geochemical_data.csv")
    assert 0.5 < float(cube["s_Cu"].median()) / (table["Cu_ppb"][table["Cu_ppb"] > 0].median() / 1000) < 2
    assert np.nanmedian(cube["s_Al"]) > 30_000
