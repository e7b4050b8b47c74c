// Greedy decoding in versus and in transformers, taking turns in one run, on the same prompts.
// PYTHON names an interpreter that has torch and transformers.
//
//   npm run build && node bench/decode.mjs [MODEL]

import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import * as versus from '../dist/index.js';

const [model = 'openai-community/gpt2'] = process.argv.slice(2);
const [ROUNDS, maxNewTokens] = [3, 32];

const checkpoint = await versus.openCheckpoint(versus.modelFolder(model));
const device = await versus.openDevice();
const parameters = new versus.Parameters(device);
const { body, addHead } = checkpoint.architecture.build(parameters);
const decoder = { parameters, architecture: checkpoint.architecture, body, head: addHead() };
await versus.loadWeights(parameters, checkpoint);

async function ours(prompts) {
  const start = performance.now();
  const rows = await versus.generate(decoder, prompts, { maxNewTokens });
  return { ms: performance.now() - start, outputs: rows.map(({ ids }) => ids) };
}

const script = fileURLToPath(new URL('pytorch/generate.py', import.meta.url));
const python = spawn(process.env.PYTHON ?? 'python3', [script, model], { stdio: ['pipe', 'pipe', 'inherit'] });
const replies = createInterface(python.stdout)[Symbol.asyncIterator]();

async function theirs(prompts) {
  python.stdin.write(`${JSON.stringify({ prompts, maxNewTokens })}\n`);
  return JSON.parse((await replies.next()).value);
}

const sentences = await versus.gcre.read(await versus.openDataset('sample', 'train'), { labelled: false });
const text = (await versus.Tokenizer.load(checkpoint.folder)).encode(
  sentences.map(({ sentence }) => sentence).join(' '),
);
const promptsOf = (lengths) => lengths.map((length, i) => text.slice(40 * i, 40 * i + length));
const batches = {
  '1 of 24 tokens': promptsOf([24]),
  '32 of 24 tokens': promptsOf(Array(32).fill(24)),
  '32 of 9 to 40 tokens': promptsOf(Array.from({ length: 32 }, (_, i) => 9 + i)),
};

const results = [];
for (const [name, prompts] of Object.entries(batches)) {
  const [got, want] = [await ours(prompts), await theirs(prompts)];
  if (JSON.stringify(got.outputs) !== JSON.stringify(want.outputs)) throw new Error(`The outputs differ for ${name}`);
  const times = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    for (const [i, engine] of [ours, theirs].entries()) times[i].push((await engine(prompts)).ms);
  }
  const [own, peer] = times.map(
    (list) => (1000 * prompts.length * maxNewTokens) / list.sort((a, b) => a - b)[ROUNDS >> 1],
  );
  results.push({
    prompts: name,
    versus: +own.toFixed(1),
    transformers: +peer.toFixed(1),
    ratio: +(own / peer).toFixed(2),
  });
}
console.log(`New tokens a second, ${maxNewTokens} a row, from ${model} in f32 on ${device.name}`);
console.table(results);
python.stdin.end();
device.destroy();
