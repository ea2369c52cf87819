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

function partsTable({ base, parts, note }, heading) {
  if (!parts.length) return tag("p", { className: "aside" }, note);
  const rest = parts.slice(PARTS_LISTED).reduce((sum, { part }) => sum + part, 0);
  const lines = [...parts.slice(0, PARTS_LISTED), ...(parts.length > PARTS_LISTED ? [{ name: `${parts.length - PARTS_LISTED} others`, part: rest }] : [])];
  const most = Math.max(...lines.map(({ part }) => Math.abs(part))) || 1;
  const row = (name, here, part, bar) => tag("tr", {}, tag("td", {}, name, here && tag("span", { className: "aside" }, `: ${here}`), bar), tag("td", { className: "number", style: "white-space: nowrap" }, part.toFixed(2)));
  const bar = (part) => tag("span", { className: "part", style: `width: ${(100 * Math.abs(part)) / most}%; background: ${part > 0 ? RED : BLUE}` });
  return tag(
    "table", { className: "parts" }, tag("tr", {}, tag("th", {}, heading), tag("th", { className: "number" }, "Adds")), row("Typical ground", "", base),
    ...lines.map(({ name, here, units, part }) => row(name, heading === "Layer" && here !== undefined && reading(here, units), part, bar(part))),
  );
}

async function explainOn(side, at, section) {
  const [row, column] = [at.lat, at.lng].map(Math.floor);
  side.square?.remove();
  if (row < 0 || column < 0 || row >= side.frame.height || column >= side.frame.width) return section.append(tag("p", {}, "It lies outside the grid."));
  side.square = L.featureGroup([["#fff", 5], ["#000", 2]].map(([color, weight]) =>
    L.rectangle([[row, column], [row + 1, column + 1]], { color, weight, fill: false, interactive: false }))).addTo(side.map.view);
  const job = side.jobs.includes(byId("job").value) ? byId("job").value : "";
  const layer = layerOf(side);
  const { maps, shown, by_source: bySource } = await ask(side, "values", { job, layer: layer?.array ?? "", row, column });
  const values = Object.entries({ score: null, ...maps }).filter(() => job).map(([name, value]) => [name, reading(value)]);
  section.append(facts(Object.fromEntries([...values, ...(layer && !(layer.group === job && layer.name in maps) ? [[layer.name, reading(shown, layer.units)]] : [])])));
  if (!job) return;
  const layers = section.appendChild(tag("p", { className: "aside" }, "Asking the model…"));
  const byLayer = ask(side, "reasons", { job, row, column });
  section.append(partsTable(bySource, "Source"));
  layers.replaceWith(partsTable(await byLayer, "Layer"));
}

// `at` is in the first release's cells.
function explain(at) {
  const [x, y] = [at.lng, at.lat].map(Math.floor);
  address.set({ cell: `${y},${x}` });
  byId("cell")?.remove();
  const card = byId("card").appendChild(tag("div", { id: "cell" }, tag("h2", {}, "This cell"), tag("p", { className: "aside" }, first.map.describe(x + 0.5, y + 0.5))));
  for (const side of sides) {
    const section = card.appendChild(tag("section", {}, sides.length > 1 && tag("h3", {}, `Release ${side.id}`)));
    explainOn(side, onSide(side, first, L.latLng(y + 0.5, x + 0.5)), section);
  }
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
    if (!found[n]) return;
    const { outlines, sites, targets } = found[n];
    const others = n ? targets.map(({ row, outline }) => ({ kind: "Targets", name: `Target ${row.rank}`, rings: outline, style: { color: MARKED, weight: 2 } })) : [];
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
