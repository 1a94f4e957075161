
const data = JSON.parse(document.getElementById("data").textContent);
const part = (selector) => document.querySelector(selector);
const SERIES = {
  error_m: "position error (m)", error_deg: "rotation error (°)", inliers: "inliers", time_ms: "tracking time (ms)",
};
const MARKS = { lost: ["×", "#d1242f"], relocalised: ["◆", "#bf8700"] };
const LOOP_COLOUR = "#8250df";
const map = new Chart(part("#map"));
let runs = [], charts = {}, camera, pointed;

// Strings become text nodes, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const shown = () => runs.filter((run) => !run.hidden);
const onGround = (positions) => runs[0].axes.map((axis) => positions[axis]);

function showScores({ titles, rows, notes }) {
  const cell = ({ text, bold }) => element("td", {}, bold ? element("b", {}, text) : text);
  part("#scores").append(
    element("tr", {}, ...titles.map((title) => element("th", {}, title))),
    ...rows.map((row) => element("tr", {}, ...row.map(cell))),
  );
  part("#notes").append(...notes.map((note) => element("li", {}, note)));
}

function showInput(input) {
  runs = data.runs.filter((run) => run.input === input);
  part("#legend").replaceChildren(...runs.map((run, n) => {
    run.colour = data.colours[n % data.colours.length];
    run.dashes = n < data.colours.length ? [] : [6, 4];
    const box = element("input", { type: "checkbox", checked: !run.hidden });
    box.onchange = () => { run.hidden = !box.checked; draw(); };
    return element("label", {}, box, element("b", { style: `color: ${run.colour}` }, run.dashes.length ? "╍ " : "━ "), run.label);
  }));
  if (runs[0].truth[0].length) part("#legend").append(element("span", {}, element("b", { style: "color: #bbb" }, "━ "), "ground truth"));
  part("#run").replaceChildren(...runs.map((run) => element("option", {}, run.label)));
  const known = Object.keys(SERIES).filter((key) => runs[0][key].some((value) => value !== null));
  charts = Object.fromEntries(known.map((key) => [key, new Chart(element("canvas", { id: key, ariaLabel: SERIES[key] }))]));
  part("#charts").replaceChildren(...Object.values(charts).map((chart) => chart.canvas));
  for (const [key, chart] of Object.entries(charts)) {
    chart.canvas.onpointermove = (event) => pointAt(event, chart, (run) => [run.frames, run[key]], 1e-3);
  }
  showRun(runs[0]);
  point(runs[0], 0);
  seeAll();
}

function showRun(run) {
  const { loop_closures: loops = [], segment_starts: starts = [], stopped_by: cause } = run.summary;
  const events = [
    `Lost frames: ${stretches(run, "lost") || "none"}`,
    `Relocalised at frames: ${stretches(run, "relocalised") || "none"}`,
    `New segments at frames: ${starts.slice(1).join(", ") || "none"}`,
    `Loops: ${loops.map((loop) => `frame ${loop.frame} with ${loop.earlier_frame}`).join(", ") || "none"}`,
    ...cause ? [`Stopped early: ${cause}`] : [],
  ];
  part("#events").replaceChildren(...events.map((text) => element("li", {}, text)));
  part("#samples").replaceChildren(...run.samples.map(([i, src]) => element(
    "figure", {}, element("img", { src, alt: "" }), element("figcaption", {}, `frame ${run.frames[i]}: ${run.inliers[i]} inliers`),
  )));
  part("#settings").textContent = run.settings;
}

function stretches(run, status) {
  const texts = [];
  run.status.forEach((each, i) => {
    if (each !== status) return;
    if (run.status[i - 1] !== status) texts.push(`${run.frames[i]}`);
    else if (run.status[i + 1] !== status) texts[texts.length - 1] += `–${run.frames[i]}`;
  });
  return texts.join(", ");
}

function seeAll() {
  const paths = runs.flatMap((run) => [run.positions, run.truth]).map(onGround);
  const [xs, ys] = [0, 1].map((axis) => span(paths.map((path) => path[axis])));
  const metresPerPixel = 1.1 * Math.max((xs[1] - xs[0]) / map.width, (ys[1] - ys[0]) / map.height);
  camera = { centre: [(xs[0] + xs[1]) / 2, (ys[0] + ys[1]) / 2], metresPerPixel };
  draw();
}

function draw() {
  const halves = [map.width, map.height].map((pixels) => pixels * camera.metresPerPixel / 2);
  map.begin(halves.map((half, k) => [camera.centre[k] - half, camera.centre[k] + half]), runs[0].axes.map((axis) => `${"xyz"[axis]} (m)`));
  map.line(...onGround(runs[0].truth), "#ccc", 5);
  for (const run of shown()) map.line(...onGround(run.positions), run.colour, 1.5, run.dashes);
  for (const run of shown()) {
    const [xs, ys] = onGround(run.positions);
    const markFrame = (symbol, frame, colour) => map.mark(symbol, xs[run.frames.indexOf(frame)], ys[run.frames.indexOf(frame)], colour);
    run.status.forEach((status, i) => MARKS[status] && map.mark(MARKS[status][0], xs[i], ys[i], MARKS[status][1]));
    for (const loop of run.summary.loop_closures ?? []) markFrame("●", loop.frame, LOOP_COLOUR);
    for (const start of (run.summary.segment_starts ?? []).slice(1)) markFrame("■", start, "black");
    map.mark("○", xs[0], ys[0], "black");
  }
  map.mark("⊕", ...onGround(pointed.run.positions).map((values) => values[pointed.index]), "black");

  for (const [key, chart] of Object.entries(charts)) {
    const heights = [0, 1.25 * span([[0], ...shown().map((run) => run[key])])[1]], frame = pointed.run.frames[pointed.index];
    chart.begin([span(runs.map((run) => run.frames)), heights], ["frame", SERIES[key]]);
    for (const run of shown()) {
      run.status.forEach((status, i) => status === "lost" && chart.line([run.frames[i], run.frames[i]], heights, "#d1242f40", 3));
      chart.line(run.frames, run[key], run.colour, 1, run.dashes);
    }
    chart.line([frame, frame], heights, "black");
  }
}

// Finds the frame closest to the pointer. On a chart over time, height counts only between runs.
function pointAt(event, chart, curveOf, heightCounts) {
  let closest = [Infinity];
  for (const run of shown()) {
    const [xs, ys] = curveOf(run);
    xs.forEach((x, i) => {
      const [column, row] = chart.toPixel(x, ys[i]);
      const distance = Math.hypot(column - event.offsetX, heightCounts * (row - event.offsetY));
      if (distance < closest[0]) closest = [distance, run, i];
    });
  }
  if (closest[1]) point(closest[1], closest[2]);
  draw();
}

function point(run, index) {
  pointed = { run, index };
  const pictured = runs.find((each) => each.thumbnails.length);
  const [near, picture] = pictured.thumbnails.reduce((a, b) => Math.abs(b[0] - index) < Math.abs(a[0] - index) ? b : a);
  part("#thumbnail").src = picture;
  part("#pointed").textContent = [
    run.label,
    `frame ${run.frames[index]} at ${run.seconds[index]} s: ${run.status[index]}`,
    `${run.inliers[index]} inliers, ${run.time_ms[index]} ms`,
    ...run.error_m[index] === null ? [] : [`off by ${run.error_m[index]} m and ${run.error_deg[index]}°`],
    ...near === index ? [] : [`(the picture is of frame ${pictured.frames[near]})`],
  ].join("\n");
}

function listen() {
  map.canvas.onpointermove = (event) => {
    if (!event.buttons) return pointAt(event, map, (run) => onGround(run.positions), 1);
    camera.centre[0] -= event.movementX * camera.metresPerPixel;
    camera.centre[1] += event.movementY * camera.metresPerPixel;
    draw();
  };
  map.canvas.onwheel = (event) => {
    event.preventDefault();
    const wanted = camera.metresPerPixel * 1.25 ** Math.sign(event.deltaY);
    const factor = Math.min(Math.max(wanted, 1e-5), 1e4) / camera.metresPerPixel;
    camera.centre = map.under(event).map((fixed, k) => fixed + factor * (camera.centre[k] - fixed));
    camera.metresPerPixel *= factor;
    draw();
  };
  map.canvas.ondblclick = seeAll;
  window.onresize = draw;
  part("#run").onchange = ({ target }) => showRun(runs[target.selectedIndex]);
  part("#input").onchange = ({ target }) => showInput(inputs[target.selectedIndex]);
}

const inputs = [...new Set(data.runs.map((run) => run.input))];
document.title = part("h1").textContent = `sandslam: ${data.title}`;
showScores(data.table);
part("#input").append(...inputs.map((input) => element("option", {}, input)));
part("#runs").hidden = !inputs.length;
if (inputs.length) {
  listen();
  showInput(inputs[0]);
}
