// The figures of the chosen medium and element.
"use strict";

const DEPARTURE = "Departure from background";
let view = "Gridded";
const medium = () => DATA.media[byId("medium").selectedIndex];
const symbol = () => byId("element").value;
const element = () => medium().elements[symbol()];
const made = (tag, text, more = {}) => Object.assign(document.createElement(tag), { textContent: text }, more);
const logarithmic = (title) => axis(title, { type: "log", exponentformat: "none", minorloglabels: "complete", nticks: 8 });

async function samples(packed, legend, size, outline) {
  const shades = await inflate(packed);
  const rows = [...shades.keys()].filter((n) => shades[n] !== GAP).sort((a, b) => shades[a] - shades[b]);
  const colorbar = {
    tickvals: legend.ticks.map(([at]) => at), ticktext: legend.ticks.map(([, label]) => label),
    title: { text: plain(legend.title), side: "right" }, thickness: 12, outlinewidth: 0, len: 0.7,
  };
  const marker = {
    color: rows.map((n) => shades[n]), colorscale: PALETTES[legend.palette], cmin: 0, cmax: SHADES - 1, colorbar,
    size: size * Math.min(Math.max(150 / Math.sqrt(rows.length), 2.5), 7), line: { color: "#fff", width: outline },
  };
  return { x: rows.map((n) => medium().x[n]), y: rows.map((n) => medium().y[n]), mode: "markers", marker, hoverinfo: "x+y" };
}

function drawOnGround(id, traces, ground, more = {}) {
  const [across, up] = extent(ground);
  const frame = { showgrid: false, tickformat: ",~f", constrain: "domain" };
  const height = Math.min(Math.max((byId(id).clientWidth - 150) * (up[1] - up[0]) / (across[1] - across[0]) + 70, 320), 820);
  return plot(byId(id), traces, {
    height, dragmode: "pan", uirevision: "kept", plot_bgcolor: "#dcdcdc", hovermode: "closest", ...more,
    xaxis: axis("Easting (km)", { ...frame, range: across }),
    yaxis: axis("Northing (km)", { ...frame, range: up, scaleanchor: "x" }),
  }, { displayModeBar: true, modeBarButtons: [["zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]] });
}

function badges(concerns) {
  return DATA.anomalies.filter((each) => each.medium === medium().name && concerns(each)).slice(0, 12).reverse().map((each) => ({
    x: each.x / 1000, y: each.y / 1000, text: `<b>${each.rank}</b>`, ax: 16, ay: -16, arrowhead: 0, arrowwidth: 1,
    bgcolor: "#fff", bordercolor: "#222", borderpad: 1, font: { size: 10 },
  }));
}

async function drawMap() {
  const own = element();
  const groups = Object.keys(medium().groups).map((name) => [`${name.replaceAll("_", " ")} score`, name]);
  const views = [...Object.keys(own.maps), ...(own.departure ? [DEPARTURE] : []), ...groups.map(([title]) => title)];
  if (!views.includes(view)) view = views[0];
  byId("views").replaceChildren(...views.map((name) => made("button", name, {
    ariaPressed: String(name === view), onclick: () => { view = name; drawMap(); },
  })));
  const picture = own.maps[view];
  const group = Object.fromEntries(groups)[view];
  const heat = await heatmap(picture ?? own.maps.Gridded, { title: { text: `${symbol()} (ppm)`, side: "right" }, len: 0.7 });
  const dots = picture
    ? await samples(own.levelled, picture, 0.8, medium().x.length > 3000 ? 0.25 : 0.8)
    : await samples(group ? medium().groups[group] : own.departure, DATA.departure, 1.3, 0);
  dots.marker.showscale = !picture;
  const named = (each) => (group ? each.pathfinders : each.elements).split(", ").includes(group ?? symbol());
  const count = medium().x.length;
  byId("map-note").textContent = [
    picture ? "Colours follow the samples' percentiles: the scale is marked at 0, 44, 75, 94 and 100%." : "Over 3 is anomalous.",
    count < medium().samples ? `${count.toLocaleString()} of ${medium().samples.toLocaleString()} samples are drawn.` : "",
    "Numbers are the ranks of anomalies.",
  ].join(" ");
  const traces = picture ? [heat, ...(byId("points").checked ? [dots] : [])] : [dots];
  await drawOnGround("map", traces, heat, { annotations: badges(named) });
}

function drawProbability() {
  const curves = Object.entries(element().probability).filter(([, ppm]) => ppm.length);
  const traces = curves.map(([name, ppm], n) => line(DATA.scores, ppm, short(name, 22), CLASSES[n]));
  const ticks = { tickvals: [-3.09, -2.326, -1.282, 0, 1.282, 2.326, 3.09], ticktext: ["0.1", "1", "10", "50", "90", "99", "99.9"] };
  const layout = { xaxis: axis("Cumulative share (%)", ticks), yaxis: logarithmic(`${symbol()} (ppm)`) };
  plot(byId("probability"), traces, { ...layout, height: 460, showlegend: curves.length > 1 });
}

function controlChart(chart) {
  const ends = [chart.position[0], chart.position.at(-1)];
  const level = (ppm, colour, dash) => (ppm ? [{ ...line(ends, [ppm, ppm], "", colour, { dash, width: 1 }), hoverinfo: "y" }] : []);
  const marker = { color: chart.failed.map((bad) => (bad ? RED : BLUE)), symbol: chart.below.map((low) => (low ? "triangle-down-open" : "circle")) };
  const results = { x: chart.position, y: chart.ppm, text: chart.batch.map(plain), mode: "markers", marker, hoverinfo: "y+text" };
  const traces = [...level(chart.expected, GREY, "solid"), ...level(chart.low, RED, "dash"), ...level(chart.high, RED, "dash"), results];
  const caption = !chart.high ? "Not judged: it has too few results, or is several materials with no names."
    : !chart.expected ? "Results over the dashed line are contaminated. Triangles are below detection."
    : `The grey line is its ${chart.certified ? "certified value" : "median, since it has no certificate"}.`;
  return [chart.name, caption, traces, { xaxis: axis("Order of analysis"), yaxis: (chart.expected ? axis : logarithmic)("ppm") }];
}

function duplicatesChart({ original, duplicate, failed, batch, precision }) {
  const ends = [Math.min, Math.max].map((end) => [...original, ...duplicate].reduce((a, b) => end(a, b)));
  const guide = (ratio) => line(ends, ends.map((ppm) => ppm * ratio), "", ratio === 1 ? GREY : RED, { width: 1, dash: ratio === 1 ? "solid" : "dash" });
  const pairs = { x: original, y: duplicate, text: batch.map(plain), mode: "markers", marker: { color: failed.map((bad) => (bad ? RED : BLUE)) } };
  const caption = `Dashed lines are three times apart.${precision === null ? "" : ` Precision is ${(100 * precision).toFixed(0)}%.`}`;
  return ["Duplicates", caption, [guide(1), guide(3), guide(1 / 3), pairs], { xaxis: logarithmic("Original (ppm)"), yaxis: logarithmic("Duplicate (ppm)") }];
}

function drawQuality() {
  const place = byId("charts");
  if (!place) return;
  const charts = DATA.quality.filter((each) => each.element === symbol()).flatMap((each) => [
    ...[...each.standards.slice(0, 12), each.blanks].filter(Boolean).map(controlChart),
    ...[each.duplicates].filter(Boolean).map(duplicatesChart),
  ].map(([title, ...rest]) => [`${symbol()} ${each.method}`.trim() + `: ${title}`, ...rest]));
  place.querySelectorAll(".js-plotly-plot").forEach((each) => Plotly.purge(each));
  place.replaceChildren(...(charts.length ? [] : [made("p", `${symbol()} has no standards, blanks or duplicates.`)]));
  for (const [title, caption, traces, layout] of charts) {
    const frame = place.appendChild(made("figure", ""));
    frame.append(made("h3", title), made("div", ""), made("figcaption", caption));
    plot(frame.children[1], traces, layout);
  }
}

function fill(id, headers, rows) {
  const row = (tag, cells) => {
    const each = made("tr", "");
    each.append(...cells.map((cell) => made(tag, cell)));
    return each;
  };
  byId(id).replaceChildren(...(rows.length ? [row("th", headers)] : []), ...rows.map((cells) => row("td", cells)));
}

async function drawLevelling() {
  if (!byId("both")) return;
  const own = element();
  const times = (logarithm) => Math.exp(logarithm).toFixed(2);
  byId("unlevelled").textContent = own.raw ? "" : `${symbol()} is as it was reported.`;
  byId("both").style.display = own.raw ? "" : "none";
  fill("factors", ["Series", "Factor", "Relative to"], own.factors.map(([series, factor, base]) => [series, factor.toFixed(2), series === base ? "itself" : base]));
  fill("steps", ["First", "Second", "Evidence", "Pairs", "Step before", "Standard error", "Step after", "Held out"], own.steps.map((each) => [
    each.first, each.second, each.evidence, each.pairs, times(each.before), `${(100 * each.error).toFixed(0)}%`, times(each.after),
    each.held_out?.map(times).join(" to ") ?? "",
  ]));
  if (!own.raw) return;
  const ground = await heatmap(own.maps.Gridded);
  await drawOnGround("before", [await samples(own.raw, own.maps.Gridded, 1.3, 0)], ground);
  await drawOnGround("after", [await samples(own.levelled, own.maps.Gridded, 1.3, 0)], ground);
}

function drawLoadings() {
  const { elements, loadings, explained } = medium().components;
  byId("components-note").textContent = loadings
    ? "Loadings of the robust principal components of the centred log-ratios, in the order of the first. Red elements rise with a component, and blue ones fall."
    : "There are no components. They need 50 samples, three elements that vary, and 'components' under 'derive'.";
  byId("loadings").hidden = !loadings;
  if (!loadings) return;
  const order = [...elements.keys()].sort((a, b) => loadings[0][b] - loadings[0][a]);
  const trace = {
    type: "heatmap", x: order.map((n) => elements[n]), y: explained.map((part, n) => `PC${n + 1} (${(100 * part).toFixed(0)}%)`),
    z: loadings.map((row) => order.map((n) => row[n])), zmid: 0, colorscale: PALETTES.diverging, xgap: 1, ygap: 1,
    texttemplate: elements.length <= 24 ? "%{z:.2f}" : "", hovertemplate: "%{x} in %{y}: %{z:.2f}<extra></extra>",
    colorbar: { thickness: 12, outlinewidth: 0 },
  };
  plot(byId("loadings"), [trace], { height: 260, xaxis: axis("", { dtick: 1 }), yaxis: axis("", { autorange: "reversed" }) });
}

async function showElement() {
  await drawMap();
  drawProbability();
  drawQuality();
  await drawLevelling();
}

function choose(name, wanted) {
  byId("medium").selectedIndex = DATA.media.findIndex((each) => each.name === name);
  const symbols = Object.keys(medium().elements);
  byId("element").replaceChildren(...symbols.map((each) => new Option(each, each, false, each === wanted)));
  drawLoadings();
  return showElement();
}

byId("medium").append(...DATA.media.map((each) => new Option(each.name)));
byId("medium").onchange = () => choose(medium().name, symbol());
byId("element").onchange = showElement;
byId("points").onchange = drawMap;
for (const row of document.querySelectorAll("tr[data-element]")) {
  row.onclick = () => choose(row.dataset.medium ?? medium().name, row.dataset.element);
}
choose(DATA.anomalies[0]?.medium ?? DATA.media[0].name, DATA.anomalies[0]?.element);
