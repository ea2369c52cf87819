// A hole's strip log: minerals by sensor, assays, and predictions, on one depth axis.
"use strict";

const MINERAL_COLOURS = [...CLASSES.slice(0, -1), "#882255", "#999933", "#44aa99", "#661100", "#aa4499", "#ddcc77"];
const GRADE_COLOURS = ["#56b4e9", "#e69f00", RED];

const metreBars = (x, y, name, color, track, more = {}) => ({
  type: "bar", orientation: "h", x, y, name, width: 1, marker: { color, line: { width: 0 } }, xaxis: `x${track + 1}`, ...more,
});

function mineralTracks(sensors, depths) {
  const colours = new Map([["Others", "#cccccc"]]);
  return Object.values(sensors).flatMap((minerals, track) => minerals.map(([name, percent]) => {
    const showlegend = !colours.has(name);
    if (showlegend) colours.set(name, MINERAL_COLOURS[(colours.size - 1) % MINERAL_COLOURS.length]);
    const hovertemplate = `${plain(name).replaceAll("%", "&#37;")}: %{x}% at %{y} m<extra></extra>`;
    return metreBars(percent, depths, short(name, 22), colours.get(name), track, { showlegend, legendgroup: name, hovertemplate });
  }));
}

function stripLog(element, { classes, cutoffs_ppm: cutoffs }, log, minerals) {
  const depths = minerals.depths.map((top) => top + 0.5);
  const sensors = Object.keys(minerals.sensors);
  const [assayTrack, predictionTrack] = [sensors.length, sensors.length + 1];
  const colours = [GREY, ...GRADE_COLOURS.slice(-cutoffs.length)];
  const assays = {
    x: log.assays, y: log.assayed.map((row) => depths[row]), xaxis: `x${assayTrack + 1}`, mode: "markers", showlegend: false,
    marker: { size: 4, color: log.assays.map((grade) => colours[cutoffs.filter((each) => grade >= each).length]) },
    hovertemplate: "%{x} ppm at %{y} m<extra></extra>",
  };
  const predictions = classes.map((name, n) => {
    const rows = [...depths.keys()].filter((row) => log.called[row] === n);
    const hovertemplate = `%{x}% at %{y} m, called ${name}<extra></extra>`;
    return metreBars(rows.map((row) => log.percent[row]), rows.map((row) => depths[row]), `Called ${name}`, colours[n], predictionTrack, { hovertemplate });
  });
  const novel = metreBars(log.novel.map(() => 5), log.novel.map((row) => depths[row]), "Novel", "#000", predictionTrack, { base: 103, hoverinfo: "name" });
  const grades = [...log.assays, ...cutoffs].filter((each) => each > 0).map(Math.log10);
  const tracks = [
    ...sensors.map((sensor) => axis(`${plain(sensor)}, %`, { range: [0, 100], tickvals: [0, 50] })),
    axis(`${plain(element)} assays, ppm`, { type: "log", range: [Math.min(...grades) - 0.3, Math.max(...grades) + 0.3], dtick: 1 }),
    axis(`Probability of ${classes.at(-1)}, %`, { range: [0, 108], tickvals: [0, 50, 100] }),
  ];
  const layout = {
    height: 800, barmode: "stack", bargap: 0, showlegend: true, legend: { orientation: "h", y: -0.01, yanchor: "top", traceorder: "normal" }, dragmode: "zoom",
    yaxis: axis("Depth, m", { range: [depths.at(-1) + 0.5, depths[0] - 0.5] }),
    shapes: cutoffs.map((x) => ({ type: "line", xref: `x${assayTrack + 1}`, yref: "paper", x0: x, x1: x, y0: 0, y1: 1, line: { color: GREY, width: 1, dash: "dot" } })),
  };
  tracks.forEach((track, n) => {
    const domain = [n / tracks.length, (n + 0.92) / tracks.length];
    layout[n ? `xaxis${n + 1}` : "xaxis"] = { ...track, domain, side: "top", anchor: "y", fixedrange: true };
  });
  return [[...mineralTracks(minerals.sensors, depths), assays, ...predictions, novel], layout];
}
