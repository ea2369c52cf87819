import pytest
import xarray as xr
from support import SHARED, needs_real_data

from gossan.flows import pipeline


@needs_real_data
@pytest.mark.parametrize(
    ("case", "job", "layers"),
    [
        ("australia", "copper", {"ngsa_Cu", "gravity", "lithosphere", "provinces_unit"}),
        ("cloncurry", "iocg", {"stratigraphy", "stratigraphy_contact_distance", "fault_density"}),
        ("curnamona", "uranium", {"tmi", "aster_Quartz_Index", "faults_distance", "granite_inside"}),
        ("flinflon", "vms", {"magnetics", "lithology"}),
    ],
)
@pytest.mark.slow
def test_a_real_case_beats_the_control(tmp_path, case, job, layers):
    release = pipeline.run(pipeline.Request(SHARED / f"cases/{case}.yaml", tmp_path)).release
    assert layers <= set(release.cube)
    validation = release.metrics(job)["validation"]
    assert validation["model"]["search"] < validation["control"]["search"]
    area = xr.open_zarr(release.path / "area.zarr")["area"]
    assert (release.maps(job)["score"].notnull() == area.notnull()).all()
