// Asks the node for its status every second, and draws the page from the answers.
import { identity, members, notice, notices, rates } from "./cluster.js";
import { domains } from "./collections.js";
import { compaction, writes } from "./compaction.js";
import { update } from "./dom.js";
import { SPANS, lag, plotted } from "./lag.js";

const FORMAT = 1;
const PERIOD_MS = 1000;
const PATIENCE_MS = 4000;
const PLOT_PERIOD_MS = 5000;
const PLOT_PATIENCE_MS = 15000;
const HISTORY_MAX = 120;

const state = {
  status: null, // the latest answer
  heard: null, // when it came
  trouble: null, // why there is no newer one
  history: [], // what the plots need of each answer since the node started
  opened: new Set(),
  plot: { name: null, span: SPANS[2], answer: null }, // a new choice replaces it
};

const part = (id) => document.getElementById(id);

// fetch() refuses an address with a password in it, which the page's own may have.
function get(path, patience_ms) {
  return fetch(new URL(path, location.origin + location.pathname), { signal: AbortSignal.timeout(patience_ms) });
}

async function refusal(response) {
  return `The node answered ${response.status}: ${(await response.text()).trim()}.`;
}

async function askForPlot(plot) {
  plot.due = Infinity;
  try {
    const response = await get(`lag.json?${new URLSearchParams({ collection: plot.name, span: plot.span })}`, PLOT_PATIENCE_MS);
    plot.answer = response.ok ? await response.json() : { trouble: await refusal(response) };
  } catch {
    plot.answer ??= { trouble: "The node does not answer." };
  }
  plot.due = Date.now() + PLOT_PERIOD_MS;
  draw();
}

function choosePlot(name, span) {
  if (name !== state.plot.name || span !== state.plot.span) {
    state.plot = { name, span, answer: null, due: 0 };
  }
}

function drawPlot(catalog) {
  const chosen = plotted(catalog, state.plot.name);
  if (chosen) {
    choosePlot(chosen.collection.name, state.plot.span);
    if (Date.now() >= state.plot.due && !document.hidden) {
      askForPlot(state.plot);
    }
  }
  update(part("lag"), chosen ? lag(chosen, state.plot.span, state.plot.answer) : null);
}

function draw() {
  const { status, trouble } = state;
  const main = document.querySelector("main");
  main.hidden = status === null;
  main.classList.toggle("stale", trouble !== null);
  const age = status ? ` What is shown is from ${state.heard.toLocaleTimeString()}.` : "";
  update(part("notices"), trouble ? notice("bad", trouble + age) : notices(status));
  if (status === null) {
    return;
  }
  document.title = `${status.address} ${trouble ? "unreachable" : status.role} · Tideline`;
  update(part("identity"), identity(status, trouble === null));
  update(part("rates"), rates(state.history));
  update(part("members"), members(status));
  part("catalog").hidden = status.catalog === null;
  if (status.catalog) {
    update(part("compaction"), compaction(status.catalog));
    update(part("writes"), writes(status.catalog));
    drawPlot(status.catalog);
    update(part("domains"), domains(status.catalog, part("filter").value, state.opened));
  }
}

function remember(status) {
  const restarted = state.status !== null && status.uptime_ms < state.status.uptime_ms;
  const earlier = restarted ? [] : state.history.slice(1 - HISTORY_MAX);
  state.history = [...earlier, { uptime_ms: status.uptime_ms, counts: status.counts }];
  state.status = status;
  state.heard = new Date();
}

// Returns what went wrong, or null.
async function ask() {
  try {
    const response = await get("status.json", PATIENCE_MS);
    if (!response.ok) {
      return await refusal(response);
    }
    const status = await response.json();
    if (status.format !== FORMAT) {
      return "The node now runs another version. Reload this page.";
    }
    remember(status);
    return null;
  } catch {
    return "The node does not answer. This page keeps trying.";
  }
}

async function poll() {
  if (!document.hidden || state.status === null) {
    state.trouble = await ask();
  }
  setTimeout(poll, PERIOD_MS);
  draw();
}

part("filter").addEventListener("input", draw);
part("domains").addEventListener("click", (event) => {
  const { toggle, plot } = event.target.closest("[data-toggle]")?.dataset ?? {};
  if (toggle !== undefined) {
    if (!state.opened.delete(toggle)) {
      state.opened.add(toggle);
    }
    choosePlot(plot ?? state.plot.name, state.plot.span);
    draw();
  }
});
part("lag").addEventListener("click", (event) => {
  choosePlot(state.plot.name, event.target.dataset.span ?? state.plot.span);
  draw();
});
poll();
