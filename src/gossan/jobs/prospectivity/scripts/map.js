// The map, and the card of the chosen target.
"use strict";

const TARGET = "#00e5ff";
let [shownPicture, chosenRank] = [0, null];

function outline(targets, width) {
  const along = (key) => targets.flatMap((target) => target.outline[key]);
  const stroke = (colour, wide) => ({ ...line(along("x"), along("y"), "", colour, { width: wide }), hoverinfo: "skip", showlegend: false });
  return [stroke("#00333a", width + 1.2), stroke(TARGET, width)];
}

function sites(size) {
  const styles = {
    deposits: ["Known deposit", { color: "#fff", line: { color: "#000", width: 1 } }],
    barren: ["Barren site", { color: "#9a9a9a", symbol: "x", line: { color: "#000", width: 0.5 } }],
  };
  return Object.entries(styles).map(([kind, [name, marker]]) => {
    const { x, y, names: labels } = DATA.sites[kind];
    const text = labels.map((label) => plain(label || name));
    return { x, y, name, text, mode: "markers", hoverinfo: "text", marker: { ...marker, size: size(x.length) } };
  });
}

// A badge stands beside its target, so that it hides none of it.
function badge(target) {
  const chosen = target.rank === chosenRank;
  return {
    x: target.x, y: target.y, text: `<b>${target.rank}</b>`, name: String(target.rank), captureevents: true,
    ax: 15, ay: -15, arrowhead: 0, arrowwidth: 1, arrowcolor: TARGET, borderpad: 1, bordercolor: "#00333a",
    bgcolor: chosen ? "#00333a" : TARGET, font: { size: chosen ? 14 : 10, color: chosen ? "#fff" : "#00222b" },
  };
}

function badges() {
  const shown = byId("badges").checked ? DATA.targets.slice(0, 20).reverse() : [];
  const chosen = DATA.targets.filter((target) => target.rank === chosenRank);
  return [...shown.filter((target) => target.rank !== chosenRank), ...chosen].map(badge);
}

async function drawMap() {
  const picture = DATA.pictures[shownPicture];
  const heat = await heatmap(picture, { title: { text: short(picture.title, 60), side: "right" }, len: 0.7 });
  const [across, up] = extent(heat);
  const peaks = {
    x: DATA.targets.map((each) => each.x), y: DATA.targets.map((each) => each.y), name: "Target",
    customdata: DATA.targets.map((each) => each.rank), hovertemplate: "Target %{customdata}<extra></extra>",
    mode: "markers", marker: { color: TARGET, size: 5, symbol: "diamond" },
  };
  const frame = { showgrid: false, tickformat: ",~f" };
  const height = Math.min(Math.max((byId("map").clientWidth - 150) * (up[1] - up[0]) / (across[1] - across[0]) + 80, 460), 760);
  await plot(byId("map"), [heat, ...outline(DATA.targets, 1), ...sites((count) => (count > 300 ? 3.5 : 6)), peaks], {
    height, showlegend: true, dragmode: "pan", uirevision: "kept", plot_bgcolor: "#e4e4e4", hovermode: "closest",
    margin: { l: 10, r: 10, t: 30, b: 10 }, annotations: badges(),
    xaxis: axis("Easting (km)", { ...frame, range: across }),
    yaxis: axis("Northing (km)", { ...frame, range: up, scaleanchor: "x" }),
  }, { scrollZoom: true, displayModeBar: true, modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]] });
}

function showPicture(number) {
  shownPicture = number;
  for (const tab of document.querySelectorAll("[data-picture]")) tab.ariaPressed = Number(tab.dataset.picture) === number;
  for (const note of document.querySelectorAll("[data-note]")) note.hidden = Number(note.dataset.note) !== number;
  return drawMap();
}

async function drawCloseUp(element, picture, target, marked) {
  const heat = await heatmap(picture, { thickness: 7, xpad: 2, tickfont: { size: 10 } });
  const [across, up] = extent(heat);
  const hidden = { visible: false, constrain: "domain" };
  await plot(element, [heat, ...outline([target], 1.2), ...(marked ? sites(() => 4) : [])], {
    height: 150, margin: { l: 0, r: 80, t: 2, b: 2 }, plot_bgcolor: "#e4e4e4",
    xaxis: { ...hidden, range: across }, yaxis: { ...hidden, range: up, scaleanchor: "x" },
  });
}

// From the score of typical ground, each piece of evidence in turn moves the line to the target's score.
function drawDecision(element, { steps }) {
  const upward = [...steps].reverse();
  const x = upward.reduce((path, [, part]) => [...path, path.at(-1) + part], [DATA.base]);
  const colours = [GREY, ...upward.map(([, part]) => (part > 0 ? RED : BLUE))];
  const path = { ...line(x, x.map((_, n) => n), "", GREY), mode: "lines+markers", marker: { color: colours, size: 9 } };
  return plot(element, [{ ...path, hovertemplate: "%{x:.2f}<extra></extra>" }], {
    height: 60 + 17 * x.length, xaxis: axis("Score at the peak"),
    yaxis: names(["typical ground", ...upward.map(([name]) => name)], {}, 30),
  });
}

async function choose(rank) {
  chosenRank = rank;
  const target = DATA.targets[rank - 1];
  byId("card").replaceChildren(byId(`card-${rank}`).content.cloneNode(true));
  for (const row of document.querySelectorAll("[data-rank]")) row.classList.toggle("chosen", Number(row.dataset.rank) === rank);
  const closeUps = [...byId("card").querySelectorAll(".close-up")];
  await Promise.all([
    ...closeUps.map((element, n) => drawCloseUp(element, target.pictures[n], target, !n)),
    drawDecision(byId("card").querySelector(".decision"), target),
    Plotly.relayout(byId("map"), { annotations: badges() }),
  ]);
}

async function start() {
  await showPicture(0);
  byId("map").on("plotly_clickannotation", ({ annotation }) => choose(Number(annotation.name)));
  byId("map").on("plotly_click", ({ points }) => points[0].customdata && choose(points[0].customdata));
  byId("badges").onchange = () => Plotly.relayout(byId("map"), { annotations: badges() });
  for (const tab of document.querySelectorAll("[data-picture]")) tab.onclick = () => showPicture(Number(tab.dataset.picture));
  for (const row of document.querySelectorAll("[data-rank]")) {
    row.onclick = () => {
      byId("explorer").scrollIntoView();
      choose(Number(row.dataset.rank));
    };
  }
  byId("only-new")?.addEventListener("change", ({ target }) => byId("targets").classList.toggle("only-new", target.checked));
  if (DATA.targets.length) await choose(1);
}

start();
