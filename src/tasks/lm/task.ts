// Fine-tunes a decoder to predict the next token.

import type { z } from 'zod';
import { check, TEXT } from '../../arguments';
import { InputError } from '../../errors';
import { type Labelled, languageLoss, lossesOf } from '../../models/loss';
import { endOf, type Prompt, promptIds, write } from '../../models/writer';
import { ceilDiv, range, sum } from '../../numbers';
import { columnName, count, flag, rateFor, TrainSettings } from '../../train/settings';
import type { Example, Task } from '../../train/task';
import { type LmRow, readLmRows } from './rows';

const LmSettings = TrainSettings.extend({
  /** The most tokens in a sequence. A longer text is cut into several. */
  maxLength: count(2 ** 20).default(512),
  /** Makes each prompt a user's turn in the model's chat template. */
  chat: flag.default(false),
  /** For `predict`. */
  maxNewTokens: count(2 ** 20).default(128),
  freezeWords: flag.default(false),
  textColumn: columnName,
  promptColumn: columnName,
  completionColumn: columnName,
});
export type LmSettings = z.output<typeof LmSettings>;

/** A sequence of a row that was cut for training. */
export type Cut = LmRow & { window?: Labelled; truncated?: boolean };

export interface LmExample extends Example {
  windows: Labelled[];
  /** For a row that is to be completed. */
  prompt?: number[];
}

/** A prompt alone gets its `completion`. Any other row gets its mean `loss` over so many `tokens`. */
export interface LmPrediction {
  completion?: string;
  unfinished?: boolean;
  loss?: number | null;
  tokens?: number;
  truncated?: boolean;
}

const termsOf = ({ labels }: Labelled) => labels.filter((label) => label !== undefined).length;

/** Sequences of at most `length` tokens, in which each token from `first` on is predicted once. */
function windowsOf(ids: number[], first: number, length: number): Labelled[] {
  const labels = ids.slice(1).map((id, i) => (i + 1 < first ? undefined : id));
  return range(ceilDiv(labels.length, length))
    .map((i) => i * length)
    .map((start) => ({
      ids: ids.slice(start, Math.min(start + length, labels.length)),
      labels: labels.slice(start, start + length),
    }));
}

export const lm: Task<LmSettings, Cut, LmExample, LmPrediction> = {
  name: 'lm',
  schema: LmSettings,
  adjustable: ['maxLength', 'maxNewTokens'],
  selectBy: 'loss',
  lowerIsBetter: true,
  read: readLmRows,
  // The logits of a part, and their gradient, take 8 bytes for each token and word.
  defaults: ({ architecture }) => ({
    epochs: 3,
    batchSize: 8,
    maxTokens: 1024,
    lr: rateFor(architecture.hiddenSize, 5e-5, 1e-3),
  }),

  build(parameters, architecture, tokenizer, settings, checkpoint) {
    if (architecture.kind === 'encoder')
      throw new InputError(
        `${checkpoint.folder.name} is an encoder. lm needs a decoder, such as distilbert/distilgpt2.`,
      );
    const { backbone, addHead } = parameters.pretrained(() => architecture.build(parameters, settings));
    const head = parameters.pretrained(addHead);
    const decoder = { parameters, architecture, backbone, head };
    const length = Math.min(settings.maxLength, architecture.maxLength);
    const end = endOf(tokenizer);
    if (settings.chat && !tokenizer.chatTemplate)
      throw new InputError(`${checkpoint.folder.name} has no chat template. Leave out chat=true.`);
    const promptOf = (content: string): Prompt => (settings.chat ? [{ role: 'user', content }] : content);

    function sequencesOf({ text, prompt, completion, continues, window, truncated = false }: Cut) {
      if (window) return { windows: [window], truncated };
      if (prompt === undefined) {
        check('lm', 'text, or else prompt,', text, TEXT);
        const { ids } = tokenizer.frame(text as string);
        return {
          windows: windowsOf(continues || ids.at(-1) === end ? ids : [...ids, end], 1, length),
          truncated: false,
        };
      }
      const [start, output] = [
        promptIds(tokenizer, promptOf(prompt)),
        [...tokenizer.continuation(completion as string), end],
      ];
      // A prompt that is too long keeps its end, and at least half of the room.
      const kept = start.length ? start.slice(-Math.max(length + 1 - output.length, ceilDiv(length, 2))) : [end];
      return { windows: windowsOf([...kept, ...output], kept.length, length), truncated: kept.length < start.length };
    }

    return {
      split(row) {
        const { windows, truncated } = sequencesOf(row);
        return windows.map((window, i) => ({ window, truncated: truncated && !i }));
      },
      encode(row) {
        if (row.prompt !== undefined && row.completion === undefined) {
          const whole = promptIds(tokenizer, promptOf(row.prompt));
          const prompt = whole.slice(-Math.max(length - settings.maxNewTokens, ceilDiv(length, 2)));
          return { prompt, windows: [], tokens: prompt.length + 1, terms: 0, truncated: prompt.length < whole.length };
        }
        const { windows, truncated } = sequencesOf(row);
        return {
          windows,
          tokens: sum(windows.map(({ ids }) => ids.length)),
          terms: sum(windows.map(termsOf)),
          truncated,
        };
      },
      loss: (examples, random) =>
        languageLoss(
          backbone,
          head,
          examples.flatMap(({ windows }) => windows),
          random,
        ),
      async predict(examples, signal) {
        const prompts = examples.flatMap(({ prompt }) => (prompt === undefined ? [] : [prompt]));
        const { maxNewTokens, maxTokens } = settings;
        const written = prompts.length
          ? await write(decoder, tokenizer, checkpoint, prompts, { maxNewTokens, signal })
          : [];
        const losses = await lossesOf(
          backbone,
          head,
          parameters.device,
          examples.flatMap(({ windows }) => windows),
          maxTokens,
        );
        return examples.map(({ prompt, windows, terms, truncated }) => {
          if (prompt === undefined)
            return { loss: terms ? sum(losses.splice(0, windows.length)) / terms : null, tokens: terms, truncated };
          const [{ text, ended }] = written.splice(0, 1);
          return { completion: text, unfinished: !ended, truncated };
        });
      },
    };
  },

  score(rows, predictions) {
    const tokens = sum(predictions.map((one) => one.tokens ?? 0));
    if (!tokens || predictions.some((one) => one.tokens === undefined))
      throw new InputError(
        'lm is scored on rows that have a text of two tokens or more, or a prompt and its completion.',
      );
    const loss = sum(predictions.map((one) => (one.loss ?? 0) * (one.tokens ?? 0))) / tokens;
    const truncated = predictions.filter((one) => one.truncated).length;
    return { loss, perplexity: Math.exp(loss), tokens, rows: rows.length, truncated };
  },
};
