// How far one collection's since was behind the oracle over time, coloured by what stopped it.
import { html, svg } from "./dom.js";
import { counted, distance, limit } from "./words.js";

export const SPANS = ["10 min", "1 h", "12 h", "7 d"];
const COLOURS = 5;
// Two points that are this many times further apart than most have a gap between them.
const GAP_RATIO = 4;
const TIME_MARKS = 4;
const DAY_MS = 86400000;

// The one that the reader chose, or else the one that is most held back; with its domain.
export function plotted(catalog, name) {
  const all = catalog.domains.flatMap((domain) => domain.collections.map((collection) => ({ domain, collection })));
  const weight = ({ domain, collection }) => Number(collection.held_back) * (domain.tick_ns / 1e9 || 1);
  return all.find(({ collection }) => collection.name === name) ?? all.sort((a, b) => weight(b) - weight(a))[0];
}

// Here a session's hold and a write go by who had them.
function cause({ kind, name }) {
  const nouns = { session: "acquired hold", read: "waiting read", transaction: "transaction", write: "open write" };
  return kind in nouns ? `${nouns[kind]} of ${name}` : limit({ kind, name });
}

// The causes with their highest points, the worst first. Retention and the lesser ones are grey.
function rank(points) {
  const peaks = new Map();
  for (const point of points) {
    const peak = peaks.get(cause(point));
    peaks.set(cause(point), peak && BigInt(peak.lag) > BigInt(point.lag) ? peak : point);
  }
  const ranked = [...peaks].sort(([, a], [, b]) => Number(b.lag) - Number(a.lag));
  const coloured = ranked.filter(([, { kind }]) => kind !== "retention").slice(0, COLOURS);
  const colour = (what) => `cause${coloured.findIndex(([other]) => other === what) + 1}`;
  return { ranked, colour };
}

// Each run has one cause and no gap, and reaches to where the next begins.
function runsOf(points) {
  const steps = points.slice(1).map((point, i) => point.at_ms - points[i].at_ms);
  const usual = [...steps].sort((a, b) => a - b)[steps.length >> 1];
  const runs = [];
  points.forEach((point, i) => {
    const joined = i > 0 && steps[i - 1] <= GAP_RATIO * usual;
    if (joined && cause(point) === cause(points[i - 1])) {
      runs.at(-1).push(point);
      return;
    }
    if (joined) {
      runs.at(-1).push({ ...points[i - 1], at_ms: point.at_ms });
    }
    runs.push([point]);
  });
  return runs;
}

function clock(at_ms, with_day) {
  const text = new Date(at_ms).toISOString();
  return with_day ? `${text.slice(5, 10)} ${text.slice(11, 16)}` : text.slice(11, 19);
}

function chart(domain, points) {
  const first = points[0].at_ms;
  const width_ms = Math.max(points.at(-1).at_ms - first, 1);
  const { ranked, colour } = rank(points);
  const top = BigInt(ranked[0][1].lag) > 0n ? BigInt(ranked[0][1].lag) : 1n;
  const x = (point) => ((100 * (point.at_ms - first)) / width_ms).toFixed(2);
  const y = (point) => (100 - (100 * Math.max(Number(point.lag), 0)) / Number(top)).toFixed(2);
  const area = (run) =>
    svg(
      "polygon",
      { class: colour(cause(run[0])), points: [`${x(run[0])},100`, ...run.map((p) => `${x(p)},${y(p)}`), `${x(run.at(-1))},100`].join(" ") },
      svg("title", {}, cause(run[0])),
    );
  const when = (at_ms) => clock(at_ms, width_ms > DAY_MS);
  const marks = Array.from({ length: TIME_MARKS }, (_, i) => first + (i * width_ms) / (TIME_MARKS - 1));
  const entry = ([what, peak]) =>
    html(
      "li",
      {},
      svg("svg", { width: 12, height: 12 }, svg("rect", { class: colour(what), width: 12, height: 12, rx: 2 })),
      html("span", {}, html("strong", {}, what), `: up to ${distance(domain, peak.lag)}, at ${when(peak.at_ms)}`),
    );
  const more = ranked.length - COLOURS - 1;
  return [
    html(
      "div.plot",
      {},
      html("div.heights", {}, html("span", {}, distance(domain, top)), html("span", {}, "0")),
      svg("svg", { class: "areas", viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true }, runsOf(points).map(area)),
      html("div.times", {}, marks.map((at_ms) => html("span", {}, when(at_ms)))),
    ),
    html("ul.legend.causes", {}, ranked.slice(0, COLOURS + 1).map(entry), more > 0 && html("li", {}, `and ${counted(more, "other cause")}`)),
  ];
}

// `answer` is null until there is one, and then has `points` or `trouble`.
export function lag({ domain, collection }, span, answer) {
  const button = (text) => html("button", { type: "button", "data-span": text, "aria-pressed": text === span }, text);
  const remark =
    answer === null ? "Reading the history…" : (answer.trouble ?? (answer.points.length < 2 && "The history has too few samples of it yet."));
  return [
    html(
      "div.heading",
      {},
      html("h2", {}, "Lag of since over time: ", html("span.name", {}, collection.name)),
      html("span.muted", {}, "Times are UTC. Click a collection below to plot it."),
      html("div.spans", {}, SPANS.map(button)),
    ),
    remark ? html("p.muted", {}, remark) : chart(domain, answer.points),
  ];
}
