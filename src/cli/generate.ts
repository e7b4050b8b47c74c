import { randomInt } from 'node:crypto';
import { Command } from 'commander';
import { z } from 'zod';
import { InputError } from '../errors';
import { readText } from '../formats/files';
import { openCheckpoint } from '../models/checkpoint';
import { loadModel } from '../models/load';
import { openFile } from '../node/disk';
import { modelFolder } from '../node/hub';
import { trainedAs } from '../train/predictor';
import { checkGiven, count, numeric, RuntimeSettings } from '../train/settings';
import { printable } from './format';
import { type AdapterOptions, deviceOption, emulateOption, precisionOption } from './options';
import { note, print, printJson, withDevice, write } from './shell';

const Settings = RuntimeSettings.pick({ precision: true }).extend({
  maxNewTokens: count(2 ** 20).default(256),
  temperature: numeric(z.number().min(0).max(1000)).optional(),
  topK: count(2 ** 24).optional(),
  topP: numeric(z.number().positive().max(1)).optional(),
  seed: numeric(z.number().int().min(0)).optional(),
});

type Options = AdapterOptions & { chat?: boolean; system?: string; json?: boolean };

/** A terminal would obey the control characters that a model writes. */
const shown = (text: string) => (process.stdout.isTTY ? text.split('\t').map(printable).join('\t') : text);

export const generateCommand = new Command('generate')
  .description("stream a decoder's continuation of a prompt, or its reply")
  .argument('<model>', 'a hub id, a folder in Hugging Face layout, or a run')
  .argument('<prompt>', '- for standard input')
  .option('--max-new-tokens <count>', 'default: 256')
  .option('--temperature <number>', '0 takes the likeliest token (default: 1 with --top-k or --top-p, else 0)')
  .option('--top-k <count>', 'sample among this many of the likeliest tokens')
  .option('--top-p <share>', 'sample among the likeliest tokens that have this share of the probability')
  .option('--seed <number>', 'by default, a new one')
  .option('--system <text>', "the chat's system message")
  .option('--chat', "use the model's chat template: the default if it has one, unless it is a run trained without")
  .option('--no-chat', 'continue the prompt as it is')
  .option('--json', 'print JSON at the end, in place of streaming')
  .addOption(deviceOption())
  .addOption(emulateOption())
  .addOption(precisionOption('auto'))
  .action(async (name: string, given: string, options: Options) => {
    const flags = Object.fromEntries(Object.entries(options).filter(([key]) => key in Settings.shape));
    const { precision, seed = randomInt(2 ** 31), ...sampling } = Settings.parse(checkGiven(Settings, flags));
    const content = given === '-' ? (await readText(await openFile('-'))).replace(/\r?\n$/, '') : given;
    const folder = modelFolder(name, note);
    const checkpoint = await openCheckpoint(folder);
    if (checkpoint.architecture.kind === 'encoder') throw new InputError(`${name} is an encoder, and cannot generate.`);
    const { system } = options;
    if (system !== undefined && options.chat === false)
      throw new InputError('--system needs the chat template. Leave out --no-chat.');
    const trained = trainedAs(checkpoint);

    await withDevice(options, async (device) => {
      const model = await loadModel(device, folder, { precision });
      const usual = trained ? trained.settings.chat : model.tokenizer.chatTemplate;
      const messages = [
        ...(system === undefined ? [] : [{ role: 'system', content: system }]),
        { role: 'user', content },
      ];
      const prompt = (options.chat ?? (usual || system !== undefined)) ? messages : content;
      const samples = sampling.temperature ?? sampling.topK ?? sampling.topP;
      if (samples && !flags.seed) note(`Seed: ${seed}`);
      let tokens = 0;
      const [text] = await model.generate([prompt], {
        ...sampling,
        seed,
        onProgress: () => tokens++,
        onText: options.json ? undefined : (piece) => write(shown(piece)),
      });
      await (options.json ? printJson({ text, tokens, ...(samples && { seed }) }) : print(''));
      if (tokens === sampling.maxNewTokens) note(`Stopped after ${tokens} tokens. --max-new-tokens allows more.`);
    });
  });
