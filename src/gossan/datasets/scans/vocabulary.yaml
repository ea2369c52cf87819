# The words that mineral logs use. Groups and their first members follow the class tables in TSG's files. The rest is
# model-labelled. Letter case and punctuation never count.

groups:
  AMPHIBOLE: [Actinolite, AmphiboleML48, Anthophyllite, Arfvedsonite, Edenite, Gedrite, Glaucophane, Grunerite,
    Holmquistite, Hornblende, Kaersutite, Manganocummingtonite, Riebeckite, Tremolite]
  BORATE: [Vonsenite]
  CARBONATE: [Ankerite, Aragonite, Azurite, Calcite, Cerussite, Dolomite, Magnesite, Malachite, Rhodochrosite, Siderite,
    Smithsonite, Strontianite, Witherite]
  CHLORITE: [Chlorite-Fe, Chlorite-FeMg, Chlorite-Mg, Chlorite]
  DARK-MICA: [Biotite, Phlogopite, Stilpnomelane]
  EPIDOTE: [Epidote, Zoisite, Clinozoisite]
  GARNET: [Almandine, Andradite, Grossular, Spessartine, Uvarovite]
  K-FELDSPAR: [Anorthoclase, Microcline, Orthoclase, Adularia, Sanidine]
  KAOLIN: [Dickite, Kaolinite-PX, Kaolinite-WX, Nacrite, Halloysite, Kaolinite]
  MISC-SILICATE: [Andalusite, Cordierite, Kyanite, Marialite, Meionite, Petalite, Sillimanite, Staurolite, Vesuvianite,
    Wollastonite, Zircon]
  OLIVINE: [Olivine-Fe, Olivine-Mg]
  OTHER-ALOH: [Axinite, Diaspore, Gibbsite, Prehnite, Pyrophyllite, Topaz]
  OTHER-MGOH: [Brucite, Talc]
  OXIDE: [Cassiterite, Chromite, Gahnite, Goethite, Hematite, Ilmenite, Magnetite, Psilomelane, Rutile]
  PAL-SEP: [Palygorskite, Sepiolite]
  PHOSPHATE: [Apatite]
  PLAGIOCLASE: [Albite, Andesine, Anorthite, Bytownite, Labradorite, Oligoclase]
  PYROXENE: [Aegirine, Augite, Diopside, Enstatite, Hedenbergite, Jadeite, Kosmochlor, Omphacite, Pigeonite, Rhodonite,
    Spodumene]
  SERPENTINE: [Antigorite, Lizardite, Serpentine, Chrysotile]
  SILICA: [Opal, Quartz]
  SMECTITE: [Montmorillonite, Nontronite, Saponite]
  SULPHATE: [Alunite-K, Alunite-Na, Alunite-NH, Anhydrite, Barite, Gypsum, Jarosite, Retgersite, Alunite]
  TOURMALINE: [Rubellite, Tourmaline, Tourmaline-Fe]
  WHITE-MICA: [Glauconite, Muscovite, MuscoviticIllite, Paragonite, ParagoniticIllite, Phengite, PhengiticIllite, Illite,
    Sericite]
  ZEOLITE: [Analcime, Chabazite, Heulandite, Laumontite, Mesolite, Natrolite, Phillipsite, Thomsonite]

# Rock in which the sensor could name no mineral.
featureless: [Aspectral, Dark, HighError, Invalid, Noisy, NotInLibrary]
# Not rock at all.
foreign: [IsaWhite, IsaYellow, MaskedOff, NotARok, PlasticChipTray, Teflon, Vegetation-Dry, Vegetation-Green,
  WhiteMarker, Wood, YellowMarker]

# A header with one of these words names a mineral, as does one with a name above or a word that ends in "ite".
mineral_words: [10a, 14a, amorphous, beryl, chalcedony, chrysocolla, clay, clinochlore, corundum, feldspar, galena,
  kfs, kspar, mica, mineral, nepheline, orthopyroxene, clinopyroxene, other, plag, qtz, spinel, sulfate, sulfide,
  sulphide]
not_minerals: [composite, site, suite, white]
# A header with one of these words holds no abundance, whatever else it says.
not_abundances: [aspect, asprat, assay, class, code, composition, count, crystallinity, depth, err, error, grade, id,
  index, mask, name, nil, nm, ppb, ppm, gpt, ratio, sd, snr, tnorm, type, water, wavelength, width, wvl]
# "Total" and one of these is the sum of other columns.
families: [carb, carbonate, carbonates, clay, clays, feldspar, feldspars, flds, zeol, zeolite, zeolites]

# Usual headers for each part that a column plays, after those of drillhole tables.
columns:
  hole: [nvcl_hole_name, site_id, site]
  sample: [sample_id, sample, sample_no, sample_name, id]
  depth_from: [depth]
  depth_to: []
  mask: [final_mask]
  mineral: [mineral, mineral_name, phase]
  abundance: [abundance, weight, proportion, fraction, percent, value]
  sensor: [sensor]
  # In a table of aliases:
  scan: [scan, scan_name, scan_id, scan_hole, alias, dataset, data_name, nvcl_id, nvcl_hole_name]
  collar: [collar]
