// One element at a time: its intercepts, logs, held-out result and studies.
"use strict";

function collarMap(expected) {
  const order = [...expected.keys()].sort((a, b) => expected[a] - expected[b]);
  const [x, y, holes, color] = [DATA.collars.x, DATA.collars.y, DATA.collars.hole, expected].map((each) => order.map((n) => each[n]));
  const colorbar = { title: { text: "Metres", side: "right" }, thickness: 10, outlinewidth: 0 };
  const marker = { color, colorscale: "Viridis", reversescale: true, size: x.length > 300 ? 5 : 8, colorbar };
  const trace = { x, y, marker, text: holes.map(plain), mode: "markers", hovertemplate: "%{text}: %{marker.color} m<extra></extra>" };
  return [[trace], { dragmode: "zoom", xaxis: axis("Easting"), yaxis: axis("Northing", { scaleanchor: "x" }) }];
}

function study(steps, key, xaxis) {
  const measures = [["balanced_accuracy", "Balanced accuracy", BLUE], ["precision", "Precision", RED], ["recall", "Recall", GREEN]];
  const traces = measures.map(([measure, ...style]) => marked(steps.map((each) => each[key]), steps.map((each) => each[measure]), ...style));
  return [traces, { showlegend: true, xaxis, yaxis: share("Held out") }];
}

function showHole(n, hole, rank) {
  const [[name, metrics], section] = [DATA.metrics[n], byId(`element-${n}`)];
  section.querySelector("select").value = hole;
  const intercept = DATA.elements[name].intercepts.find((each) => (rank ? each.rank === rank : each.hole === hole));
  section.querySelectorAll("[data-hole]").forEach((row) => row.classList.toggle("chosen", Number(row.dataset.rank) === intercept?.rank));
  figure(`strip-${n}`, () => stripLog(name, metrics, DATA.elements[name].logs[hole], DATA.minerals[hole], intercept));
}

function showElement(n) {
  const [name, { held_out: heldOut, studies }] = DATA.metrics[n];
  document.querySelectorAll("[data-element]").forEach((button, other) => {
    button.setAttribute("aria-pressed", other === n);
    byId(`element-${other}`).hidden = other !== n;
  });
  showHole(n, byId(`element-${n}`).querySelector("select").value);
  figure(`collars-${n}`, () => collarMap(DATA.elements[name].expected));
  figure(`confusion-${n}`, () => confusion(heldOut));
  figure(`roc-${n}`, () => roc(heldOut));
  figure(`calibration-${n}`, () => reliability(heldOut.calibration, "Probability of the top class", "Share found in it"));
  figure(`cutoff-${n}`, () => study(studies.cutoff, "percentile", axis("Cut-off, as a percentile", { autorange: "reversed" })));
  figure(`samples-${n}`, () => study(studies.samples, "metres", axis("Assayed metres", { type: "log", dtick: 1 })));
}

document.querySelectorAll("[data-element]").forEach((button, n) => {
  const section = byId(`element-${n}`);
  button.onclick = () => showElement(n);
  section.querySelector("select").onchange = (event) => showHole(n, event.target.value);
  section.querySelectorAll("[data-hole]").forEach((row) => (row.onclick = () => showHole(n, row.dataset.hole, Number(row.dataset.rank))));
});
showElement(0);
