// The held-out result, and what the model has learnt.
"use strict";

const { validation, understanding } = DATA;
const unit = (traces, across, up, legend) => [traces, { xaxis: share(across), yaxis: share(up), showlegend: !!legend, legend }];
const rowsHigh = (count) => 70 + 24 * count;

figure("success", () => {
  const curve = (key, ...style) => line(validation[key].success_rate.area, validation[key].success_rate.deposits, ...style);
  const random = validation.random_split ? [curve("random_split", "Random split (optimistic)", GREEN, { dash: "dash", width: 1 })] : [];
  const traces = [curve("model", "Model", BLUE, { width: 3 }), curve("control", "Nearness", RED), ...random, chance()];
  return unit(traces, "Area searched, best first", "Deposits found", { x: 1, y: 0, xanchor: "right", bgcolor: "#fffc" });
});

figure("prediction-area", () => {
  const { success_rate: { area, deposits }, prediction_area: crossing } = validation.model;
  const cut = area.map((each) => 1 - each);
  const point = { x: [1 - crossing.area], y: [crossing.deposits], marker: { color: "#000", size: 8 }, mode: "markers", showlegend: false };
  const traces = [line(cut, deposits, "Deposits above the cut-off", BLUE), line(cut, cut, "Area below it", RED), point];
  return unit(traces, "Cut-off, as a percentile of the score", "Share", { x: 0.5, y: 0, xanchor: "center", bgcolor: "#fffc" });
});

figure("roc", () => {
  const { false_positive_rate: alarms, recall } = validation.classification.roc;
  return unit([line(alarms, recall, "Model", BLUE), chance()], "False positive rate", "Recall");
});

figure("precision-recall", () => {
  const { recall, precision } = validation.classification.precision_recall;
  return unit([line(recall, precision, "Model", BLUE), chance([0.5, 0.5])], "Recall", "Precision, at balanced classes");
});

figure("calibration", () => reliability(validation.classification.calibration, "Relative probability", "Deposits' share, at balanced classes"));

function importance(entries) {
  const sorted = entries.filter(([, each]) => each).sort(([, a], [, b]) => a.mean - b.mean);
  const bars = {
    type: "bar", orientation: "h", x: sorted.map(([, each]) => each.mean), marker: { color: BLUE }, hoverinfo: "x",
    error_x: { array: sorted.map(([, each]) => each.spread), color: "#333", thickness: 1, width: 3 },
  };
  const xaxis = axis("Held-out AUC lost when shuffled", { zeroline: true });
  return [[bars], { height: rowsHigh(sorted.length), xaxis, yaxis: names(sorted.map(([name]) => name)) }];
}

figure("by-source", () => importance(Object.entries(understanding.sources)));
figure("by-layer", () => importance(understanding.layers.slice(0, 12).map((layer) => [layer.title, layer.importance])));

const leading = understanding.layers.slice(0, 12).reverse();
const byLeading = () => ({
  height: rowsHigh(leading.length) + 110,
  xaxis: axis("Contribution to the score", { zeroline: true }),
  yaxis: names(leading.map((layer) => layer.title), { range: [-0.6, leading.length - 0.4] }),
});

// Points of like value fan out on both sides of their row.
function swarm(values) {
  const width = (Math.max(...values) - Math.min(...values)) / 60 || 1;
  const counts = new Map();
  const places = values.map((value) => {
    const bin = Math.round(value / width);
    const n = counts.get(bin) ?? 0;
    counts.set(bin, n + 1);
    return Math.ceil(n / 2) * (n % 2 ? 1 : -1);
  });
  const widest = Math.max(...places, 8);
  return places.map((place) => (0.4 * place) / widest);
}

figure("beeswarm", () => {
  const colorbar = { tickvals: [0, 64], ticktext: ["low", "high"], title: { text: "Layer's value", side: "right" }, thickness: 10, outlinewidth: 0 };
  const traces = leading.map((layer, row) => {
    const rank = (value) => (value === null ? GREY : layer.quantiles.filter((each) => each < value).length);
    const marker = layer.classes ? { color: GREY } : { color: layer.values.map(rank), coloraxis: "coloraxis" };
    const y = swarm(layer.contributions).map((place) => row + place);
    return { x: layer.contributions, y, mode: "markers", marker: { size: 4, ...marker }, hoverinfo: "skip" };
  });
  return [traces, { ...byLeading(), coloraxis: { colorscale: "Viridis", cmin: 0, cmax: 64, colorbar } }];
});

const KINDS = [["deposit", "Deposits", RED], ["barren", "Barren", GREEN], ["background", "Background", BLUE]]
  .filter(([kind]) => understanding.kinds.includes(kind));
const ofKind = (values, wanted) => values.filter((value, n) => value !== null && wanted(understanding.kinds[n]));
const violin = (name, color) => ({ type: "violin", name, line: { color, width: 1 }, points: false, spanmode: "hard", hoverinfo: "skip" });

figure("violins", () => {
  const sides = [["Deposits", RED, "positive", (kind) => kind === "deposit"], ["Other ground", BLUE, "negative", (kind) => kind !== "deposit"]];
  const traces = leading.flatMap((layer, row) => sides.map(([name, colour, side, wanted]) => ({
    ...violin(name, colour), x: ofKind(layer.contributions, wanted), y0: row, orientation: "h", side, width: 0.95, showlegend: !row,
  })));
  return [traces, { ...byLeading(), showlegend: true }];
});

const everyMean = understanding.layers.flatMap((layer) => layer.dependence.scores);

understanding.layers.forEach((layer, n) => {
  figure(`dependence-${n}`, () => {
    const { levels: [levels], scores } = layer.dependence;
    const yaxis = axis("Mean score", { range: [Math.min(...everyMean) - 0.1, Math.max(...everyMean) + 0.1] });
    const marks = { y: scores, marker: { color: BLUE, size: layer.classes ? 10 : 5 }, hoverinfo: "y" };
    if (layer.classes) return [[{ ...marks, mode: "markers" }], { height: 240, xaxis: names(levels, { range: [-0.5, levels.length - 0.5] }, 14), yaxis }];
    return [[{ ...marks, x: levels, mode: "lines+markers" }], { height: 240, xaxis: axis(""), yaxis }];
  });
  figure(`values-${n}`, () => {
    const traces = KINDS.map(([kind, name, colour]) => ({
      ...violin(name, colour), y: ofKind(layer.values, (each) => each === kind), box: { visible: true },
    }));
    const skewed = layer.quantiles[0] > 0 && layer.quantiles[63] > 8 * layer.quantiles[32];
    return [traces, { height: 240, xaxis: axis(""), yaxis: axis("", { type: skewed ? "log" : "linear" }) }];
  });
});

figure("pair", () => {
  const { titles, levels, scores } = understanding.pair;
  const labels = (n) => names(levels[n].map((each) => (each.toPrecision ? String(Number(each.toPrecision(3))) : each)), { title: { text: short(titles[n], 40), standoff: 12 } }, 20);
  const colorbar = { title: { text: "Mean score", side: "right" }, thickness: 10, outlinewidth: 0 };
  return [[{ type: "heatmap", z: scores, colorscale: PALETTES.score, colorbar, hoverinfo: "z" }], { height: 400, xaxis: labels(1), yaxis: labels(0) }];
});

figure("correlations", () => {
  const { titles, matrix } = understanding.correlations;
  const cells = { type: "heatmap", z: matrix, zmin: -1, zmax: 1, colorscale: PALETTES.diverging, hoverinfo: "z", texttemplate: "%{z:.1f}" };
  const numbered = titles.map((title, n) => `${n + 1}. ${title}`);
  const layout = { height: 400, xaxis: names(titles.map((_, n) => String(n + 1))), yaxis: names(numbered, { autorange: "reversed" }) };
  return [[{ ...cells, colorbar: { thickness: 10, outlinewidth: 0 } }], layout];
});

figure("learning", () => learning(DATA.curves, "blocks"));
