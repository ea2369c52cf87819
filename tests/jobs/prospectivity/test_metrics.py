import subprocess
import sys


def test_the_finding_loads_no_heavy_library():
    code = "import sys, gossan.jobs.prospectivity.metrics; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"numba", "pandas", "scipy", "xarray"}.isdisjoint(loaded)
