// Keeps prepared player scripts loaded, and answers each line of JSON with another. It runs in deno or node,
// with no permissions. runtime.rs is the other side of the conversation.

const MAX_PLAYERS = 3;
// The one that was used last comes last.
const players = new Map();
// A player script is free to change the globals.
const { parse, stringify } = JSON;
const print = console.log;

function load({ code, probes }) {
  const solvers = {};
  // This is how yt-dlp's solver runs what it has prepared.
  Function("_result", code)(solvers);
  return { solvers, probes };
}

function solve({ solvers, probes }, { kind, inputs }) {
  const solveAll = (all) => Object.fromEntries(all.map((input) => [input, solvers[kind](input)]));
  const results = solveAll(inputs);
  if (stringify(solveAll(Object.keys(probes[kind]))) !== stringify(probes[kind])) {
    throw new Error("the player script no longer answers as it did in yt-dlp's solver");
  }
  return results;
}

// Null if the player script is unknown or fails, and then it is forgotten.
function answer(message) {
  let player = players.get(message.player);
  players.delete(message.player);
  try {
    if (message.code) player = load(message);
    if (!player) return null;
    // A script that has just been loaded solves its probes, which also compiles its functions.
    const kinds = Object.keys(player.probes).filter((kind) => player.probes[kind]);
    const challenges = message.challenges ?? kinds.map((kind) => ({ kind, inputs: [] }));
    const results = challenges.map((challenge) => solve(player, challenge));
    players.set(message.player, player);
    if (players.size > MAX_PLAYERS) players.delete(players.keys().next().value);
    return results;
  } catch (error) {
    console.error(String(error).slice(0, 200));
    return null;
  }
}

async function serve(input) {
  const decoder = new TextDecoder();
  let partial = "";
  for await (const chunk of input) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop();
    for (const line of lines) print(stringify(answer(parse(line))));
  }
}

serve(globalThis.Deno?.stdin.readable ?? process.stdin);
