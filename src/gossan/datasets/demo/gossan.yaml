# Gossan's demo. The survey is synthetic: its rocks, assays and deposits are all invented.
# Copper was planted where faults cut the margins of granite, with a magnetic high and a Cu-Mo-Au halo.
# The radiometrics, the tracks and the other elements are decoys.
name: demo
description: A synthetic survey with a planted mineral system. Nothing in it is real.
grid:
  crs: EPSG:28354
  cell: 100
  area: synthetic-survey/area.geojson
sources:
  magnetics: {kind: raster, path: synthetic-survey/magnetics.tif, quantity: magnetic_rtp}
  gravity: {kind: raster, path: synthetic-survey/gravity.tif, quantity: gravity}
  radiometrics: {kind: raster, path: synthetic-survey/radiometrics.tif}
  geology: {kind: polygons, path: synthetic-survey/geology.gpkg, column: unit}
  faults: {kind: lines, path: synthetic-survey/faults.shp}
  tracks: {kind: lines, path: synthetic-survey/tracks.geojson}
  springs: {kind: points, path: synthetic-survey/springs.csv, x: easting, y: northing, crs: "EPSG:28354"}
  soils: {kind: geochem, path: synthetic-survey/soils.csv, x: easting, y: northing, crs: "EPSG:28354"}
  holes:
    kind: drillholes
    crs: EPSG:28354
    collars: {path: synthetic-survey/drilling/collars.csv}
    surveys: {path: synthetic-survey/drilling/surveys.csv}
    assays: {path: synthetic-survey/drilling/assays.csv}
    lithology: {path: synthetic-survey/drilling/lithology.csv}
  scans: {kind: core_scans, path: synthetic-survey/drilling/scans/*.tsg, drillholes: holes}
core_grades:
  core:
    drillholes: holes
    core_scans: scans
    elements: {Cu: 0.3 %, Au: [p75, p90]}
block_models:
  prospect_1:
    drillholes: holes
    size: 10
    extent: [434850, 6695300, 40, 435450, 6695800, 340]
    density: {Cover: 2.0, other: 2.7}
deposit_types:
  occurrences:
    training: {path: synthetic-survey/described-deposits.csv, type: type, group: group}
    sites: {path: synthetic-survey/occurrences.csv}
prospectivity:
  tungsten:
    deposits: {deposit_types: occurrences, type: W skarn}
  copper:
    deposits:
      path: synthetic-survey/sites.csv
      x: longitude
      y: latitude
      crs: EPSG:4283
      where: {result: Cu}
    barren:
      path: synthetic-survey/sites.csv
      x: longitude
      y: latitude
      crs: EPSG:4283
      where: {result: barren}
