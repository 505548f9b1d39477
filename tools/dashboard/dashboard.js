// Asks the runtime once a second, and shows what it says.

const recent = { throughput: [], lag: [], previous: null };
let chosenRoute = null;
let shownDead = null;

async function api(path, method = "GET") {
  const headers = { Authorization: "Bearer " + sessionStorage.getItem("token") };
  const response = await fetch("api/" + path, { method, headers, signal: AbortSignal.timeout(20000) });
  const body = await response.json();
  if (response.status === 401 || response.status === 403) sessionStorage.removeItem("token");
  if (!response.ok) throw new Error(response.status === 401 ? "that is not the token" : body.error);
  return body;
}

function showCharts(stats) {
  const time = Date.parse(stats.time) / 1000;
  const sample = (samples, valueOf) => {
    const values = Object.entries(stats.routes).map(([name, route]) => [name, valueOf(route, name)]);
    samples.push({ time, values: Object.fromEntries(values) });
    while (samples[0].time < time - CHART_SECONDS) samples.shift();
  };
  const before = recent.previous;
  if (!before || time - before.time > 0.5) {
    const rateOf = (route, name) => Math.max(0, route.done - (before.routes[name] ?? route).done) / (time - before.time);
    sample(recent.throughput, before ? rateOf : (route) => route.rate);
    sample(recent.lag, (route) => route.lag_seconds);
    recent.previous = { time, routes: stats.routes };
  }
  for (const id of ["throughput", "lag"]) drawChart(id, recent[id], Object.keys(stats.routes));
}

function showTables(stats) {
  const choose = (name) => html("button", { class: "link", click: () => { chosenRoute = chosenRoute === name ? null : name; show("why"); refresh(); } }, name);
  show("routes", table(
    ["Route", "State", "Backlog", "In flight", "Retrying", "Done", "Dead", "Failures", "Rate", "Lag", "Median", "p99"],
    Object.entries(stats.routes).map(([name, r]) => [
      choose(name), stateOf(r.state), ...[r.backlog, r.in_flight, r.retrying, r.done, r.dead, r.failures].map((n) => n.toLocaleString("en")),
      compact(r.rate) + "/s", span(r.lag_seconds), span(r.latency_seconds.p50), span(r.latency_seconds.p99)])));
  const jobs = Object.entries(stats.jobs).map(([name, job]) => {
    const run = job.current_run ?? job.last_run;
    return [name, stateOf(job.state), job.runs, job.skipped_runs, job.next_run && new Date(job.next_run).toLocaleString("en-GB"),
      run && `${run.outcome ?? "running"}: ${run.pages} pages, ${run.done} done, ${run.dead} dead`];
  });
  show("jobs", ...(jobs.length ? [html("br", {}), table(["Job", "State", "Runs", "Skipped", "Next run", "Latest run"], jobs)] : []));
  const nodes = Object.entries(stats.nodes).map(([name, node]) => [name, stateOf(node.state), node.pid, node.leads.join(", "),
    Object.entries(node.holds).map(([route, count]) => `${count} of ${route}`).join(", ")]);
  show("nodes", ...(nodes.length > 1 ? [html("br", {}), table(["Node", "State", "Pid", "Leads", "Holds"], nodes)] : []));
  show("actors", table(["Actor", "State", "Restarts", "Messages", "Pid", "Last error"], stats.actors.map((actor) => {
    const parts = actor.path.split("/");
    return ["    ".repeat(parts.length - 1) + parts.at(-1) + (parts.length === 1 && nodes.length > 1 ? ` on ${actor.node}` : ""), stateOf(actor.state), actor.restarts, compact(actor.messages), actor.pid, actor.last_error];
  })));
  show("notices", table(["Time", "Kind", "Route", "Message"],
    [...stats.notices].reverse().map((notice) => [clockTime(notice.time), notice.kind, notice.route, notice.message])));
}

async function showWhy() {
  const hindrances = await api("why/" + chosenRoute).catch((error) => [{ what: error.message }]);
  const line = (label, text, tag = "span") => (text ? [html("br", {}), html("small", {}, label + " "), html(tag, {}, text)] : []);
  show("why", ...hindrances.map((h) => html("p", {}, html("b", {}, chosenRoute + ": "), h.what,
    ...line("Since", clockTime(h.since)), ...line("Last error", h.last_error, "code"),
    ...line("By itself", h.clears), ...line("Now", h.command, "code"))));
}

function letterRow(letter) {
  const owner = letter.route ?? letter.event.split(":")[0];
  const button = (label, verb, past) => html("button", {
    class: verb,
    async click() {
      if (verb === "drop" && !confirm(`Delete ${letter.event} for good?`)) return;
      const outcome = api(`${verb}/${owner}/${letter.event}`, "POST").then(() => `${letter.event} was ${past}.`);
      show("outcome", await outcome.catch((error) => `${letter.event}: ${error.message}`));
      refresh();
    },
  }, label);
  const attempts = letter.attempts.map((a) => [clockTime(a.started), span(a.duration_ms / 1000), a.outcome, html("code", {}, a.error)]);
  return html("div", { class: "letter" },
    html("details", {},
      html("summary", {}, html("b", {}, letter.event), ` · ${owner} · ${letter.reason} · `, html("code", {}, letter.error)),
      html("pre", {}, letter.data),
      table(["Started", "Took", "Outcome", "Error"], attempts)),
    ...(letter.route ? [button("Retry", "retry", "retried")] : []), button("Drop", "drop", "dropped"));
}

async function showDead(stats) {
  const counts = [...Object.values(stats.routes).map((r) => r.dead), ...Object.values(stats.streams).map((s) => s.unreadable)];
  const version = JSON.stringify([counts, Object.values(stats.routes).map((r) => r.demoted), chosenRoute]);
  if (version === shownDead) return;
  const letters = await api("dead/" + (chosenRoute in stats.routes ? chosenRoute : ""));
  const total = counts.reduce((sum, count) => sum + count, 0);
  shownDead = version;
  show("dead-count", letters.length < total ? `${letters.length} of ${total.toLocaleString("en")}` : "");
  // Rows that remain are left in place, so those that are open stay open.
  const rows = new Map([...byId("dead").children].map((row) => [row.dataset.id, row]));
  const wanted = letters.map((letter) => {
    const id = [letter.route, letter.event, letter.time].join(" ");
    return rows.get(id) ?? fill(letterRow(letter), { "data-id": id }, []);
  });
  [...byId("dead").children].filter((row) => !wanted.includes(row)).forEach((row) => row.remove());
  wanted.forEach((row, index) => {
    const present = byId("dead").children[index] ?? null;
    if (present !== row) byId("dead").insertBefore(row, present);
  });
  if (letters.length === 0) show("dead", table([], []));
}

async function refresh() {
  try {
    if (!sessionStorage.getItem("token")) return;
    const stats = await api("stats");
    byId("status").className = "";
    show("status", `${stats.node} · pid ${stats.pid}`);
    drawGraph(stats);
    showCharts(stats);
    showTables(stats);
    await Promise.all([showDead(stats), chosenRoute && showWhy()]);
  } catch (error) {
    byId("status").className = "down";
    show("status", "No news: " + error.message);
  } finally {
    byId("login").hidden = Boolean(sessionStorage.getItem("token"));
    document.querySelector("main").hidden = !byId("login").hidden;
  }
}

// A token may come after the #, which a browser sends to no server.
function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  sessionStorage.setItem("token", decodeURIComponent(location.hash.slice("#token=".length)));
  history.replaceState(null, "", location.pathname);
}

async function keepRefreshing() {
  takeTokenFromAddress();
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, 1000);
}

const isDark = localStorage.getItem("dark") ?? String(matchMedia("(prefers-color-scheme: dark)").matches);
document.documentElement.classList.toggle("dark", isDark === "true");
byId("theme").addEventListener("click", () => localStorage.setItem("dark", document.documentElement.classList.toggle("dark")));
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  refresh();
});
keepRefreshing();
