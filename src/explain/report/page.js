// Draws the explanation in #data. Each view is a function from a loop to nodes, which go into the
// element of its name; a view with nothing to show is hidden. Strings only ever become text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const subject = data.reports[0].is_program ? "program" : "kernel";

// Building nodes

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== null && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const cell = (kind, ...children) => html("td", { class: kind }, children);
const remark = (text) => html("p", { class: "faint" }, text);
const figure = (value) => (value ? String(Number(value.toPrecision(value < 1000 ? 3 : 6))) : "");
const percent = (share) => (share ? `${(100 * share).toFixed(1)}%` : "");
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

function table(titles, rows) {
  const head = html("thead", {}, html("tr", {}, titles.map((title) => html("th", {}, title))));
  return html("table", {}, titles.length > 0 && head, html("tbody", {}, rows));
}

function bar(part, kind = "") {
  const style = `width: ${100 * (part || 0)}%`;
  return cell("track", html("div", { class: `bar ${kind}`, style }));
}

function key(kind, text) {
  const round = kind === "predicted" || kind === "measured" || kind === "other";
  const mark = svg("rect", { class: kind, x: 2, y: 2, width: 10, height: 10, rx: round ? 5 : 0 });
  return html("span", { class: "key" }, svg("svg", { width: 14, height: 14 }, mark), text);
}

// A row that lights up with all others of its source line.
function rowOfLine(line, ...cells) {
  const light = (on) => () => {
    for (const row of document.querySelectorAll(`[data-line="${line}"]`))
      row.classList.toggle("chosen", on);
  };
  const link = { "data-line": line, onmouseenter: light(true), onmouseleave: light(false) };
  return html("tr", line ? link : {}, cells);
}

const isChainBound = (loop) => loop.limit === "dependency chain";
const isOnChain = (loop, index) =>
  isChainBound(loop) && loop.chain.some((link) => link.instruction === index);

// The views

function layers() {
  if (data.layers.length === 0) return false;
  const slowest = largest(data.layers.map((layer) => layer.share));
  const rows = data.layers.map((layer) =>
    rowOfLine(
      layer.line,
      cell("number", percent(layer.share)),
      bar(layer.share / slowest),
      cell("number", figure(1e6 * layer.seconds)),
      cell("number", percent(layer.share_of_peak)),
      cell("code number faint", layer.line ? String(layer.line) : ""),
      cell("code", layer.fused ? `${layer.operation} +${layer.fused}` : layer.operation),
      cell("code", layer.shapes),
      cell("code faint", layer.weight),
    ),
  );
  return table(["Time", "", "µs", "Of peak", "Line", "Operation", "Shapes", "Weight"], rows);
}

function loops(chosen, report) {
  const ran = report.entry !== null;
  const rows = report.loops.map((loop, index) => {
    const choose = () => show(report, index);
    return html(
      "tr",
      {
        class: loop === chosen ? "chosen" : "",
        tabindex: 0,
        onclick: choose,
        onkeydown: (event) => event.key === "Enter" && choose(),
      },
      ran && [cell("number", percent(loop.share)), bar(loop.share)],
      report.is_program && cell("number", percent(loop.own_share)),
      cell("code", loop.place),
      cell("code", loop.owner),
      cell("", loop.kind === "outer" ? "outer loop" : loop.width),
      cell("", figure(loop.cycles_per_iteration)),
      cell("", figure(loop.cycles_in_kernel ?? loop.cycles_alone)),
      cell("", loop.limit),
    );
  });
  const titles = ["Place", "Function", "Vectors", "Cycles predicted", "Measured", "Limit"];
  if (report.is_program) titles.unshift("Own code");
  const hidden = report.loop_count - rows.length;
  return [
    table(ran ? ["Time", "", ...titles] : titles, rows),
    hidden > 0 && remark(`${hidden} more are in the output of --json.`),
  ];
}

function verdict(loop) {
  const entry = (kind, title, text) => [html("dt", { class: kind }, title), html("dd", {}, text)];
  if (loop.error) return html("dl", {}, entry("hot", "Error", loop.error));
  return html(
    "dl",
    {},
    entry("hot", "Limit", loop.bottleneck),
    entry("good", "Gain", loop.gain),
    entry("", "Code", loop.summary),
    loop.inlined !== "" && entry("", "Inlined", loop.inlined),
  );
}

function limits(loop) {
  const alone = Object.entries(loop.limits).sort((a, b) => b[1] - a[1]);
  const rows = [
    [`Measured in the ${subject}`, loop.cycles_in_kernel, "good"],
    [`Measured alone, ${loop.disturbed ? "on a busy core" : "in L1"}`, loop.cycles_alone, "good"],
    ["Predicted", loop.cycles_per_iteration, "hot"],
    ...alone.map(([name, cycles]) => [`  by ${name} alone`, cycles, ""]),
  ].filter(([, cycles]) => cycles);
  const most = largest(rows.map(([, cycles]) => cycles));
  const row = ([name, cycles, kind]) =>
    html("tr", {}, [
      cell(kind ? "" : "faint", name),
      cell("number", figure(cycles)),
      bar(cycles / most, kind),
    ]);
  return rows.length > 0 && table([], rows.map(row));
}

function comparison(loop) {
  if (data.reports.length < 2) return false;
  const aspects = {
    Vectors: (other) => other.width,
    Instructions: (other) => String(other.instructions.length),
    "Spills, reloads": (other) => `${other.spills}, ${other.reloads}`,
    "Cycles predicted": (other) => figure(other.cycles_per_iteration),
    "Flops a cycle": (other) => figure(other.flops / (other.cycles_per_iteration ?? NaN)),
    Limit: (other) => other.limit,
  };
  const others = data.reports.map((report, index) => report.loops[loop.counterparts[index]]);
  const rows = Object.entries(aspects).map(([name, read]) =>
    html("tr", {}, cell("faint", name), others.map((other) => cell("", other ? read(other) : "–"))),
  );
  return table(["", ...data.reports.map((report) => report.cpu)], rows);
}

function source(loop) {
  if (loop.source.length === 0)
    return remark(loop.line ? `${loop.file} was not found.` : "Compile with -g for lines.");
  const rows = loop.source.map(({ line, text }) => {
    const own = loop.instructions.filter((instruction) => instruction.line === line);
    const share = own.reduce((sum, instruction) => sum + instruction.share, 0);
    return rowOfLine(
      line,
      loop.share !== null && bar(share / loop.own_share),
      cell("code number faint", String(line)),
      cell(own.length ? "code" : "code faint", text),
    );
  });
  return table([], rows);
}

function assembly(loop) {
  const hottest = largest(loop.instructions.map((instruction) => instruction.share));
  const rows = loop.instructions.map(({ text, address, line, share, spills }, index) =>
    rowOfLine(
      line,
      hottest > 0 && bar(share / hottest),
      cell("code number faint", address.toString(16)),
      cell(isOnChain(loop, index) ? "code hot" : "code", text),
      cell("code hot", spills ? "stack" : ""),
      cell("code number faint", line ? `line ${line}` : ""),
    ),
  );
  return table([], rows);
}

function chain(loop) {
  if (loop.error) return false;
  if (loop.chain.length === 0) return remark("No iteration needs a result of the one before.");
  const most = largest(loop.chain.map((link) => link.cycles));
  const rows = loop.chain.map(({ instruction, cycles, via, carried }) =>
    rowOfLine(
      loop.instructions[instruction].line,
      cell("code", loop.instructions[instruction].text),
      cell("number", String(cycles)),
      bar(cycles / most, isChainBound(loop) ? "hot" : ""),
      cell("faint", `${via ?? ""}${carried ? " → next iteration" : ""}`),
    ),
  );
  const length = figure(loop.limits["dependency chain"]) || "0";
  const role = isChainBound(loop) ? "which is the limit" : "which is not the limit";
  return [
    remark(`Each iteration hands these results to the next, in ${length} of its cycles, ${role}.`),
    table(["Instruction", "Cycles", "", "Through"], rows),
  ];
}

function pressure(loop) {
  if (!loop.pressure) return false;
  const totals = loop.pressure.at(-1);
  const used = loop.ports.map((_, port) => port).filter((port) => totals[port] >= 0.005);
  const kind = (port) => (loop.busiest.includes(port) ? "hot" : "");
  const column = (port) => {
    const height = 100 * Math.min(totals[port] / loop.cycles_per_iteration, 1);
    const filled = html("div", { class: `bar ${kind(port)}`, style: `height: ${height}%` });
    return cell("cell", html("div", { class: "column" }, filled), figure(totals[port]));
  };
  const square = (cycles, port) => {
    const colour = `var(--${kind(port) || "cool"}) ${10 + 45 * Math.min(cycles, 1)}%`;
    const style = `background: color-mix(in srgb, ${colour}, transparent)`;
    return cycles < 0.005 ? cell("") : html("td", { class: "cell code", style }, cycles.toFixed(2));
  };
  const rows = loop.instructions.map(({ text, line }, index) =>
    rowOfLine(line, [
      cell("code", text),
      used.map((port) => square(loop.pressure[index][port], port)),
    ]),
  );
  const titles = used.map((port) => html("div", { class: `port ${kind(port)}` }, loop.ports[port]));
  const whole = `Cycles busy, of ${figure(loop.cycles_per_iteration)}`;
  return table(["", ...titles], [html("tr", {}, cell("faint", whole), used.map(column)), rows]);
}

function timeline(loop) {
  if (!loop.timeline?.length) return false;
  const stages = {
    waiting: "waits for operands",
    blocked: "waits for a port",
    running: "executes",
    finished: "waits to retire",
  };
  const [left, top, pitch, count] = [340, 20, 17, loop.instructions.length];
  const last = largest(loop.timeline.map((times) => times[4])) + 1;
  const step = Math.min(Math.max(920 / last, 1), 24);
  const [width, height] = [left + last * step + 20, top + loop.timeline.length * pitch];

  const tick = 5 * Math.ceil(9 / step);
  const ticks = Array.from({ length: Math.floor(last / tick) + 1 }, (_, index) => {
    const x = left + index * tick * step;
    return [
      svg("line", { class: "grid", x1: x, x2: x, y1: top - 4, y2: height }),
      svg("text", { x, y: 12, "text-anchor": "middle" }, String(index * tick)),
    ];
  });
  const rows = loop.timeline.map((times, row) => {
    const [index, y] = [row % count, top + row * pitch];
    const spans = Object.entries(stages).map(([kind, text], stage) => {
      const [from, to] = [times[stage], Math.max(times[stage + 1], times[stage])];
      const box = { x: left + from * step, y: y + 3, width: (to - from) * step, height: pitch - 5 };
      const title = svg("title", {}, `${text}: cycles ${from} to ${to}`);
      return svg("rect", { class: kind, ...box }, title);
    });
    const label = { class: isOnChain(loop, index) ? "code hot" : "code", x: 0, y: y + 13 };
    return [
      index === 0 && svg("line", { class: "grid", x1: 0, x2: width, y1: y, y2: y }),
      svg("text", label, loop.instructions[index].text.slice(0, 44)),
      spans,
    ];
  });
  return [
    html("p", {}, Object.entries(stages).map(([kind, text]) => key(kind, text))),
    svg("svg", { width, height }, ticks, rows),
  ];
}

// Bytes are those of the loop's loads and stores, so each level of memory is a roof of its own.
function roofline(chosen, report) {
  const roofs = report.roofs.filter((roof) => roof.bytes_per_cycle);
  if (!report.peak_flops || roofs.length === 0) return remark("This CPU's peak is unknown.");
  const peak = (report.peak_flops * 32) / Math.max(chosen.element_bits, 32);
  const [width, height, left, bottom] = [620, 330, 52, 40];
  const [xLow, xHigh, yHigh] = [-6, 5, Math.ceil(Math.log2(peak)) + 1];
  const slowest = chosen.flops / (chosen.cycles_in_kernel ?? chosen.cycles_per_iteration ?? 1);
  const yLow = Math.min(yHigh - 9, Math.floor(Math.log2(slowest || 1)) - 1);
  const place = (value, low, high) =>
    (Math.min(Math.max(Math.log2(value), low), high) - low) / (high - low);
  const x = (intensity) => left + place(intensity, xLow, xHigh) * (width - left - 12);
  const y = (rate) => (height - bottom) * (1 - place(rate, yLow, yHigh));
  const powers = (low, high) =>
    Array.from({ length: high - low }, (_, index) => 2 ** (low + index));
  const name = (power) => (power < 1 ? `1/${1 / power}` : String(power));

  const axes = [
    powers(xLow, xHigh + 1).map((power) => [
      svg("line", { class: "grid", x1: x(power), x2: x(power), y1: 0, y2: height - bottom }),
      svg("text", { x: x(power), y: height - bottom + 15, "text-anchor": "middle" }, name(power)),
    ]),
    powers(yLow, yHigh).map((power) => [
      svg("line", { class: "grid", x1: left, x2: width - 12, y1: y(power), y2: y(power) }),
      svg("text", { x: left - 6, y: y(power) + 4, "text-anchor": "end" }, name(power)),
    ]),
    svg("text", { x: width / 2, y: height - 4, "text-anchor": "middle" }, "flops a byte"),
    svg("text", { transform: `translate(10 ${height / 2 + 20}) rotate(-90)` }, "flops a cycle"),
    svg("text", { x: width - 16, y: y(peak) - 5, "text-anchor": "end" }, `peak ${figure(peak)}`),
  ];
  const lines = roofs.map(({ name: level, bytes_per_cycle: rate }, index) => {
    const start = Math.max(2 ** xLow, 2 ** yLow / rate);
    const corners = [start, peak / rate, 2 ** xHigh];
    const points = corners.map((at) => `${x(at)},${y(Math.min(at * rate, peak))}`).join(" ");
    const kind = `roof level-${index}`;
    const row = height - bottom - 14 - 17 * (roofs.length - 1 - index);
    return [
      svg("polyline", { class: kind, points }),
      svg("line", { class: kind, x1: width - 250, x2: width - 226, y1: row - 4, y2: row - 4 }),
      svg("text", { x: width - 220, y: row }, `${level}: ${figure(rate)} bytes a cycle`),
    ];
  });
  const dot = (loop, kind, cycles) => {
    if (!loop.flops || !cycles) return false;
    const intensity = loop.flops / (loop.bytes_loaded + loop.bytes_stored);
    const rate = loop.flops / cycles;
    const title = svg("title", {}, `${loop.place}: ${figure(rate)} flops a cycle`);
    const r = kind === "predicted" ? 7 : 4.5;
    return svg("circle", { class: kind, cx: x(intensity), cy: y(rate), r }, title);
  };
  const dots = [
    report.loops
      .filter((loop) => loop !== chosen)
      .map((loop) => dot(loop, "other", loop.cycles_in_kernel ?? loop.cycles_per_iteration)),
    dot(chosen, "predicted", chosen.cycles_per_iteration),
    dot(chosen, "measured", chosen.cycles_in_kernel),
  ];
  const keys = [
    key("predicted", "predicted"),
    chosen.cycles_in_kernel !== null && key("measured", `measured in the ${subject}`),
    key("other", "other loops"),
  ];
  return [
    chosen.flops ? html("p", {}, keys) : remark("This loop does no floating-point arithmetic."),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" }, axes, lines, dots),
  ];
}

const views = [
  layers, loops, verdict, limits, comparison, source, assembly, chain, roofline, pressure, timeline,
];

// The page

function put(id, ...children) {
  const node = document.getElementById(id);
  node.replaceChildren();
  return fill(node, {}, children);
}

function show(report, index) {
  const loop = report.loops[index];
  const button = (other, number) => {
    const counterpart = other.loops[loop.counterparts[number]] ? loop.counterparts[number] : 0;
    const onclick = () => show(other, counterpart);
    return html("button", { class: other === report ? "chosen" : "", onclick }, other.cpu);
  };
  put("cpus", loop !== undefined && data.reports.length > 1 && data.reports.map(button));
  put("headline", report.headline);
  if (loop) put("title", loop.owner ? `${loop.place} in ${loop.owner}` : loop.place);
  put("notes", [...data.problems, ...data.notes, `${report.cpu}: ${report.evidence}.`].map(remark));
  for (const view of views) {
    const node = put(view.name, loop !== undefined && view(loop, report));
    node.parentElement.hidden = !node.hasChildNodes();
  }
}

document.title = `${data.name} – Kernwright`;
put("name", data.name);
show(data.reports[0], 0);
