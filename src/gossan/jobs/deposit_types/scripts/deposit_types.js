// A deposit-type job's map, list of sites and held-out figures.
"use strict";

const MOST_LISTED = 200;
const SYMBOLS = ["circle", "square", "diamond", "triangle-up"];
const COLOURS = CLASSES.slice(0, -1); // grey is for doubt
const sites = DATA.sites.id.map((_, n) => Object.fromEntries(Object.entries(DATA.sites).map(([key, all]) => [key, all[n]])));
const groups = Object.keys(DATA.tally.by_group);
const percent = (share) => `${Math.round(100 * share)}%`;
const titleOf = (site) => site.name ?? site.id;
const colourOf = (group) => COLOURS[groups.indexOf(group) % COLOURS.length] ?? GREY;
let chosen = sites[0];

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function tableRow(...cells) {
  const row = document.createElement("tr");
  row.append(...cells.map((cell) => (cell instanceof Node ? cell : element("td", cell))));
  return row;
}

function showCard(site) {
  const chance = (name, share) => name && `${name}, ${percent(share)}`;
  const facts = {
    "Best type": chance(site.best_type, site.probability),
    Group: chance(site.group, site.group_probability),
    "Sure of": site.group_confident && !site.confident ? "the group, but not the type" : "",
    "Runners-up": [chance(site.second_type, site.second_probability), chance(site.third_type, site.third_probability)],
    "Spoke for": site.spoke_for.split("; "),
    "Spoke against": site.spoke_against.split("; "),
    Minerals: site.minerals || "none listed",
    Rocks: site.rocks || "none listed",
    Fit: site.doubt === "too little evidence" ? "" : `more typical than ${percent(site.fit)} of known deposits`,
    Tract: site.km_to_tract == null ? "" : site.km_to_tract ? `${site.km_to_tract.toFixed(1)} km outside` : "inside",
    Terrane: site.terrane,
    Id: site.id,
  };
  const table = document.createElement("table");
  table.style.whiteSpace = "pre-line";
  for (const [name, value] of Object.entries(facts)) {
    const text = [value].flat().filter(Boolean).join("\n");
    if (text) table.append(tableRow(element("th", name), text));
  }
  const verdict = site.confident ? element("p", "Confident.") : element("p", `Not confident: ${site.doubt}.`, "warning");
  const note = element("p", "In brackets is how much each term moves the log-odds of the best type.", "aside");
  byId("card").replaceChildren(element("h3", titleOf(site)), verdict, table, note);
}

function listSites() {
  const wanted = byId("search").value.toLowerCase().split(/\s+/);
  const found = sites.filter((site) => {
    const text = [site.id, site.name, site.best_type, site.group, site.doubt, site.minerals, site.rocks].join(" ");
    return wanted.every((word) => text.toLowerCase().includes(word));
  });
  const rows = found.slice(0, MOST_LISTED).map((site) => {
    const spoke = site.spoke_for.replace(/ \([+.\d]+\)/g, "");
    const row = tableRow(titleOf(site), site.best_type ?? "No type", element("td", site.best_type ? percent(site.probability) : "", "number"), site.doubt, spoke);
    return Object.assign(row, { className: site === chosen ? "chosen" : "", onclick: () => choose(site) });
  });
  byId("sites").replaceChildren(...rows);
  byId("found").textContent = found.length > MOST_LISTED ? `The first ${MOST_LISTED} of ${found.length}` : `${found.length} found`;
}

function choose(site) {
  chosen = site;
  showCard(site);
  listSites();
  if (byId("map")) Plotly.restyle("map", { x: [[east(site.longitude)]], y: [[site.latitude]] }, byId("map").data.length - 1);
}

// Sites on both sides of the antimeridian are drawn side by side, where that makes a narrower map.
const placed = sites.filter((site) => site.longitude !== null);
const width = (values) => Math.max(...values) - Math.min(...values);
const wraps = width(placed.map((site) => (site.longitude + 360) % 360)) < width(placed.map((site) => site.longitude)) - 90;
const east = (longitude) => (wraps && longitude < 0 ? longitude + 360 : longitude);

function points(name, own, marker) {
  const verdict = (site) => (site.confident ? `${site.best_type}, ${percent(site.probability)}` : site.doubt);
  return {
    name: short(name, 40), mode: "markers", marker, customdata: own.map((site) => site.number), hoverinfo: "text",
    x: own.map((site) => east(site.longitude)), y: own.map((site) => site.latitude),
    text: own.map((site) => `${short(titleOf(site), 60)}<br>${plain(verdict(site))}`),
  };
}

function outlines() {
  const byLabel = Map.groupBy(DATA.outlines, ({ label }) => (groups.includes(label) ? label : ""));
  return [...byLabel].map(([label, shapes]) => ({
    ...line(shapes.flatMap(({ x }) => x.map(east)), shapes.flatMap(({ y }) => y), "", colourOf(label), { width: 1 }),
    fill: "toself", fillcolor: `${colourOf(label)}1a`, hoverinfo: "skip", showlegend: false, legendgroup: plain(label),
  }));
}

function drawMap() {
  sites.forEach((site, number) => (site.number = number));
  const size = placed.length > 2000 ? 5 : 9;
  const doubtful = Object.entries(DATA.tally.doubts).map(([doubt, count], n) => {
    const marker = [{ size: 3, color: "#c4c4c4" }, { symbol: "x-thin-open" }, { symbol: "circle-open" }][n];
    const own = placed.filter((site) => site.doubt === doubt);
    return { ...points(`${doubt} (${count})`, own, { size: size - 3, color: "#666", ...marker }), legendrank: 2000 };
  });
  const confident = groups.map((group, n) => {
    const marker = { size, color: colourOf(group), symbol: SYMBOLS[(n + (n >> 3)) % 4], line: { width: 0.5, color: "#fff" } };
    const own = placed.filter((site) => site.confident && site.group === group);
    return { ...points(`${group} (${DATA.tally.by_group[group]})`, own, marker), legendgroup: plain(group) };
  });
  const ring = { ...points("", [chosen], { size: 18, symbol: "circle-open", color: "#000" }), showlegend: false, hoverinfo: "skip" };
  const latitude = placed.reduce((sum, site) => sum + site.latitude, 0) / placed.length;
  const scaleratio = 1 / Math.max(Math.cos((latitude * Math.PI) / 180), 0.1);
  const layout = {
    height: 600, showlegend: true, legend: { x: 1.01, y: 1, tracegroupgap: 0 }, dragmode: "zoom", hovermode: "closest",
    xaxis: axis("Longitude"), yaxis: axis("Latitude", { scaleanchor: "x", scaleratio }),
  };
  plot(byId("map"), [...outlines(), ...doubtful, ...confident, ring], layout).then((map) =>
    map.on("plotly_click", ({ points: [point] }) => choose(sites[point.customdata])),
  );
}

function showWay(number) {
  [...byId("ways").children].forEach((button, n) => button.setAttribute("aria-pressed", n === number));
  document.querySelectorAll("[data-way]").forEach((table, n) => (table.hidden = n !== number));
  const metrics = DATA.validation[byId("ways").children[number].value];
  figure("confusion", () => confusion(metrics));
  figure("reliability", () => reliability(metrics.calibration, "Probability given", "Right"));
}

showCard(chosen);
listSites();
byId("search").oninput = listSites;
[...byId("ways").children].forEach((button, n) => (button.onclick = () => showWay(n)));
if (byId("map")) drawMap();
showWay(0);
