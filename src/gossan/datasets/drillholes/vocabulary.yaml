# The words that drillhole tables use. Model-labelled, from public archives and mining software's exports.

# Usual headers for each part that a column plays, likeliest first. Case, punctuation and a trailing unit are ignored.
columns:
  hole: [hole_id, bhid, dhid, hole, hole_name, hole_no, hole_number, drillhole, drillhole_id, drillhole_name,
         dh_hole, borehole, borehole_id, borehole_name, bore_id, ddh, well, well_id, well_name]
  number: [collar_id, wamex_collar_id, drillhole_no, drillhole_number]  # an archive's own key
  alias: [company_hole_id, dh_name, site_id, name, id]
  longitude: [longitude, lon, long, lng, longitude_dd, x]
  latitude: [latitude, lat, latitude_dd, y]
  easting: [easting_mga, mga_easting, mga_east, mga_e, east_mga, utm_easting, utm_east, utm_e, easting_utm, nat_east,
            xcollar, collar_x, collar_east, collar_easting, easting, east, x, location_x, x_coord, xcoord, dh_east,
            easting_amg, amg_e, local_east, local_easting]
  northing: [northing_mga, mga_northing, mga_north, mga_n, north_mga, utm_northing, utm_north, utm_n, northing_utm,
             nat_north, ycollar, collar_y, collar_north, collar_northing, northing, north, y, location_y, y_coord,
             ycoord, dh_north, northing_amg, amg_n, local_north, local_northing]
  z: [zcollar, collar_z, collar_rl, collar_elevation, elevation, elev, rl, z, nat_rl, mga_rl, ahd_rl, rl_ahd,
      elevation_ahd, location_z, z_coord, zcoord, dh_rl, altitude, height, amg_rl, local_rl, reduced_level, asl, masl,
      amsl, elevation_asl, elevation_masl, ground_elevation, surface_elevation, collar_elev, elevación, cota]
  date: [survey_date, date_surveyed, surveyed_date, date_complete, date_completed, completed_date, completion_date,
         completed, end_date, date_end, finish_date, date_finished, drill_date, date_drilled, drilled_date, drilled,
         drilling_date, max_drilled_depth_date, start_date, date_start, date_started, started, date, survey_year,
         year_drilled, drill_year, year]
  length: [max_depth, total_depth, total_hole_depth, final_depth, end_depth, hole_depth, max_drilled_depth, eoh,
           eoh_depth, td, total_length, hole_length, length, drill_depth, depth]
  depth: [depth, at, surveyed_depth, survey_depth, measured_depth, md, distance, dist, depth_from, from]
  azimuth: [azimuth_mga, mga_azimuth, azimuth_grid, grid_azimuth, azimuth_utm, utm_azimuth, nat_azimuth, azimuth, azim,
            azi, az, azm, brg, bearing, collar_azimuth, azimuth_true, true_azimuth, amg_azimuth, amg_azim,
            azimuth_mag, mag_azimuth, magnetic_azimuth, azimuth_magnetic, azi_mag, mag_azi,
            azim_mag, mag_azim]
  dip: [dip, collar_dip, inclination, incl, inc, plunge]
  depth_from: [depth_from, from_depth, from, mfrom, dh_depth_from, geol_from, samp_from, sample_from, start_depth,
               depth_start, top_depth, depth_top, top, start]
  depth_to: [depth_to, to_depth, to, mto, dh_depth_to, geol_to, samp_to, sample_to, end_depth, depth_end, base_depth,
             depth_base, bottom_depth, depth_bottom, base, bottom, end]
  rock: [rock_code, rock, rock_type, lithology, lith, litho, lith_code, litho_code, lithology_code, lith1, lith1_code,
         lithology1, rock1, major_lithology, major_lithology_code, company_litho_code, lithology_name, rock_name,
         rock_unit, geology, geol]
  density: [density, bulk_density, dry_bulk_density, dry_density, sg, specific_gravity, dens, bd, dbd, density_gcc,
            density_g_cc, density_g_cm3, density_t_m3, density_kg_m3, sg_gcc, sg_g_cm3, bulk_density_t_m3,
            bulk_density_g_cm3]
  length_unit: [depth_units, depth_unit, depth_uom, units]
  z_unit: [elevation_uom, elevation_units, elevation_unit]

# Words in an azimuth's header that say which north it is from.
norths: {mag: magnetic, magnetic: magnetic, "true": geographic, mga: grid, amg: grid, utm: grid}

# Words in a header that suggest an elevation, and those that rule one out.
elevation_words: [rl, z, elev, elevation, alt, altitude, height, level, asl, masl, amsl, msl, ahd, dem, dtm, srtm, lidar,
                  topo]
other_words: [id, fid, objectid, "no", num, number, anumber, code, type, name, count, year, date, zone, datum, epsg, srid,
              x, y, east, easting, north, northing, lat, latitude, lon, long, longitude, depth, length, dip, azimuth,
              diameter, accuracy, accrcy, error, method, water, ppm, ppb, pct]

# Words in a header that suggest a hole's dip or azimuth.
direction_words: [dip, inclination, incl, plunge, angle, azimuth, azim, azi, az, azm, bearing, brg, direction, trend]

# Of a table that holds another's further columns, one cell to a row.
attributes:
  owner: [dhsurveyid, dhgeologyid, dhgeochemistryid, collarid]
  name: [attribute_column, attribute, attribute_name]
  value: [attribute_value, value]
  unit: [units, unit]

# A layout is recognised when a table has every column in its `signature`. Its `columns` come before the usual ones.
# `spots` says that a sample may have one depth rather than two.
layouts:
  sarig:
    signature: [LONGITUDE_GDA2020, LATITUDE_GDA2020]
    crs: EPSG:7844
    spots: true
    columns: {longitude: [LONGITUDE_GDA2020], latitude: [LATITUDE_GDA2020]}
  wamex:
    signature: [id, holeid, anumber]
    columns: {number: [collar_id, id]}
