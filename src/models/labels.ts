// What config.json says of a classifier.

import { z } from 'zod';
import { rule } from '../arguments';
import { validate } from '../formats/files';
import { range } from '../numbers';
import type { Architecture } from './model';

export const MAX_LABELS = 4096;
export const LabelNames = z
  .array(z.string())
  .min(1)
  .max(MAX_LABELS)
  .refine((labels) => new Set(labels).size === labels.length, 'No two labels may be the same');
export const LABELS = rule(
  `an array of 1 to ${MAX_LABELS} different strings`,
  (labels) => LabelNames.safeParse(labels).success,
);

const CLASS = 'ForSequenceClassification';

/** The fields of config.json that make a model a classifier with these labels. */
export const classifierConfig = ({ classes }: Architecture, labels: readonly string[]) => ({
  architectures: [classes.start + CLASS],
  id2label: { ...labels },
  label2id: Object.fromEntries(labels.map((label, id) => [label, id])),
  num_labels: labels.length,
  problem_type: labels.length > 1 ? 'single_label_classification' : null,
});

const Labels = z.object({
  id2label: z.record(z.string(), z.coerce.string()).nullish(),
  num_labels: z.int().min(1).max(MAX_LABELS).nullish(),
  problem_type: z.enum(['single_label_classification', 'multi_label_classification', 'regression']).nullish(),
});

export const unnamedLabels = (count: number): string[] => range(count).map((id) => `LABEL_${id}`);

/** What turns logits into scores. */
export const OUTPUTS = ['softmax', 'sigmoid', 'none'] as const;

/** A classifier's labels, and the output that transformers' pipeline gives it. Undefined for any other model. */
export function labelsOf(
  config: Record<string, unknown>,
): { labels: string[]; output: (typeof OUTPUTS)[number] } | undefined {
  if (!String(config.architectures).endsWith(CLASS)) return undefined;
  const { id2label, num_labels, problem_type } = validate(Labels, config, 'config.json');
  const labels = unnamedLabels(num_labels ?? (Object.keys(id2label ?? {}).length || 2)).map(
    (name, id) => id2label?.[id] ?? name,
  );
  if (problem_type === 'regression') return { labels, output: 'none' };
  return {
    labels,
    output: problem_type === 'multi_label_classification' || labels.length === 1 ? 'sigmoid' : 'softmax',
  };
}
