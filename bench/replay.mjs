// Repeats a finished run of `reproduce` in PyTorch, with the same batches, rates and first weights, to tell a fault of the
// engine from one of the recipe. It prints both losses at each step. With --out, it saves a run for `versus eval`.
//
//   npm run build && PYTHON=python3 node bench/replay.mjs RUN [--steps N] [--out FOLDER] [--bf16]

import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { designOf, Schedule, sliceOf, TASKS } from '#internals';
import {
  cort,
  diskStore,
  dropout,
  modelFolder,
  openCheckpoint,
  openDataset,
  openDevice,
  Predictor,
  scope,
  tensor,
} from '#library';

const program = new Command('node bench/replay.mjs')
  .argument('<run>', 'a folder with result.json and, to compare losses, log.jsonl')
  .option('--steps <count>', "by default, up to the run's best epoch", Number)
  .option('--out <folder>')
  .option('--bf16', "PyTorch's autocast, which some processors run much faster")
  .parse();
const read = (file) => readFileSync(join(program.args[0], file), 'utf8');
const result = JSON.parse(read('result.json'));
const log = existsSync(join(program.args[0], 'log.jsonl'))
  ? read('log.jsonl')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
  : undefined;
const { steps = result.best.step, out, bf16 } = program.opts();
const task = TASKS[result.task];
const settings = task.schema.parse(result.settings);
const isPlain = settings.dropout === 0 && !settings.lora && !settings.constrainLoss && settings.head !== 'verbalizer';
if (!isPlain || !['cort', 'prompt', 'fine-tuning', 'generate'].includes(String(settings.method)))
  program.error(
    'Only CORT, its prompt and fine-tuning baselines and GCRE-GPT replay, with dropout=0, and no LoRA, constrainLoss or verbalizer.',
  );

const device = await openDevice({ onNote: console.error });
const checkpoint = await openCheckpoint(modelFolder(result.settings.model));
const predictor = await Predictor.declare(device, task, checkpoint, settings);
await predictor.initialize();
if (out) {
  // Only the configuration and tokenizer stay, so that a replay that fails leaves nothing to score.
  await predictor.save(diskStore(out));
  await diskStore(out).remove('model.safetensors');
}
const rows = await task.read(await openDataset(result.settings.data, 'train', { task: task.name }), { labelled: true });
const schedule = new Schedule([...rows, ...(task.augment?.(rows, settings) ?? [])], settings);
const design = task.name === 'cort' ? designOf(cort.schema.parse(settings)) : undefined;

/** The factors that versus's dropout gave the classifier's inputs. */
async function headMask({ channels, features }, rowCount, random) {
  const ones = new Float32Array(rowCount * channels * features.length * checkpoint.architecture.hiddenSize);
  const mask = random.dropout(settings.headDropout);
  return Array.from(await scope(device, () => dropout(tensor(device, ones.fill(1)), mask).read()));
}

async function* messages() {
  const own = {};
  for (const slot of predictor.parameters.slots.filter(({ pretrained }) => !pretrained))
    own[slot.name] = { shape: slot.shape, values: Array.from(await sliceOf(slot).read()) };
  yield { model: result.settings.model, settings, design, own, out, bf16 };
  for (let step = 1; step <= Math.min(steps, result.steps); step++) {
    const { examples, random } = predictor.examplesAt(schedule, step);
    yield {
      lr: schedule.learningRate(step),
      examples,
      mask: design && (await headMask(design, examples.length, random)),
    };
  }
}

const script = fileURLToPath(new URL('pytorch/replay.py', import.meta.url));
const python = spawn(process.env.PYTHON ?? 'python3', [script], { stdio: ['pipe', 'pipe', 'inherit'] });
python.on('close', (code) => process.exit(code ?? 1));
Readable.from(messages())
  .map((message) => `${JSON.stringify(message)}\n`)
  .pipe(python.stdin)
  // If Python fails, its own message says why.
  .on('error', () => {});
let step = 0;
for await (const line of createInterface(python.stdout))
  console.log(JSON.stringify({ step: ++step, versus: log?.[step - 1].loss, pytorch: Number(line) }));
