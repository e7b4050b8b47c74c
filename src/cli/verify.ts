import { existsSync, readdirSync } from 'node:fs';
import { Command } from 'commander';
import { z } from 'zod';
import { InputError } from '../errors';
import { readSafetensors } from '../formats/safetensors';
import { openCheckpoint } from '../models/checkpoint';
import { findFile, openFile } from '../node/disk';
import { modelFolder } from '../node/hub';
import { packagePath } from '../node/paths';
import { shippedRun } from '../node/runs';
import { checkGiven, numeric, RuntimeSettings } from '../train/settings';
import type { Comparison } from '../verify/compare';
import type { Fault } from '../verify/fault';
import { verify } from '../verify/verify';
import { formatTable, printable } from './format';
import { type RuntimeOptions, withRuntimeOptions } from './options';
import { note, print, printJson, withDevice } from './shell';

interface Options extends RuntimeOptions {
  model: string;
  reference?: string;
  tolerance?: string;
  json?: boolean;
}

const Settings = RuntimeSettings.extend({ tolerance: numeric(z.number().min(0)).optional() });

/** The reference that ships for a hub id, or the one that lies in a model's folder. */
async function storedReference(model: string) {
  const folder = packagePath('weights', 'reference', 'hub');
  const ids = readdirSync(folder).map((file) => file.replace('.safetensors', '').replace('--', '/'));
  const id = ids.find((known) =>
    [known, known.split('/')[1]].some((name) => name.toLowerCase() === model.toLowerCase()),
  );
  const source = await findFile(
    id ? `${folder}/${id.replace('/', '--')}.safetensors` : `${model}/reference.safetensors`,
  );
  if (source) return source;
  const script = packagePath('weights', 'reference', 'make_reference.py');
  throw new InputError(
    `No reference is stored for ${model}, only for ${ids.join(', ')}. Write one with ${script}, and give it as --reference.`,
  );
}

const figure = (value?: number) => value?.toExponential(1) ?? '';

function describe({ name, passed, relative, error, allowed, token, problem }: Comparison): string[] {
  const where = token ? `, first at row ${token[0]}, token ${token[1]}` : '';
  return [
    name,
    figure(relative),
    figure(error),
    figure(allowed),
    passed ? 'ok' : `FAILED${where}${problem ? `: ${problem}` : ''}`,
  ];
}

function explain({ pass, place, after, tensor, from, to }: Fault): string {
  const where = after === undefined ? `of ${place}` : `between ${after} and ${place}`;
  const how = to <= from ? 'is' : `jumps from ${figure(from)} to`;
  return `Look at the ${pass} pass ${where}: the relative error ${how} ${figure(to)} at ${tensor}.`;
}

export const verifyCommand = withRuntimeOptions(
  new Command('verify')
    .description("compare a model's outputs and gradients with PyTorch's")
    .requiredOption('--model <model>', 'a hub id, a folder in Hugging Face layout, or a run')
    .option('--reference <file>', 'inputs and expected tensors; by default, those stored for the hub id')
    .option('--tolerance <share>', "the allowed error, as a share of an element's size (default: 2e-4 in f32)")
    .option('--json', 'print JSON'),
  'f32',
).action(async (options: Options) => {
  const { precision, tolerance, maxTokens } = Settings.parse(
    checkGiven(Settings, {
      precision: options.precision ?? 'f32',
      tolerance: options.tolerance,
      maxTokens: options.maxTokens,
    }),
  );
  const isShipped = /^(cort|gcre)$/.test(options.model) && !existsSync(options.model);
  const reference = await readSafetensors(
    await (options.reference ? openFile(options.reference) : storedReference(options.model)),
  );
  const checkpoint = await openCheckpoint(modelFolder(isShipped ? shippedRun(options.model) : options.model, note));
  const result = await withDevice(options, (device) =>
    verify(device, checkpoint, reference, { precision: device.resolve(precision), tolerance, maxTokens }),
  );

  process.exitCode = result.passed ? 0 : 1;
  if (options.json) return void (await printJson(result));
  const failed = result.tensors.filter(({ passed }) => !passed);
  await print(formatTable([['tensor', 'relative', 'error', 'allowed', ''], ...result.tensors.map(describe)]));
  const { tensors, fault, unchecked } = result;
  if (unchecked.length) await print(printable(`\nNot checked:\n${unchecked.map((item) => `  ${item}\n`).join('')}`));
  const within = fault ? 'are inside the tolerance, but the error is more than rounding' : 'match';
  await print(
    failed.length
      ? `${failed.length} of ${tensors.length} tensors differ.`
      : `All ${tensors.length} tensors ${within}.`,
  );
  if (fault) await print(printable(explain(fault)));
});
