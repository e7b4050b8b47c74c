// Times `versus predict` on one sentence, from the start of its process to its exit, with every cache warm.

import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Benchmark, Context } from '../bench/benchmark';
import { timingOf } from '../bench/measure';
import { wallTimes } from '../bench/models';
import { robertaConfig } from '../bench/workloads';
import { RunError } from '../errors';
import { type Folder, readText, required, type Store } from '../formats/files';
import { architectureOf, openCheckpoint } from '../models/checkpoint';
import { Random } from '../nn/random';
import { cort } from '../tasks/cort/task';
import { Predictor } from '../train/predictor';
import { diskStore } from './disk';
import { packagePath } from './paths';

const ROW = {
  sentence: 'The battery of this phone lasts far longer than that of my old tablet.',
  target1: 'phone',
  target2: 'tablet',
};

/** Loading a tokenizer takes time by its size, so the small one is grown to the model's, with pairs of its own letters. */
async function grownTokenizer(small: Folder, size: number): Promise<string> {
  const definition = JSON.parse(await readText(await required(small, 'tokenizer.json')));
  const { vocab, merges } = definition.model as { vocab: Record<string, number>; merges: string[][] };
  const letters = Object.keys(vocab).filter((token) => token.length === 1);
  let id = Object.keys(vocab).length + definition.added_tokens.length;
  for (const pair of letters.flatMap((first) => letters.map((second) => [first, second]))) {
    if (id === size || pair.join('') in vocab) continue;
    vocab[pair.join('')] = id++;
    merges.push(pair);
  }
  return JSON.stringify(definition);
}

/** Saves CORT on a seeded RoBERTa-base as a run, and returns its answer. */
async function saveRun({ device, precision, layers }: Context, small: Folder, store: Store) {
  const config = robertaConfig(layers);
  await store.write('tokenizer.json', await grownTokenizer(small, config.vocab_size));
  const checkpoint = {
    ...(await openCheckpoint(small)),
    folder: store,
    config,
    architecture: architectureOf(config, 'A benchmark'),
  };
  const predictor = await Predictor.declare(device, cort, checkpoint, cort.schema.parse({ lr: 1e-5, precision }));
  try {
    predictor.parameters.initialize(new Random('cold start'));
    await predictor.save(store);
    return (await predictor.predict([ROW]))[0];
  } finally {
    predictor.dispose();
    device.pool.trim();
  }
}

export const coldStart = (small: Folder): Benchmark => ({
  names: ['cold-start'],
  axes: '',
  shapes: () => [[]],
  elements: () => 0,
  async run(context) {
    const { device, precision, layers } = context;
    const store = diskStore(await mkdtemp(join(tmpdir(), 'versus-')));
    try {
      const want = await saveRun(context, small, store);
      await store.write('row.jsonl', JSON.stringify(ROW));
      const command = [
        'predict',
        store.name,
        join(store.name, 'row.jsonl'),
        ...(device.emulates ? ['--emulate', device.emulates] : ['--device', device.name]),
        '--precision',
        precision,
      ];
      const predict = () => promisify(execFile)(process.execPath, [packagePath('dist', 'cli.js'), ...command]);
      const { score } = JSON.parse((await predict()).stdout);
      if (!(Math.abs(score - Number(want.score)) < 0.01))
        throw new RunError(`predict gave the score ${score}, not ${Number(want.score)}.`);
      const shape = `1 sentence${layers ? `, ${layers} layers` : ''}`;
      return [{ name: 'cold-start', shape, variant: device.kernels.matmul, ...timingOf(await wallTimes(predict), []) }];
    } finally {
      await rm(store.name, { recursive: true, force: true });
    }
  },
});
