"use strict";
// Draws each cluster map. Users' text only ever goes into text nodes.

const COLOURS = [
  "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#222222", "#bcbd22",
  "#17becf", "#8fb4e3", "#ffbb78", "#7fd06f", "#ff9896", "#5b2c8f", "#c49c94", "#a01a6b", "#0b5d51",
  "#6b6b00", "#00307a",
];
const UNLABELLED = "#d3d8df";
const MARGIN = 10;

function fitted(points, { width, height }) {
  const [xs, ys] = [width, height].map((size, axis) => {
    const values = points.map((point) => point[axis]);
    const low = Math.min(...values);
    const span = Math.max(...values) - low;
    return values.map((value) => (span ? MARGIN + ((value - low) / span) * (size - 2 * MARGIN) : size / 2));
  });
  return xs.map((x, row) => [x, height - ys[row]]);
}

function legendItem(name, colour) {
  const item = document.createElement("span");
  const dot = document.createElement("i");
  dot.className = "dot";
  dot.style.background = colour;
  item.append(dot, name);
  return item;
}

function setUp(figure) {
  const data = JSON.parse(figure.querySelector("script").textContent);
  const [svg, method, label, caption, legend] = ["svg", ".method", ".label", "figcaption", ".legend"].map(
    (selector) => figure.querySelector(selector),
  );
  const dots = data.sentences.map(() => document.createElementNS(svg.namespaceURI, "circle"));
  let places, values;

  function draw() {
    places = fitted(data.points[method.value], svg.viewBox.baseVal);
    values = label.options.length ? data.labels[label.value] : dots.map(() => null);
    const names = [...new Set(values)].filter((value) => value !== null).sort();
    const colourOf = (value) => COLOURS[Math.max(names.indexOf(value), 0) % COLOURS.length];
    dots.forEach((dot, row) => {
      const faint = values[row] === null && names.length > 0;
      dot.setAttribute("cx", places[row][0]);
      dot.setAttribute("cy", places[row][1]);
      dot.setAttribute("r", faint ? 2 : 2.8);
      dot.setAttribute("fill", faint ? UNLABELLED : colourOf(values[row]));
      svg[faint ? "prepend" : "append"](dot);
    });
    legend.replaceChildren(...names.map((name) => legendItem(name, colourOf(name))));
  }

  function showNearest(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distances = places.map((place) => Math.hypot(place[0] - x, place[1] - y));
    const nearest = distances.indexOf(Math.min(...distances));
    dots.forEach((dot, row) => dot.classList.toggle("chosen", row === nearest));
    caption.textContent = data.sentences[nearest] + (values[nearest] === null ? "" : ` (${values[nearest]})`);
  }

  figure.addEventListener("change", draw);
  svg.addEventListener("pointermove", showNearest);
  svg.addEventListener("pointerdown", showNearest);
  draw();
}

document.querySelectorAll(".map").forEach(setUp);
