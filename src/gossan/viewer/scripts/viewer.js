// One release, or two side by side, read from server.py a patch at a time.
"use strict";

const PATCHES_KEPT = 200; // of the layer that is shown
const PARTS_LISTED = 12;

const sides = DATA.releases.map((release, n) => ({ ...release, map: new GroundMap(byId(`map-${n}`), release.frame) }));
const [first] = sides;
addEventListener("unhandledrejection", ({ reason }) => reason.name === "AbortError" || (byId("fault").textContent = reason.message));

async function ask(side, query, parameters, signal) {
  const answer = await fetch(`${side.id}/${query}?${new URLSearchParams(parameters)}`, { signal });
  if (!answer.ok) throw new Error(await answer.text());
  return query === "patch" ? new Float32Array(await answer.arrayBuffer()) : answer.json();
}

const reading = (value, units = "") => (value === null ? "no value" : typeof value === "string" ? value : `${rounded(value, 5)} ${units}`.trim());

// Coarser patches stand in until those that suit the zoom have come.
class ServedLayer {
  constructor(side, about, legend) {
    Object.assign(this, { side, about, legend, kept: new Map(), asked: new Map(), shown: [] });
    this.names = new Map(Object.entries(about.classes ?? {}).map(([code, name]) => [Math.fround(code), name]));
  }

  patches({ left, top, right, bottom, scale }) {
    const { coarsest, frame } = this.side;
    const finest = Math.min(2 ** Math.max(Math.round(-Math.log2(scale)), 0), coarsest);
    const wanted = new Set();
    this.shown = [];
    for (let stride = coarsest; stride >= finest; stride /= 2) {
      const span = DATA.patch * stride;
      for (let row = Math.max(Math.floor(top / span), 0); row * span < Math.min(bottom, frame.height); row++) {
        for (let column = Math.max(Math.floor(left / span), 0); column * span < Math.min(right, frame.width); column++) {
          const key = [stride, row, column].join();
          if (this.kept.has(key)) this.shown.push(this.kept.get(key));
          else if (stride === finest && wanted.add(key) && !this.asked.has(key)) this.load(key, stride, row, column);
        }
      }
    }
    for (const [key, request] of this.asked) if (!wanted.has(key) && this.asked.delete(key)) request.abort();
    this.side.map.figure.ariaBusy = wanted.size > 0;
    return this.shown;
  }

  async load(key, stride, row, column) {
    const request = new AbortController();
    this.asked.set(key, request);
    const values = await ask(this.side, "patch", { layer: this.about.array, stride, row, column }, request.signal);
    const [left, top] = [column, row].map((n) => n * DATA.patch * stride + (1 - stride) / 2);
    this.kept.set(key, { left, top, stride, values, canvas: this.legend.paint(this.legend.shades(values), DATA.patch) });
    this.asked.delete(key);
    for (const [old, patch] of this.kept) if (this.kept.size > PATCHES_KEPT && !this.shown.includes(patch)) this.kept.delete(old);
    const { map } = this.side;
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      map.draw();
      if (map.pointer) map.point(map.pointer);
    });
  }

  read(x, y) {
    const patch = this.shown.findLast((each) => indexIn(each, x, y) >= 0);
    const value = patch?.values[indexIn(patch, x, y)] ?? NaN;
    if (Number.isNaN(value)) return "no value";
    return reading(this.names.get(value) ?? (this.about.classes ? String(value) : value), this.about.units) + (patch.stride > 1 ? ` (one cell in ${patch.stride} each way)` : "");
  }
}

// A contribution's plane may differ between releases, so layers are matched by name.
const keyOf = ({ array, group, name }) => (array.startsWith("cube.zarr/") ? name : `${group}/${name}`);
const layerOf = (side) => side.layers.find((each) => keyOf(each) === byId("layer").value);

async function showLayer() {
  const key = byId("layer").value;
  let shared;
  for (const side of sides) {
    const about = layerOf(side);
    side.map.figure.ariaBusy = Boolean(about);
    // Numbers share one scale, so that a colour means the same on both sides.
    const legend = about && ((!about.classes && shared) || new Legend(await ask(side, "legend", { layer: about.array })));
    if (key !== byId("layer").value) return;
    shared = legend;
    side.map.show(about ? new ServedLayer(side, about, legend) : null);
    if (!about) side.map.figure.querySelector(".map-legend").append("This release has no such layer.");
  }
}

// The same ground, in another release's cells.
function onSide(side, from, { lng, lat }) {
  const [east, north] = from.map.ground(lng, lat);
  return L.latLng((side.frame.north - north) / side.frame.cell, (east - side.frame.west) / side.frame.cell);
}

// A column for each release. `lines` gives each row's name, and then its cells.
function table(className, heading, measure, lines) {
  const headings = sides.length > 1 ? ["Left", "Right"] : [measure];
  const row = (kind, [name, ...cells]) => tag("tr", {}, tag(kind, {}, ...[name].flat()), ...cells.map((cell) => tag(kind, { className: "number" }, ...[cell].flat())));
  return tag("table", { className }, row("th", [heading, ...headings]), ...lines.map((line) => row("td", line)));
}

function partsTable(heading, explanations) {
  const notes = [...new Set(explanations.map((each) => each?.note))].filter(Boolean).map((note) => tag("p", { className: "aside" }, note));
  const own = explanations.map((each) => new Map(each?.parts.map((part) => [part.name, part])));
  const size = (name) => Math.max(...own.map((parts) => Math.abs(parts.get(name)?.part ?? 0)));
  const names = [...new Set(own.flatMap((parts) => [...parts.keys()]))].sort((a, b) => size(b) - size(a));
  if (!names.length) return tag("div", {}, ...notes);
  const bar = (part) => tag("span", { className: "part", style: `width: ${(4 * Math.abs(part)) / (size(names[0]) || 1)}rem; background: ${part > 0 ? RED : BLUE}` });
  const lines = names.slice(0, PARTS_LISTED).map((name) => {
    const found = own.map((parts) => parts.get(name));
    const here = new Set(found.filter(Boolean).map((each) => reading(each.here, each.units)));
    const label = [name, heading === "Layer" && tag("span", { className: "aside" }, `: ${[...here].join(" | ")}`)];
    return [label, ...found.map((each) => each && [each.part.toFixed(2), bar(each.part)])];
  });
  const rest = names.slice(PARTS_LISTED);
  const sum = (parts) => parts.size > 0 && rest.reduce((total, name) => total + (parts.get(name)?.part ?? 0), 0).toFixed(2);
  const typical = ["Typical ground", ...explanations.map((each) => each?.base?.toFixed(2))];
  return tag("div", {}, table("parts", heading, "Adds", [typical, ...lines, ...(rest.length ? [[`${rest.length} others`, ...own.map(sum)]] : [])]), ...notes);
}

// Mark the cell that holds a place, and give what is asked about it. A place beyond the grid has none.
function markCell(side, at) {
  const [row, column] = [at.lat, at.lng].map(Math.floor);
  side.square?.remove();
  if (row < 0 || column < 0 || row >= side.frame.height || column >= side.frame.width) return null;
  side.square = L.featureGroup([["#fff", 4], ["#000", 2]].flatMap(([color, weight]) => {
    const style = { color, weight, radius: 9, fill: false, interactive: false };
    return [L.rectangle([[row, column], [row + 1, column + 1]], style), L.circleMarker([row + 0.5, column + 0.5], style)];
  })).addTo(side.map.view);
  return { job: side.jobs.includes(byId("job").value) ? byId("job").value : "", layer: layerOf(side)?.array ?? "", row, column };
}

// `at` is in the first release's cells.
async function explain(at) {
  const [x, y] = [at.lng, at.lat].map(Math.floor);
  address.set({ cell: `${y},${x}` });
  byId("cell")?.remove();
  const card = byId("card").appendChild(tag("div", { id: "cell" }, tag("h2", {}, "This cell"), tag("p", { className: "aside" }, first.map.describe(x + 0.5, y + 0.5))));
  const cells = sides.map((side) => markCell(side, onSide(side, first, L.latLng(y + 0.5, x + 0.5))));
  if (!cells.some(Boolean)) return card.append(tag("p", {}, "It lies outside the grid."));
  const layer = sides.map(layerOf).find(Boolean);
  const found = await Promise.all(sides.map((side, n) => cells[n] && ask(side, "values", cells[n])));
  const names = [...new Set(found.flatMap((each) => Object.keys(each?.maps ?? {})))].sort((a, b) => (b === "score") - (a === "score"));
  const lines = names.map((name) => [name, ...found.map((each) => reading(each?.maps[name] ?? null))]);
  if (layer && !names.includes(layer.name)) lines.push([layer.name, ...found.map((each) => reading(each?.shown ?? null, layer.units))]);
  const waiting = tag("p", { className: "aside" }, "Asking the model…");
  card.append(table("values", "Map", "Value", lines), waiting, partsTable("Source", found.map((each) => each?.by_source)));
  waiting.replaceWith(partsTable("Layer", await Promise.all(sides.map((side, n) => (cells[n]?.job ? ask(side, "reasons", cells[n]) : null)))));
}

function fillCard({ name, summary, row }, card) {
  address.set({ cell: null });
  for (const side of sides) side.square?.remove();
  const stated = { "Peak score": row.peak_score.toFixed(2), For: row.evidence?.split("; "), Against: row.against?.split("; "), "Most like": row.similar_deposits };
  card.append(tag("h2", {}, name), tag("p", { className: "aside" }, summary), facts(stated));
}

const explorer = new Explorer({ ...TARGET_LIST, map: first.map, card: fillCard });

async function showJob() {
  const job = byId("job").value;
  const cell = address.get("cell")?.match(/^(\d+),(\d+)$/);
  const named = address.get("target");
  const found = await Promise.all(sides.map((side) => side.jobs.includes(job) && ask(side, "shapes", { job })));
  if (job !== byId("job").value) return;
  sides.forEach(({ map }, n) => {
    map.clearOverlays();
    byId(`caution-${n}`).textContent = found[n].caution ?? "";
    if (!found[n]) return;
    const { outlines, sites, targets } = found[n];
    const others = n ? targets.map(({ row, outline }) => ({ kind: "Targets", name: `Target ${row.rank}`, rings: outline })) : [];
    map.outlines([...outlines, ...others]);
    map.sites("Barren site", GREY, sites.barren);
    map.sites("Known deposit", "#fff", sites.deposits);
  });
  explorer.load(found[0] ? found[0].targets.map(targetItem) : []);
  if (!cell) return;
  const at = L.latLng(Number(cell[1]) + 0.5, Number(cell[2]) + 0.5);
  if (!named) explorer.chooseNone();
  if (!first.map.view.getBounds().contains(at) || !first.map.layer) first.map.view.setView(at, 3, { animate: false });
  explain(at);
}

function restore() {
  const ofJob = (job) => first.layers.find(({ group, name }) => group === job && ["percentile", "score"].includes(name));
  byId("job").value = first.jobs.includes(address.get("job")) ? address.get("job") : (first.jobs[0] ?? "");
  byId("layer").value = address.get("layer");
  if (!byId("layer").value && first.layers.length) byId("layer").value = keyOf(ofJob(byId("job").value) ?? first.layers[0]);
  showLayer();
  showJob();
}

const everyLayer = new Map(sides.flatMap(({ layers }) => layers).map((layer) => [keyOf(layer), layer]));
for (const [label, own] of Map.groupBy(everyLayer, ([, { group }]) => group)) {
  byId("layer").append(tag("optgroup", { label }, ...own.map(([key]) => new Option(key, key))));
}
byId("job").append(...first.jobs.map((job) => new Option(job, job)));
byId("layer").onchange = () => {
  address.set({ layer: byId("layer").value });
  showLayer();
};
byId("job").onchange = () => {
  address.set({ job: byId("job").value, target: null, layer: layerOf(first)?.array.startsWith("cube.zarr/") ? byId("layer").value : null });
  restore();
};

let leading = null; // the side whose movement the other is following
for (const side of sides) {
  const { view } = side.map;
  const pick = (at, onTarget) => {
    if (!onTarget) explorer.chooseNone();
    explain(onSide(first, side, at));
  };
  view.on("click", ({ latlng, originalEvent }) => pick(latlng, explorer.clicked === originalEvent));
  view.on("keypress", ({ originalEvent }) => originalEvent.key === "Enter" && pick(view.getCenter(), false));
  for (const other of sides.filter((each) => each !== side)) {
    view.on("mousemove", ({ latlng }) => other.map.point(onSide(other, side, latlng)));
    view.on("move", () => {
      if (leading) return;
      leading = side;
      other.map.view.setView(onSide(other, side, view.getCenter()), view.getZoom() + Math.log2(other.frame.cell / side.frame.cell), { animate: false });
      leading = null;
    });
  }
}
first.map.view.fire("move");
address.follow(restore);
