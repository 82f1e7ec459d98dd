"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const VERDICTS = [
  ["underfit", "Underfit.", "The model is too stiff to follow the curve: it has more bias than variance."],
  ["good", "Good.", "No degree or penalty here has a much smaller test error."],
  ["overfit", "Overfit.", "The model follows the noise: it has more variance than bias."],
];
const MARGIN = { left: 38, right: 10, top: 8, bottom: 34 };
let shownDraw = 0;

const evenly = (count) => Array.from({ length: count }, (_, at) => -1 + (2 * at) / (count - 1));
const GRID = evenly(data.truth.length);

// A curve comes as whole multiples of the Chebyshev polynomials.
const heights = (coefs) =>
  GRID.map((x) => data.unit * coefs.reduce((sum, c, k) => sum + c * Math.cos(k * Math.acos(x)), 0));

const written = (error) =>
  error >= 1000 ? Math.round(error).toLocaleString("en") : error >= 1 ? error.toPrecision(3) : error.toFixed(3);

// The markup for a chart's axes, and for shapes in its coordinates, at the element's present size.
function chartOn(svg, x, y) {
  const { width, height } = svg.getBoundingClientRect();
  const [wide, tall] = [width - MARGIN.left - MARGIN.right, height - MARGIN.top - MARGIN.bottom];
  const across = (value) => (wide * (value - x.low)) / (x.high - x.low);
  const up = (value) => Math.max(-1e4, Math.min(1e4, (tall * (y.high - value)) / (y.high - y.low)));
  const pairs = (xs, ys) => xs.map((v, at) => `${across(v).toFixed(1)},${up(ys[at]).toFixed(1)}`).join(" ");
  const text = (left, top, anchor, words) =>
    `<text x="${left}" y="${top}" text-anchor="${anchor}">${String(words).replace("-", "−")}</text>`;
  const line = (kind, xs, ys) => `<polyline class="${kind}" points="${pairs(xs, ys)}"/>`;
  const labels = [
    ...x.ticks.map((tick) => text(across(tick), tall + 16, "middle", tick)),
    ...y.ticks.map((tick) => text(-6, up(tick) + 4, "end", tick)),
    text(wide / 2, tall + 30, "middle", x.label),
  ];
  const grid = y.ticks.map((tick) => line("grid", [x.low, x.high], [tick, tick]));
  return {
    line,
    dot: (kind, at, value, radius) => `<circle class="${kind}" cx="${across(at)}" cy="${up(value)}" r="${radius}"/>`,
    band: (kind, xs, low, high) =>
      `<polygon class="${kind}" points="${pairs(xs, high)} ${pairs([...xs].reverse(), [...low].reverse())}"/>`,
    // The inner svg clips whatever runs off the chart.
    show(shapes) {
      svg.innerHTML = `<g transform="translate(${MARGIN.left} ${MARGIN.top})">${labels.join("")}${grid.join("")}
        <svg width="${wide}" height="${tall}">${shapes.join("")}</svg></g>`;
    },
  };
}

function drawFit(sample, at, noise) {
  const reach = noise > 0.5 ? 3 : 2;
  const chart = chartOn(
    byId("fit"),
    { low: -1.04, high: 1.04, ticks: [-1, -0.5, 0, 0.5, 1], label: "x" },
    { low: -1.2 * reach, high: 1.2 * reach, ticks: evenly(2 * reach + 1).map((v) => Math.round(reach * v)) },
  );
  // The first entry belongs to the true curve, and each other one to a draw of noise of size 1.
  const withNoise = ([clean, ...draws]) => draws.map((draw) => clean.map((v, k) => v + noise * draw[k]));
  const fits = withNoise(sample.curves[at.degree][at.lam]).map(heights);
  const draw = shownDraw % fits.length;
  const rows = withNoise(sample.targets)[draw];
  chart.show([
    ...fits.filter((_, k) => k !== draw).map((fit) => chart.line("fan", GRID, fit)),
    chart.line("fitted", GRID, fits[draw]),
    chart.line("truth", GRID, data.truth),
    ...evenly(rows.length).map((x, k) => chart.dot("dot", x, data.unit * rows[k], rows.length > 50 ? 2.2 : 3.5)),
  ]);
}

function drawErrors(sample, at, noise) {
  const degrees = data.stops.degree;
  const errors = sample.errors.map((byLam) => byLam[at.lam][at.noise]);
  const [training, test, bias, variance] = [0, 1, 2, 3].map((k) => errors.map((each) => each[k]));
  const floor = degrees.map(() => noise ** 2);
  const floorAndBias = bias.map((value) => value + noise ** 2);
  // The scale follows the noise alone, so it holds still while the other sliders move.
  const step = noise > 0.5 ? 0.5 : 0.2;
  const steps = Math.ceil((0.6 + 1.5 * noise ** 2) / step);
  const top = step * steps;
  const ticks = Array.from({ length: steps + 1 }, (_, k) => Number((k * step).toFixed(1)));
  const chart = chartOn(
    byId("errors"),
    { low: -0.3, high: degrees.at(-1) + 0.3, ticks: degrees.filter((d) => d % 3 === 0), label: "degree" },
    { low: -0.03 * top, high: 1.03 * top, ticks },
  );
  const here = degrees[at.degree];
  chart.show([
    chart.band("floor", degrees, degrees.map(() => 0), floor),
    chart.band("bias", degrees, floor, floorAndBias),
    chart.band("variance", degrees, floorAndBias, test),
    chart.line("here", [here, here], [0, 2 * top]),
    chart.line("training", degrees, training),
    chart.line("test", degrees, test),
    chart.dot("training", here, training[at.degree], 4),
    chart.dot("test", here, test[at.degree], 4),
  ]);
  for (const [name, values] of Object.entries({ training, test, bias, variance, floor })) {
    byId(name).textContent = written(values[at.degree]);
  }
}

function draw() {
  const at = {};
  for (const [name, stops] of Object.entries(data.stops)) {
    at[name] = Number(byId(name).value);
    const words = name === "lam" && !stops[at.lam] ? "none" : String(stops[at[name]]);
    byId(`${name}-value`).textContent = words;
    byId(name).setAttribute("aria-valuetext", words);
  }
  const sample = data.samples[at.rows];
  const noise = data.stops.noise[at.noise];
  const [kind, word, reason] = VERDICTS[sample.verdicts[at.degree][at.lam][at.noise]];
  const verdict = byId("verdict");
  verdict.className = kind;
  verdict.firstElementChild.textContent = word;
  verdict.lastElementChild.textContent = reason;
  drawFit(sample, at, noise);
  drawErrors(sample, at, noise);
}

byId("another").addEventListener("click", () => {
  shownDraw += 1;
  draw();
});
for (const event of ["input", "change", "resize"]) addEventListener(event, draw);
draw();
