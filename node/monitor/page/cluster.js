// The parts of the page that every node can fill: who it is, its rates and the members.
import { badge, html, svg } from "./dom.js";
import { count, counted, duration, rounded } from "./words.js";

const SPARK_POINTS = 60;
const CLOCK_LEAD_WARNING_MS = 5000;
const LAG_WARNING_ENTRIES = 100;

const sum = (values) => values.reduce((a, b) => a + b, 0);
const RATES = [
  ["Requests", (counts) => sum(Object.values(counts.requests))],
  ["Reads", ({ requests }) => requests.ts + requests.read + requests.acquire],
  ["Write timestamp calls", (counts) => counts.requests.next],
  ["Upper reports", (counts) => counts.requests.advance],
  ["Log batches", (counts) => counts.batches],
  ["Errors", (counts) => counts.errors],
];

export function identity(status, reachable) {
  const tone = status.catalog ? "good" : status.leader ? "" : "warn";
  return [
    html("span.name", {}, status.address),
    reachable ? badge(status.role, tone) : badge("unreachable", "bad"),
    html("span.muted", {}, `version ${status.version} · up ${duration(status.uptime_ms)}`),
  ];
}

export function notice(tone, ...content) {
  return html(`p.notice.${tone}`, {}, content);
}

export function notices({ waiting, leader, address, catalog }) {
  if (waiting) {
    return notice("warn", `This node takes no part: ${waiting}`);
  }
  if (!leader) {
    return notice("bad", "This node knows of no leader. A majority of the members must be up and in touch.");
  }
  if (!catalog) {
    return leader === address
      ? notice("warn", "This node has been elected, and is loading its state.")
      : notice("", "The leader is ", html("strong.name", {}, leader), ". Collections and holds are on its status page.");
  }
  return [
    catalog.clock_lead_ms > CLOCK_LEAD_WARNING_MS &&
      notice("warn", `Timestamps are ${duration(catalog.clock_lead_ms)} ahead of the wall clock.`),
    catalog.absent_sessions > 0 &&
      notice("warn", `Compaction waits for ${counted(catalog.absent_sessions, "session")} of an earlier leader.`),
  ];
}

function spark(values) {
  const top = Math.max(...values, 1);
  const step = 100 / Math.max(values.length - 1, 1);
  const points = values.map((value, i) => `${i * step},${19 - (17 * value) / top}`).join(" ");
  return svg(
    "svg",
    { class: "spark", viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": true },
    svg("polyline", { points }),
  );
}

// `history` has the latest samples of one run of the node, the oldest first.
export function rates(history) {
  const samples = history.slice(-SPARK_POINTS - 1);
  return RATES.map(([title, read]) => {
    const values = samples.slice(1).map((sample, i) => {
      const elapsed_ms = Math.max(sample.uptime_ms - samples[i].uptime_ms, 1);
      return (1000 * (read(sample.counts) - read(samples[i].counts))) / elapsed_ms;
    });
    return html(
      "div.card.rate",
      { "data-rate": title },
      html("div.muted", {}, title),
      html("div", {}, html("strong", {}, values.length > 0 ? rounded(values.at(-1)) : "–"), html("span.muted", {}, " /s")),
      spark(values),
    );
  });
}

export function members(status) {
  const facts = [
    `term ${count(status.term)}`,
    `log index ${count(status.applied_index)}`,
    counted(status.connections, "connection"),
    ...(status.catalog ? [`clock lead ${duration(status.catalog.clock_lead_ms)}`] : []),
  ];
  const member = ({ address, votes, reachable, lag }) =>
    html(
      "li",
      {},
      html("span.name", {}, address),
      address === status.leader && badge("leader", "good"),
      address === status.address && badge("this node"),
      votes === false && badge("learner", "warn"),
      reachable === false && badge("unreachable", "bad"),
      lag > LAG_WARNING_ENTRIES && badge(`${count(lag)} entries behind`, "warn"),
    );
  return [
    html("div.heading", {}, html("h2", {}, "Members"), html("span.muted", {}, facts.join(" · "))),
    html("ul.members", {}, status.members.map(member)),
  ];
}
