// The runs behind the papers' tables: settings of the two tasks, under names that two tables can share.

import { MAY_CHANGE } from '../train/record';
import type { Given } from '../train/settings';

export const MODELS = {
  roberta: 'FacebookAI/roberta-base',
  bert: 'google-bert/bert-base-uncased',
  xlnet: 'xlnet/xlnet-base-cased',
  gpt2: 'openai-community/gpt2',
  minilm: 'sentence-transformers/all-MiniLM-L6-v2',
  distilgpt2: 'distilbert/distilgpt2',
};

/** What makes a row's method what it is. Exchanging names is part of our recipe for CORT, and no baseline's. */
const METHODS = {
  cort: { task: 'cort', settings: { head: 'linear' } },
  'cort-verbalizer': { task: 'cort', settings: { head: 'verbalizer' } },
  'without-module': { task: 'cort', settings: { without: 'module' } },
  'without-mirror': { task: 'cort', settings: { without: 'mirror' } },
  'without-cls': { task: 'cort', settings: { without: 'cls' } },
  'without-mask': { task: 'cort', settings: { without: 'mask' } },
  prompt: { task: 'cort', settings: { method: 'prompt', rename: 0 } },
  'prompt-swap': { task: 'cort', settings: { method: 'prompt', rename: 0, swap: true } },
  'fine-tuning': { task: 'cort', settings: { method: 'fine-tuning', rename: 0 } },
  'fine-tuning-swap': { task: 'cort', settings: { method: 'fine-tuning', rename: 0, swap: true } },
  'multi-stage': { task: 'cort', settings: { method: 'multi-stage', rename: 0 } },
  gcre: { task: 'gcre', settings: {} },
  'gcre-likely': { task: 'gcre', settings: { constrainLoss: true, substitute: 0.3, decoding: 'likely' } },
  plain: { task: 'gcre', settings: { prompt: '', decoding: 'free' } },
  tagger: { task: 'gcre', settings: { method: 'tagger' } },
  crf: { task: 'gcre', settings: { method: 'crf' } },
} satisfies Record<string, { task: string; settings: Given }>;
export type Method = keyof typeof METHODS;

interface Recipe {
  task: string;
  model: string;
  data?: string;
  settings: Given;
}

/** Where the papers' own models and methods depart from `train`'s defaults. */
const RECIPES: Recipe[] = [
  { task: 'cort', model: MODELS.roberta, settings: { epochs: 4, lr: 2e-5 } },
  { task: 'cort', model: MODELS.bert, settings: { epochs: 4, lr: 5e-5 } },
  { task: 'cort', model: MODELS.xlnet, settings: { epochs: 4, lr: 2e-5 } },
  { task: 'gcre', model: MODELS.gpt2, data: 'camera', settings: { epochs: 8 } },
];

/** And where the verbalizer does. 0.1 is RoBERTa's own dropout. */
const VERBALIZER_RECIPES: Recipe[] = [
  {
    task: 'cort',
    model: MODELS.roberta,
    data: 'compsent-19',
    settings: { epochs: 4, batchSize: 16, dropout: 0.1, rename: 0 },
  },
];

export interface Experiment {
  method: Method;
  /** A hub id or a folder. */
  model: string;
  data: string;
  /** A change to the method, and what it adds to the run's name. */
  variant?: { name: string; settings: Given };
}

export interface PlannedRun {
  /** Its folder. */
  name: string;
  task: string;
  /** `set` is what the user changed, so that such a run never stands in for the plain one. */
  inputs: { model: string; data: string; set?: string };
  settings: Given;
}

/** What may differ between the run that a table asks for and the one that it finds. */
export const INCIDENTAL = [...MAY_CHANGE, 'precision'];

export const describeChanges = (given: Given): string =>
  Object.entries(given)
    .filter(([key]) => !INCIDENTAL.includes(key))
    .map((pair) => pair.join('='))
    .sort()
    .join(', ');

export const slug = (text: string): string => (text.toLowerCase().match(/[a-z0-9]+/g) ?? []).join('-');

/** A hub id may leave out its owner. */
export const knownModel = (model: string): [short: string, id: string] | undefined =>
  Object.entries(MODELS).find(([, id]) =>
    [id, id.split('/')[1]].some((name) => name.toLowerCase() === model.toLowerCase()),
  );

/** What a run's name calls the model, and its id. */
export const modelNamed = (model: string): [short: string, id: string] =>
  knownModel(model) ?? [slug(model.match(/[^/\\]+/g)?.at(-1) ?? model), model];

export function planRun({ method, model, data, variant }: Experiment, seed: number, given: Given): PlannedRun {
  const { task, settings } = METHODS[method];
  const [short, id] = modelNamed(model);
  const name = [method, variant?.name, short, data, seed && `seed-${seed}`].filter(Boolean).join('-');
  const recipes = method === 'cort-verbalizer' ? VERBALIZER_RECIPES : RECIPES;
  const recipe = recipes.find((one) => one.task === task && one.model === id && (one.data ?? data) === data);
  const set = describeChanges(given);
  return {
    name,
    task,
    inputs: { model: id, data, ...(set && { set }) },
    settings: { ...recipe?.settings, ...settings, ...variant?.settings, seed, ...given },
  };
}
