# What is assumed of a table, by the columns that give it away. The first that fits is used.
- title: an MRDS flat file
  signature: [dep_id, ore, gangue, hrock_type]
  crs: EPSG:4326
  columns:
    minerals: [ore, gangue, other_matl]
    rocks: [hrock_type]
    id: [dep_id]
    name: [site_name]
- title: a table
  signature: []
  columns:
    minerals: [minerals, mineralogy, ore_minerals, gangue_minerals, ore, gangue]
    rocks: [rocks, rock, host_rocks, host_rock, lithology]
    id: [id, site_id]
    name: [name, site_name]
