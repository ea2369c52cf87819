# The words that geochemistry tables use. Model-labelled, from the layouts of public archives.

# Usual headers for each part that a column plays.
columns:
  analyte: [analyte, element, determinand, parameter, species]
  value: [value, result, assay, concentration]
  unit: [unit, units, uom]
  method: [method, method_code, analytical_method, lab_method, scheme]
  limit: [detection_limit, dl, lod, ldl, lor, detection, lower_detection, lower_limit, ldetection]
  flag: [flag, qualifier, qual, operator]
  medium: [medium, media, sample_medium, sample_media, sample_type, surface_sample_type, samp_type,
           sample_source, sample_material, primary_class]
  campaign: [campaign, survey, survey_name, survey_id]
  hole: [hole, hole_id, drillhole, drillhole_id, bhid, dhid, collar_id]
  sample: [dh_depth_from, depth_from, from_depth, from, sample_no, sample_id, sample_number, sample]

# Usual headers of the columns that quality control reads. Those of `roles` mark standards, blanks and duplicates.
register:
  sample: [sample_id, sample_no, sample_number, sample_name, sample, samp_id, id]
  duplicate_of: [duplicate_of, dup_of, parent_id, parent_sample, parent_sample_id, parent, original_id, original_sample,
                 original_sample_id]
  batch: [batch, batch_no, batch_id, batch_number, lab_batch, lab_batch_no, lab_job, lab_job_no, job_no, job_number,
          work_order, certificate]
  order: [analysis_order, order_of_analysis, run_order, analysis_sequence, sequence, seq, order]
roles: [qc_type, qaqc_type, qaqc, qa_qc, qc, qc_code, qc_category, control_type, sample_category, sample_class,
        sample_type, type]
standards: [standard_id, standard_name, standard, std_id, crm_id, crm_name, crm, reference_material]
blanks: [blank, blanks, blk]

# The usual groups of pathfinders. The first of each is what is sought.
pathfinders:
  gold: [Au, As, Sb, Bi, Te, W]
  copper: [Cu, Mo, Au, Ag, Bi]
  lead_zinc: [Zn, Pb, Ag, Cd, Ba, Tl]
  nickel: [Ni, Cu, Co, Pt, Pd]
  tin_tungsten: [Sn, W, Bi, Mo, As]
  lithium: [Li, Cs, Ta, Be, Sn]
  rare_earths: [Ce, La, Nd, Y, Nb]
  uranium: [U, Mo, Se, V]

# The last word of a header that says something about an assay column, as in Cu_ppm_flag.
companions:
  flag: [flag, flg, q, qual, qualifier, mod, op]
  limit: [dl, lod, ldl, lor, mdl, limit]
  unit: [unit, units]
  method: [method, meth, am]

# Words in a header that mark a column as something other than an assay.
not_assays: [err, error, sd, rsd, stdev, sigma, 1s, 2s, unc, uncertainty, precision, udl, ratio, eq, equiv, equivalent,
             rank, rec, recovery, sum, plus, combined, diff, all, list, log, ln, clr, score, zscore, percentile, index,
             threshold, cutoff, water, waters, groundwater, h2o, wat, aq, dissolved, ferrous, ferric, ii, iii, vi]

# Symbols that usually mean something else after an element, such as neutron activation or a B horizon. Any other
# symbol makes the column a sum or a ratio.
not_symbols: [as, b, c, f, i, in, ir, la, n, na, p, re, s]

# Words that may follow an element in a header with no unit.
methods: [aa, aas, aes, ar, bleg, dn, es, fa, gra, grav, icp, icpms, icpoes, ina, inaa, ms, naa, oes, og, scr,
          tot, total, xrf]

# Words that mark a result as only a part of its element, or as capped.
partial: [sol, soluble, as, acid, cn, cns, cyanide, ox, oxide, res, residual, cut, cap, capped, org, organic, inorg,
          inorganic, sulphide, sulfide, sulphate, sulfate, mmi, leach, ionic, enzyme]

# Elements that tables spell out.
names: {aluminium: Al, aluminum: Al, antimony: Sb, arsenic: As, barium: Ba, beryllium: Be, bismuth: Bi, boron: B,
        cadmium: Cd, caesium: Cs, calcium: Ca, carbon: C, cerium: Ce, cesium: Cs, chromium: Cr, cobalt: Co, copper: Cu,
        fluorine: F, gallium: Ga, germanium: Ge, gold: Au, hafnium: Hf, indium: In, iron: Fe, lanthanum: La, lead: Pb,
        lithium: Li, magnesium: Mg, manganese: Mn, mercury: Hg, molybdenum: Mo, neodymium: Nd, nickel: Ni, niobium: Nb,
        palladium: Pd, phosphorus: P, platinum: Pt, potassium: K, rhenium: Re, rubidium: Rb, scandium: Sc, selenium: Se,
        silicon: Si, silver: Ag, sodium: Na, strontium: Sr, sulfur: S, sulphur: S, tantalum: Ta, tellurium: Te,
        thallium: Tl, thorium: Th, tin: Sn, titanium: Ti, tungsten: W, uranium: U, vanadium: V, yttrium: Y, zinc: Zn,
        zirconium: Zr, praseodymium: Pr, samarium: Sm, europium: Eu, gadolinium: Gd, terbium: Tb, dysprosium: Dy,
        holmium: Ho, erbium: Er, thulium: Tm, ytterbium: Yb, lutetium: Lu}

not_detected: [bd, bdl, bld, lod, <dl, <lod, <lor, nd, nil, tr, trace, x, n, l]
not_measured: [b, ins, is, i/s, lnr, nr, ns, n/s, nss, snr, "-"]
flags:
  below: ["<", "<=", "≤", l, n, u, lt, bd, bdl, nd]
  above: [">", ">=", "≥", g, gt]
  missing: [b, ns, ins]

# Units of something other than concentration in a solid. Such results are counted and left out.
other_units: [cps, cpm, nounit, mg/l, ug/l, g/l, ng/l, us/cm, ms/cm, ph, bq/kg, g/cc, g/cm3, permil, mv]

# The first medium with a matching word wins, so "rock chip from drill core" is drill. Any other value is
# a medium of its own. Control samples are left out. Five-letter codes are WAMEX's.
media:
  control: [standard, standards, std, blank, blanks, blk, crm, srm, oreas]
  drill: [drill, drillcore, drillhole, core, cuttings, rc, rab, aircore, diamond, dd, ddh, sludge, drl, rcp]
  water: [water, groundwater]
  concentrate: [concentrate, hmc, panned]
  lake: [lake]
  stream: [stream, strea, streams, streamsed, streamsediment, strsed, strm, ssed, sseds, ss, drainage]
  till: [till]
  soil: [soil, soils]
  rock: [rock, rocks, rockc, rockchip, rockchips, rchip, rkchip, rck, rk, chip, chips, outcrop, outcr, subcrop, float, grab,
         gossan, gossa, vein, ore, mullock, mullo, dump, costean, coste, trench]
  vegetation: [vegetation, veget, veg, plant, biogeochemistry]

# Words that say which of a site's samples this is, and nothing of its medium.
repeats: [duplicate, duplicates, dup, dupl, dupli, fdup, fielddup, fd, replicate, rep, repeat, resample, check]
routine: [field, lab, pulp, original, orig, primary, routine, regular, normal]
