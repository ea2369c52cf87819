// The blocks and holes that volumes.py packs, and each rock type's colour. Blocks run by z, then y (southwards), then x.
"use strict";

const { centres: CENTRES, steps: STEPS, layers: LAYERS } = DATA.volume;
const AXES = { x: "Easting", y: "Northing", z: "Elevation" };
const STRIDES = { x: 1, y: CENTRES.x.length, z: CENTRES.x.length * CENTRES.y.length };

// The commonest rocks get the colours that survive colour blindness.
const INKS = [...CLASSES, "#882255", "#999933", "#44aa99", "#8c510a", "#aa4499", "#117733", "#ffaabb", "#99ddff", "#444444"];
const ROCK_COLOURS = DATA.rocks.map((_, rock) => INKS[DATA.order.indexOf(rock) % INKS.length]);
const BAND_COLOURS = DATA.bands.map((_, n) => `hsl(205, 60%, ${25 + (68 * n) / (DATA.bands.length - 1)}%)`);

const RUNS = DATA.runs.map(([hole, rock, ...at]) => ({ hole, rock, x: [at[0], at[3]], y: [at[1], at[4]], z: [at[2], at[5]] }));
const unpacked = Promise.all(LAYERS.map(async (layer) => (layer.values = await inflate(layer.packed))));

function bounds(name) {
  const ends = [CENTRES[name][0], CENTRES[name].at(-1)];
  return [Math.min(...ends) - STEPS[name] / 2, Math.max(...ends) + STEPS[name] / 2];
}

// Runs as one broken line.
const strung = (runs, name) => runs.flatMap((run) => [...run[name], null]);

function swatch(colour) {
  const element = Object.assign(document.createElement("span"), { className: "swatch" });
  element.style.background = colour;
  return element;
}

for (const each of document.querySelectorAll(".swatch[data-rock]")) each.style.background = ROCK_COLOURS[each.dataset.rock];
