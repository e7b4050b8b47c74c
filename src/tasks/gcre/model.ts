// GCRE-GPT: one causal model over "sentence prompt <|endoftext|> relations <|endoftext|>", with a loss on the relations.

import { check, TEXT } from '../../arguments';
import { InputError } from '../../errors';
import { allowedAlong } from '../../models/constraint';
import { generate } from '../../models/decoding';
import { languageLoss } from '../../models/loss';
import type { Architecture } from '../../models/model';
import { search } from '../../models/search';
import type { Parameters } from '../../nn/parameters';
import type { Random } from '../../nn/random';
import { findLoosely } from '../../text/phrases';
import type { Tokenizer } from '../../text/tokenizer';
import type { Example, TaskModel } from '../../train/task';
import { type Extracted, MARKS, readRelations, readUnfiltered, writeRelations } from './format';
import { type MarkIds, relationGrammar } from './grammar';
import { likelyRelations } from './likely';
import type { GcreRow, Relation } from './rows';
import type { GcreSettings } from './settings';

export interface GcreExample extends Example {
  /** As much of the sentence as the model sees. */
  sentence: string;
  input: number[];
  /** Empty for a row with no labels. */
  output: number[];
}

export interface GcrePrediction {
  relations: Extracted[];
  /** Whether the sentence was shortened to fit the model. */
  truncated: boolean;
  /** Whether the output reached its limit without ending, so that later relations may be missing. */
  unfinished: boolean;
}

/** No token is longer than this many characters, so text past `tokens` times this is never read. */
const LONGEST_TOKEN = 128;

/** The share of the threshold down to which an output is followed. */
const FLOOR = 0.1;

/** The start of the sentence that fits in `room` tokens, in whole words if it has any. */
function fitted(
  tokenizer: Tokenizer,
  sentence: string,
  room: number,
): { text: string; ids: number[]; truncated: boolean } {
  const whole = sentence.toWellFormed().trimEnd();
  const encode = (text: string) => tokenizer.encode(` ${text.trimStart()}`);
  const ids = encode(whole.slice(0, (room + 1) * LONGEST_TOKEN));
  if (ids.length <= room && whole.length <= room * LONGEST_TOKEN) return { text: whole, ids, truncated: false };
  const fits = whole.length - whole.trimStart().length + tokenizer.decode(ids.slice(0, room)).length - 1;
  const words = whole.slice(0, whole.lastIndexOf(' ', fits) + 1).trimEnd();
  const text =
    words ||
    whole
      .slice(0, fits - 1)
      .replace(/[\ud800-\udbff]$/, '')
      .trimEnd();
  return { text, ids: encode(text).slice(0, room), truncated: true };
}

export function gcreModel(
  parameters: Parameters,
  architecture: Architecture,
  tokenizer: Tokenizer,
  settings: GcreSettings,
): TaskModel<GcreRow, GcreExample, GcrePrediction> {
  if (architecture.kind === 'encoder' || !tokenizer.byteLevel)
    throw new InputError(
      'GCRE-GPT needs a decoder with a byte-level vocabulary, such as distilbert/distilgpt2. For an encoder, use --set method=spans.',
    );
  const { backbone, addHead } = parameters.pretrained(() => architecture.build(parameters, settings));
  const head = parameters.pretrained(addHead);
  const endId = tokenizer.special('eos_token', '<|endoftext|>');
  const marks = Object.fromEntries(
    Object.entries(MARKS).map(([name, text]) => [name, tokenizer.encode(text)]),
  ) as MarkIds;
  const prompt = [...(settings.prompt ? tokenizer.encode(` ${settings.prompt}`) : []), endId];
  const maxOutput = Math.min(settings.maxOutput, architecture.maxLength >> 1);
  const room = architecture.maxLength - prompt.length - maxOutput;
  if (room < 2)
    throw new InputError(
      `The prompt leaves no room for a sentence in the model's ${architecture.maxLength} tokens. Shorten it.`,
    );

  const decoder = { parameters, architecture, backbone, head };
  const grammarOf = ({ sentence }: GcreExample) => relationGrammar(sentence, tokenizer, marks, endId);

  /** As many whole relations as fit, then the end. */
  function outputOf(sentence: string, relations: Relation[]) {
    const ids: number[] = [];
    for (const pieces of writeRelations(sentence, relations)) {
      const more = [...(ids.length ? marks.next : []), ...pieces.flatMap((piece) => tokenizer.encode(piece))];
      if (ids.length + more.length >= maxOutput) return { ids: [...ids, endId], cut: true };
      ids.push(...more);
    }
    return { ids: [...ids, endId], cut: false };
  }

  function encode({ sentence, relations }: GcreRow): GcreExample {
    check('GCRE-GPT', 'sentence', sentence, TEXT);
    const { text, ids, truncated } = fitted(tokenizer, sentence, room);
    const isSeen = ({ targets, aspect }: Relation) =>
      !truncated || [...targets, aspect].every((element) => !element || findLoosely(text, element));
    const output = relations ? outputOf(text, relations.filter(isSeen)) : { ids: [], cut: false };
    const input = [...ids, ...prompt];
    const terms = output.ids.length;
    return {
      sentence: text,
      input,
      output: output.ids,
      tokens: input.length + Math.max(terms - 1, 0),
      terms,
      truncated: truncated || output.cut,
    };
  }

  function loss(examples: GcreExample[], random?: Random) {
    const batch = examples.map(({ input, output }) => {
      if (!output.length) throw new RangeError('GCRE-GPT needs relations on every row that it trains on');
      return { ids: [...input, ...output.slice(0, -1)], labels: [...input.slice(1).map(() => undefined), ...output] };
    });
    const allowed = settings.constrainLoss
      ? examples.flatMap((example) => allowedAlong(grammarOf(example), example.output))
      : undefined;
    return languageLoss(backbone, head, batch, random, allowed);
  }

  async function greedy(examples: GcreExample[], signal?: AbortSignal) {
    const constraints = settings.decoding === 'constrained' ? examples.map(grammarOf) : undefined;
    const outputs = await generate(
      decoder,
      examples.map(({ input }) => input),
      { maxNewTokens: maxOutput, endId, constraints, signal },
    );
    return examples.map(({ sentence, truncated }, i) => {
      const { ids, ended } = outputs[i];
      const read = settings.decoding === 'free' ? readUnfiltered : readRelations;
      return { relations: read(sentence, tokenizer.decode(ids), ended), truncated, unfinished: !ended };
    });
  }

  async function likely(examples: GcreExample[], signal?: AbortSignal) {
    const { threshold } = settings;
    const outcomes = await search(
      decoder,
      examples.map(({ input }) => input),
      { maxNewTokens: maxOutput, endId, constraints: examples.map(grammarOf), floor: FLOOR * threshold, signal },
    );
    return examples.map(({ sentence, truncated }, i) => {
      const readings = outcomes[i].map(({ ids, ended, probability }) => ({
        relations: readRelations(sentence, tokenizer.decode(ids), ended),
        probability,
      }));
      const unfinished = outcomes[i].some(({ ids }) => ids.length === maxOutput);
      return { relations: likelyRelations(readings, threshold), truncated, unfinished };
    });
  }

  return { encode, loss, predict: settings.decoding === 'likely' ? likely : greedy };
}
