# Known archives. One is recognised when a table has every column in its `signature`; its `settings` are
# then defaults for the source, under the same keys as in a project file. `datum` is the CRS that the
# publisher documents, which `gossan init` offers and nothing assumes.
sarig:
  signature: [SAMPLE_NO, CHEM_CODE, VALUE, UNIT, CHEM_METHOD_CODE]
  settings:
    x: LONGITUDE_GDA2020
    y: LATITUDE_GDA2020
    crs: EPSG:7844
    columns:
      analyte: CHEM_CODE
      value: VALUE
      unit: UNIT
      method: CHEM_METHOD_CODE
      medium: SAMPLE_SOURCE
      hole: DRILLHOLE_NUMBER
ngsa:
  signature: [SITEID, GRAIN SIZE, DEPTH]
  datum: EPSG:4283
  settings:
    columns: {medium: [DEPTH, GRAIN SIZE]}
    quality: {sample: SITEID, duplicate_of: DUPLICATE SITEID}
nure:
  signature: [rec_no, u_dn_ppm]
  datum: EPSG:4267
  settings:
    columns: {medium: samptyp}
    media: {
      11: sediment, 12: sediment, 13: sediment, 14: sediment, 15: sediment, 37: sediment, 50: sediment,
      55: sediment, 60: sediment, 61: sediment, 63: sediment, 64: sediment, 70: sediment, 71: sediment,
      72: sediment, 73: sediment, 96: sediment, 97: sediment, 99: sediment, 58: soil, 59: soil,
    }
ds801:
  signature: [SiteID, StateID, LandCover1]
  settings:
    prefix: [Top5_, A_, C_]
    unit: mg/kg
    units: {Al: "%", C: "%", Ca: "%", Fe: "%", K: "%", Mg: "%", Na: "%", S: "%", Ti: "%"}
wamex:
  signature: [Anumber]
  settings:
    columns: {campaign: Anumber}
wamex_export:
  signature: [WAMEX_A_NO]
  settings:
    columns: {campaign: WAMEX_A_NO}
bc_rgs:
  signature: [MASTERID]
  settings:
    columns: {medium: MAT}
tellus_north:
  signature: [SAMPLE_NO, YEAR, LABNO, EASTING, NORTHING]
  settings:
    columns: {campaign: YEAR}
    rename: {P2O: P2O5}
    unit: mg/kg
    units: {oxides: "%"}
tellus_north_precious:
  signature: [SAMPLE_NO, Easting, Northing, Au, Pt, Pd]
  whole: true  # a signature this plain must be all of the columns
  settings:
    unit: ug/kg
