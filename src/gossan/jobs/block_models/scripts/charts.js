// A block model's validation, and its assays by rock type.
"use strict";

const column = (rows, key) => rows.map((row) => row[key]);

figure("confusion", () => confusion(DATA.validation.model));

figure("roc", () => {
  const [traces, layout] = roc(DATA.validation.model);
  const rocks = [...DATA.rocks.keys()].filter((rock) => DATA.validation.model.by_class[DATA.rocks[rock]].roc.length);
  rocks.forEach((rock, n) => Object.assign(traces[n].line, { color: ROCK_COLOURS[rock], dash: DATA.order.indexOf(rock) < INKS.length ? "solid" : "dot" }));
  return [traces, { ...layout, height: Math.max(300, 160 + 17 * DATA.rocks.length) }];
});

figure("by-distance", () => {
  const rows = DATA.validation.by_distance;
  const curve = (key, ...look) => marked(column(rows, "mean"), column(rows, key), ...look);
  const xaxis = axis("Distance to the nearest sample that the model saw, m", { rangemode: "tozero" });
  return [[curve("model", "Model", BLUE), curve("nearest", "Nearest sample", GREY)], { xaxis, yaxis: share("Accuracy"), showlegend: true }];
});

figure("by-confidence", () => reliability(DATA.validation.calibration, "Probability of the likeliest rock", "Accuracy"));

figure("poles", () => {
  const { dip, dip_direction: direction } = DATA.learnt.planes;
  const radius = (degrees) => Math.SQRT2 * Math.sin((degrees * Math.PI) / 360);
  const trace = {
    type: "scatterpolar", mode: "markers", r: dip.map(radius), theta: direction.map((degrees) => degrees + 180),
    marker: { color: BLUE, size: 5, opacity: 0.2 }, customdata: dip.map((each, n) => [each, direction[n]]),
    hovertemplate: "dips %{customdata[0]:.0f}° towards %{customdata[1]:03.0f}<extra></extra>",
  };
  const radialaxis = { range: [0, 1], tickvals: [30, 60].map(radius), ticktext: ["30°", "60°"], showline: false, ticks: "" };
  const angularaxis = { direction: "clockwise", tickvals: [0, 90, 180, 270], ticktext: [..."NESW"] };
  return [[trace], { height: 420, margin: { l: 30, r: 30, t: 30, b: 30 }, polar: { radialaxis, angularaxis } }];
});

figure("learning", () => learning(DATA.learnt.curves, "holes"));

const gradeAxis = (element) => axis(`${element}, ppm`, { type: "log", dtick: 1, tickformat: ",~r" });
const keyed = { height: 440, showlegend: true, legend: { x: 1.02, y: 1 } };

function boxes(element, rows) {
  const traces = rows.map(({ rock, quartiles: [least, q1, median, q3, most] }, n) => ({
    type: "box", x: [n], q1: [q1], median: [median], q3: [q3], lowerfence: [least || q1], upperfence: [most],
    marker: { color: ROCK_COLOURS[rock] }, name: plain(DATA.rocks[rock]),
  }));
  return [traces, { height: 420, xaxis: names(rows.map((row) => DATA.rocks[row.rock]), { showgrid: false }, 16), yaxis: gradeAxis(element) }];
}

function probabilityPlot(element, rows) {
  const traces = rows.map((row) => line(row.quantiles, row.deviates, short(DATA.rocks[row.rock], 20), ROCK_COLOURS[row.rock]));
  const ticks = { tickvals: [-2.326, -1.282, 0, 1.282, 2.326], ticktext: ["1%", "10%", "50%", "90%", "99%"] };
  return [traces, { ...keyed, xaxis: gradeAxis(element), yaxis: axis("Cumulative probability", ticks) }];
}

function scatter(element, rows) {
  const [{ scatter: grades, scatter_rocks: rocks }, against] = [DATA.grades, byId("against").value];
  const traces = rows.map(({ rock }) => {
    const own = (name) => grades[name].filter((_, n) => rocks[n] === rock);
    return { x: own(element), y: own(against), mode: "markers", name: short(DATA.rocks[rock], 20), marker: { color: ROCK_COLOURS[rock], size: 4, opacity: 0.7 } };
  });
  return [traces, { ...keyed, xaxis: gradeAxis(element), yaxis: gradeAxis(against) }];
}

function drawGrades() {
  const element = byId("element").value;
  const rows = DATA.grades.statistics[element].toSorted((one, other) => other.count - one.count);
  for (const table of document.querySelectorAll("[data-element]")) table.hidden = table.dataset.element !== element;
  for (const [id, draw] of Object.entries({ boxes, probability: probabilityPlot, scatter })) figure(id, () => draw(element, rows));
}

if (byId("element")) {
  byId("against").selectedIndex = Math.min(1, DATA.grades.elements.length - 1);
  byId("element").onchange = byId("against").onchange = drawGrades;
  drawGrades();
}
