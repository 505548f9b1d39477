// The topology graph and the charts.

const BOX = { width: 190, height: 50, across: 265, down: 64 };
const COLOURS = ["#3b82f6", "#f08c2e", "#22a878", "#d1549b", "#8b6fe0", "#b8a21f"];
const CHART_SECONDS = 120;

// Streams and routes, each in the column after whatever feeds it. There are no cycles.
function layOut(stats) {
  const nodes = new Map();
  const edges = [];
  for (const [name, stream] of Object.entries(stats.streams)) {
    nodes.set("s " + name, { name, kind: "stream", detail: `stream · ${compact(stream.last)} events` });
  }
  for (const [name, route] of Object.entries(stats.routes)) {
    const detail = `${route.state} · ${compact(route.backlog)} left · ${compact(route.dead)} dead`;
    nodes.set("r " + name, { name, kind: route.state, detail });
    edges.push({ from: "s " + route.stream, to: "r " + name, rate: route.rate, labelled: true });
    edges.push({ from: "r " + name, to: "s " + route.to, rate: route.to && route.rate });
    if (route.dead_to) edges.push({ from: "r " + name, to: "s " + route.dead_to, dead: true });
  }
  const real = edges.filter((edge) => edge.rate !== null && nodes.has(edge.from) && nodes.has(edge.to));
  const columnOf = (id) =>
    (nodes.get(id).column ??= Math.max(id[0] === "r" ? 1 : 0,
      ...real.filter((edge) => edge.to === id).map((edge) => columnOf(edge.from) + 1)));
  const heights = [];
  for (const [id, node] of nodes) {
    const column = columnOf(id);
    heights[column] = (heights[column] ?? 0) + 1;
    Object.assign(node, { x: column * BOX.across + 2, y: (heights[column] - 1) * BOX.down + 2 });
  }
  return { nodes, edges: real, columns: heights.length, rows: Math.max(...heights.filter(Boolean)) };
}

function drawGraph(stats) {
  const { nodes, edges, columns, rows } = layOut(stats);
  const lines = edges.flatMap((edge) => {
    const [from, to] = [nodes.get(edge.from), nodes.get(edge.to)];
    const [x1, y1, x2, y2] = [from.x + BOX.width, from.y + BOX.height / 2, to.x, to.y + BOX.height / 2];
    const d = `M${x1} ${y1} C${x1 + 25} ${y1} ${x1 + 5} ${y2} ${x1 + 35} ${y2} H${x2} m-6 -4 l6 4 l-6 4`;
    const label = svg("text", { class: "faint", x: x2 - 6, y: y2 - 8, "text-anchor": "end" }, compact(edge.rate) + "/s");
    const path = svg("path", { d, class: edge.dead ? "dead" : edge.rate > 0 ? "flowing" : "" });
    return edge.labelled ? [path, label] : [path];
  });
  const boxes = [...nodes.values()].map(({ name, kind, detail, x, y }) =>
    svg("g", { class: kind, transform: `translate(${x} ${y})` },
      svg("title", {}, name),
      svg("rect", { width: BOX.width, height: BOX.height, rx: kind === "stream" ? 25 : 6 }),
      svg("text", { x: 16, y: 21, "font-weight": 600 }, name.length > 20 ? name.slice(0, 19) + "…" : name),
      svg("text", { x: 16, y: 38, class: "faint" }, detail)));
  fill(byId("graph"), { width: columns * BOX.across - 70, height: rows * BOX.down - 8 }, []);
  show("graph", ...lines, ...boxes);
}

// `samples` is a list of {time, values: {route: number}}. Only the highest routes are drawn.
function drawChart(id, samples, names) {
  const peakOf = (name) => Math.max(...samples.map((sample) => sample.values[name] ?? 0));
  const highest = [...names].sort((a, b) => peakOf(b) - peakOf(a)).slice(0, COLOURS.length).sort();
  const peak = Math.max(1, ...highest.map(peakOf));
  const step = 10 ** Math.floor(Math.log10(peak));
  const top = Math.ceil(peak / step) * step;
  const now = samples.at(-1)?.time;
  const seconds = Math.max(20, now - samples[0]?.time || 0);
  const x = (time) => 595 - ((now - time) / seconds) * 550;
  const y = (value) => 118 - (value / top) * 108;
  const grid = [0, top / 2, top].flatMap((value) => [
    svg("line", { x1: 45, x2: 595, y1: y(value), y2: y(value) }),
    svg("text", { class: "faint", x: 38, y: y(value) + 4, "text-anchor": "end" }, compact(value))]);
  const series = highest.flatMap((name, index) => [
    svg("polyline", { stroke: COLOURS[index], points: samples.map((s) => `${x(s.time)},${y(s.values[name] ?? 0)}`).join(" ") }),
    svg("rect", { x: 45 + index * 82, y: 136, width: 8, height: 8, fill: COLOURS[index] }),
    svg("text", { class: "faint", x: 57 + index * 82, y: 144 }, name.slice(0, 11))]);
  show(id, ...grid, ...series, svg("text", { class: "faint", x: 595, y: 144, "text-anchor": "end" }, "last " + span(Math.round(seconds))));
}
