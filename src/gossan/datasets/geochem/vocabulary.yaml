# The words that geochemistry tables use. Model-labelled, from the layouts of public archives.

# Usual headers for each part that a column plays.
columns:
  analyte: [analyte, element, determinand, parameter, species]
  value: [value, result, assay, concentration]
  unit: [unit, units, uom]
  method: [method, method_code, analytical_method, lab_method]
  limit: [detection_limit, dl, lod, ldl, lor]
  flag: [flag, qualifier, qual, operator]
  medium: [medium, media, sample_medium, sample_media, sample_type, surface_sample_type, samp_type]
  campaign: [campaign, survey, survey_name, survey_id]
  hole: [hole, hole_id, drillhole, drillhole_id, bhid, dhid, collar_id]

# The last word of a header that says something about an assay column, as in Cu_ppm_flag.
companions:
  flag: [flag, flg, q, qual, qualifier, mod, op]
  limit: [dl, lod, ldl, lor, mdl, limit]
  unit: [unit, units]
  method: [method, meth]

# Words in a header that mark a column as something other than an assay.
not_assays: [err, error, sd, sigma, 1s, 2s, se, unc, uncertainty, precision, udl, ratio, eq, equiv, equivalent, rank,
             rec, recovery]

# Words that may follow an element in a header with no unit.
methods: [aa, aas, aes, ar, bleg, dn, es, fa, icp, icpms, icpoes, ina, inaa, ms, naa, oes, tot, total, xrf]

# Words that mark a result as only a part of its element, or as capped. It is used only where there is no other.
partial: [sol, soluble, as, acid, cn, cns, cyanide, ox, oxide, res, residual, cut, cap, capped]

# Elements that tables spell out.
names: {aluminium: Al, aluminum: Al, antimony: Sb, arsenic: As, barium: Ba, beryllium: Be, bismuth: Bi, boron: B,
        cadmium: Cd, caesium: Cs, calcium: Ca, carbon: C, cerium: Ce, cesium: Cs, chromium: Cr, cobalt: Co, copper: Cu,
        fluorine: F, gallium: Ga, germanium: Ge, gold: Au, hafnium: Hf, indium: In, iron: Fe, lanthanum: La, lead: Pb,
        lithium: Li, magnesium: Mg, manganese: Mn, mercury: Hg, molybdenum: Mo, neodymium: Nd, nickel: Ni, niobium: Nb,
        palladium: Pd, phosphorus: P, platinum: Pt, potassium: K, rhenium: Re, rubidium: Rb, scandium: Sc, selenium: Se,
        silicon: Si, silver: Ag, sodium: Na, strontium: Sr, sulfur: S, sulphur: S, tantalum: Ta, tellurium: Te,
        thallium: Tl, thorium: Th, tin: Sn, titanium: Ti, tungsten: W, uranium: U, vanadium: V, yttrium: Y, zinc: Zn,
        zirconium: Zr}

not_detected: [bd, bdl, bld, lod, <dl, <lod, <lor, nd, nil, tr, trace, x, n, l]
not_measured: [b, ins, is, i/s, lnr, nr, ns, n/s, nss, snr, "-"]
flags:
  below: ["<", "<=", "≤", l, n, u, lt, bd, bdl, nd]
  above: [">", ">=", "≥", g, gt]
  missing: [b, ns, ins]

# Units of something other than concentration in a solid. Such results are counted and left out.
other_units: [cps, cpm, nounit, mg/l, ug/l, g/l, ng/l, us/cm, ms/cm, ph, bq/kg, g/cc, g/cm3, permil, mv]

# The first medium with a matching word wins, so "rock chip from drill core" is drill. Any other value is
# a medium of its own. Control samples are left out.
media:
  control: [standard, std, blank, crm]
  drill: [drill, drillcore, drillhole, core, cuttings, rc, rab, aircore, diamond, dd, ddh, sludge]
  water: [water, groundwater]
  concentrate: [concentrate, hmc, panned]
  lake: [lake]
  stream: [stream, streamsed, strsed, ssed, ss, drainage]
  till: [till]
  soil: [soil, soils]
  rock: [rock, rockchip, outcrop, float, grab]
  vegetation: [vegetation, veg, plant, biogeochemistry]
