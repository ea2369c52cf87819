import numpy as np
import polars as pl
import pytest
import shapely

from gossan.jobs.deposit_types.tracts import PermissiveTracts, against_tracts, cluster_sites, usual_link


def test_terranes_hold_their_sites_even_across_the_antimeridian():
    rng = np.random.default_rng(0)
    places = np.concatenate([rng.normal((20, 60), 0.02, (10, 2)), rng.normal((180, -17), 0.02, (30, 2)), [(21, 60)]])
    places[:, 0] = (places[:, 0] + 180) % 360 - 180
    labels, outlines = cluster_sites(places, 8000)
    assert labels.tolist() == [1] * 10 + [0] * 30 + [-1]
    assert shapely.contains_xy(outlines[1], *places[:10].T).all()
    assert np.ptp(outlines[0].bounds[::2]) < 0.3
    assert 1000 < usual_link([places]) < 8000


def test_a_site_is_judged_by_the_tracts_of_its_own_type():
    polygons = shapely.box([0, 179], [59, 0], [1, 181], [61, 1])
    tracts = PermissiveTracts(
        polygons, [], {"skarn": np.array([0]), "vein": np.array([1]), "placer": np.array([], int)}, []
    )
    sites = pl.DataFrame(
        [
            ("skarn", True, 0.5, 60.0),
            ("skarn", True, 2.0, 60.0),
            ("vein", True, -179.5, 0.5),
            ("skarn", False, 2.0, 60.0),
            ("placer", True, 0.5, 60.0),
            ("skarn", True, None, None),
        ],
        ["best_type", "confident", "longitude", "latitude"],
        orient="row",
    )
    judged = against_tracts(tracts, sites)
    assert judged["in_tract"].to_list() == [True, False, True, None, None, None]
    assert judged["km_to_tract"][1] == pytest.approx(55.8, abs=0.1)
