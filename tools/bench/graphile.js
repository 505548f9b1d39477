// graphile-worker with all its batching: node graphile.js URL EVENTS. Prints one JSON object.
"use strict";
const { run, makeWorkerUtils, Logger } = require("graphile-worker");

async function main(connectionString, count) {
  const logger = new Logger(() => () => {});
  const utils = await makeWorkerUtils({ connectionString, logger });
  await utils.migrate();
  let handled = 0;
  let finish;
  const finished = new Promise((resolve) => { finish = resolve; });
  const runner = await run({
    connectionString, logger, noHandleSignals: true,
    taskList: { count: () => { if (++handled === count) finish(); } },
    preset: { worker: { concurrentJobs: 24, maxPoolSize: 8, localQueue: { size: 1000 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
  });
  const start = performance.now();
  for (let first = 0; first < count; first += 1000) {
    await utils.addJobs(Array.from({ length: 1000 }, (_, n) => (
      { identifier: "count", payload: { id: first + n, path: "x".repeat(178) } })));
  }
  await finished;
  await runner.stop();
  const seconds = (performance.now() - start) / 1000;
  const left = await utils.withPgClient((client) => client.query("SELECT FROM graphile_worker.jobs"));
  if (left.rowCount !== 0 || handled !== count) throw new Error("jobs were lost or repeated");
  console.log(JSON.stringify({ both: count / seconds }));
  await utils.release();
}

main(process.argv[2], Number(process.argv[3]));
