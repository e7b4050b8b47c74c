// Gives a text, or a pair of texts, one of the labels in the data. The model is transformers' for sequence classification.

import { z } from 'zod';
import { check, optional, TEXT } from '../arguments';
import { scope } from '../autograd/tape';
import { InputError } from '../errors';
import { addClassifier, inheritedBy } from '../models/classifier';
import { classifierConfig, LabelNames, labelsOf, MAX_LABELS, OUTPUTS } from '../models/labels';
import type { Tokens } from '../models/model';
import { endOf } from '../models/writer';
import { groupBy } from '../numbers';
import { sigmoid } from '../ops/core/elementwise';
import { crossEntropy } from '../ops/cross-entropy';
import { notFinite } from '../ops/decoding';
import { softmax } from '../ops/softmax';
import { classificationScores } from '../train/metrics';
import { columnName, count, flag, rateFor, TrainSettings } from '../train/settings';
import type { Example, Row, Task } from '../train/task';
import { readColumns } from './table';

const ClassifySettings = TrainSettings.extend({
  /** In the order of the logits. By default those in the data. The command line gives them with commas. */
  labels: z.preprocess(
    (value) => (typeof value === 'string' ? value.split(',').map((label) => label.trim()) : value),
    LabelNames,
  ),
  output: z.enum(OUTPUTS).default('softmax'),
  /** In tokens. By default the model's own limit. */
  maxLength: count(2 ** 20).optional(),
  freezeWords: flag.default(false),
  /** Whether the model was trained on pairs, and so whether a table's second text is needed or passed over. */
  pairs: flag.optional(),
  textColumn: columnName,
  text2Column: columnName,
  labelColumn: columnName,
});
export type ClassifySettings = z.output<typeof ClassifySettings>;

export interface ClassifyRow extends Row {
  text: string;
  text2?: string;
  label?: string;
}

export interface ClassifyExample extends Example, Tokens {
  label?: number;
}

/** A row with no text has no answer. */
export interface ClassifyPrediction {
  label: string | null;
  score: number | null;
  probabilities: Record<string, number> | null;
  truncated: boolean;
}

/** "Spam" and "spam" are one label, and so are 1 and 1.0. */
const keyOf = (label: string) =>
  String(label)
    .trim()
    .normalize()
    .toLowerCase()
    .replace(/^(-?\d+)\.0+$/, '$1');

/** Each in its commonest spelling, sorted. A checkpoint that has the same ones keeps its order, and so its head. */
function labelsIn(rows: readonly ClassifyRow[], own: string[] = []): string[] {
  const given = rows.flatMap(({ label }) => (label === undefined ? [] : String(label)));
  const commonest = (spellings: string[]) =>
    groupBy(spellings, String).reduce((a, b) => (b.length > a.length ? b : a))[0];
  const labels = groupBy(given, keyOf)
    .map(commonest)
    .sort(new Intl.Collator('en', { numeric: true }).compare);
  if (labels.length < 2 || labels.length > MAX_LABELS || (labels.length > 20 && labels.length > given.length / 2))
    throw new InputError(
      `The ${given.length} rows have ${labels.length === 1 ? 'only one label' : `${labels.length} labels`}. A classifier needs 2 to ${MAX_LABELS}, each on several rows. Name the right column with --set labelColumn=NAME.`,
    );
  return `${own.map(keyOf).sort()}` === `${labels.map(keyOf).sort()}` ? own : labels;
}

/** Finds a row's label among these by its name or, if they have no numbers for names, by its number. */
function indexer(labels: string[]): (row: ClassifyRow) => number {
  const numbered = labels.some((label) => /^\d+$/.test(keyOf(label)))
    ? []
    : labels.map((_, id) => [String(id), id] as const);
  const byKey = new Map([...numbered, ...labels.map((label, id) => [keyOf(label), id] as const)]);
  const byName = new Map(labels.map((label, id) => [label, id]));
  return ({ label, where = 'A row' }) => {
    const id = label === undefined ? undefined : (byName.get(label) ?? byKey.get(keyOf(label)));
    if (id !== undefined) return id;
    const fault =
      label === undefined ? 'there is no label' : `unknown label ${JSON.stringify(String(label).slice(0, 40))}`;
    throw new InputError(
      `${where}: ${fault}. The model's are ${labels.slice(0, 20).join(', ')}; correct the row, or remove it.`,
    );
  };
}

export const classify: Task<ClassifySettings, ClassifyRow, ClassifyExample, ClassifyPrediction> = {
  name: 'classify',
  schema: ClassifySettings,
  adjustable: ['maxLength'],
  selectBy: 'macroF1',

  defaults: ({ architecture, config }, given, rows) => ({
    // A few hundred rows need more passes to take enough steps.
    epochs: rows.length < 2000 ? 5 : 3,
    lr: rateFor(architecture.hiddenSize, 3e-5, 1e-3),
    labels: given.labels ?? labelsIn(rows, labelsOf(config)?.labels),
    pairs: rows.length ? rows.some(({ text2 }) => text2) : undefined,
  }),

  async read(source, options) {
    const { columns: given, trainedColumns: trained } = options;
    const seconds = ['text2', 'text_pair', 'sentence2', 'hypothesis'];
    // A classifier from elsewhere does not say whether it takes pairs.
    const { pairs, textColumn = '' } = { ...trained, ...given };
    const alone = pairs === false || (seconds.includes(String(textColumn).toLowerCase()) && !given?.text2Column);
    const columns = {
      text: { names: ['text', 'sentence', 'text1', 'sentence1', 'premise', 'review'] },
      ...(!alone && { text2: { names: seconds, optional: !pairs } }),
      ...(options.labelled && { label: { names: ['label', 'labels', 'class', 'category', 'most_frequent_label'] } }),
    };
    return (await readColumns<string>(source, columns, options)).map(({ origin, cells: { text, text2, label } }) => {
      if (label === '') throw new InputError(`${origin.where}: the label is empty. Correct the row, or remove it.`);
      return { ...origin, text, text2: text2 || undefined, label };
    });
  },

  build(parameters, architecture, tokenizer, settings, checkpoint) {
    const { labels, output } = settings;
    const maxLength = Math.min(settings.maxLength ?? Number.POSITIVE_INFINITY, architecture.maxLength);
    const { backbone } = parameters.pretrained(() => architecture.build(parameters, settings));
    const logits = addClassifier(parameters, architecture, backbone, labels.length, settings.dropout);
    const activate = { softmax, sigmoid, none: undefined }[output];
    const indexOf = indexer(labels);
    return {
      config: classifierConfig(architecture, labels),
      inherits: inheritedBy(checkpoint, labels),
      encode(row) {
        const { text, text2 } = row;
        check('classify', 'text', text, TEXT);
        check('classify', 'text2', text2, optional(TEXT));
        const { ids: framed, types, truncated } = tokenizer.frame(text2 ? [text, text2] : text, maxLength);
        const ids = framed.length ? framed : [endOf(tokenizer)];
        return {
          ids,
          types,
          label: row.label === undefined ? undefined : indexOf(row),
          tokens: ids.length,
          terms: 1,
          truncated,
        };
      },
      loss(examples, random) {
        if (output !== 'softmax' || labels.length < 2)
          throw new InputError('classify trains only a softmax over two labels or more.');
        return crossEntropy(
          logits(examples, { random }),
          examples.map(({ label }) => label ?? indexOf({ text: '' })),
        );
      },
      async predict(examples) {
        const values = await scope(parameters.device, () => (activate?.(logits(examples)) ?? logits(examples)).read());
        if (!values.every(Number.isFinite)) throw notFinite();
        return examples.map(({ truncated }, i) => {
          const row = Array.from(values.subarray(i * labels.length, (i + 1) * labels.length));
          const score = Math.max(...row);
          const probabilities = Object.fromEntries(labels.map((label, id) => [label, row[id]]));
          return { label: labels[row.indexOf(score)], score, probabilities, truncated };
        });
      },
    };
  },

  review: ({ text, text2 }, answer) =>
    text.trim() || text2?.trim() ? answer : { ...answer, label: null, score: null, probabilities: null },

  score(rows, predictions) {
    const labels = Object.keys(predictions.find(({ probabilities }) => probabilities)?.probabilities ?? {});
    if (labels.length < 2)
      throw new InputError('This model gives a score, and no choice of labels to check. Use predict.');
    const gold = rows.map(indexer(labels)).map((id) => labels[id]);
    return {
      ...classificationScores(
        labels,
        gold,
        predictions.map(({ label }) => label ?? ''),
      ),
      rows: rows.length,
      truncated: predictions.filter(({ truncated }) => truncated).length,
    };
  },
};
