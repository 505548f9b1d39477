// A serve worker in Node.js: counts the words of each event, many events at once.
const readline = require("node:readline");

async function work(data) {
  if (data.text === undefined) return { status: "rejected", error: "the event has no text" };
  return { status: "done", emit: [{ words: data.text.split(/\s+/).filter(Boolean).length }] };
}

readline.createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, data } = JSON.parse(line);
  const reply = await work(data).catch((error) => ({ status: "failed", error: String(error) }));
  console.log(JSON.stringify({ id, ...reply }));
});
