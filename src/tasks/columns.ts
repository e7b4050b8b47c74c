// The table that CORT and GCRE-GPT share: a sentence, two targets, an aspect and a label.

import type { Column } from '../formats/headers';
import { columnName } from '../train/settings';
import type { Row } from '../train/task';

const USUAL_NAMES = {
  sentence: ['sentence', 'text'],
  target1: ['object_a', 'target1'],
  target2: ['object_b', 'target2'],
  aspect: ['aspect'],
  label: ['most_frequent_label', 'label'],
};

export const columnSettings = {
  sentenceColumn: columnName,
  target1Column: columnName,
  target2Column: columnName,
  aspectColumn: columnName,
  labelColumn: columnName,
};

export interface SentenceRow extends Row {
  sentence: string;
}

export const usualColumns = <Key extends keyof typeof USUAL_NAMES>(keys: Key[]) =>
  Object.fromEntries(keys.map((key) => [key, { names: USUAL_NAMES[key], optional: key === 'aspect' }])) as Record<
    Key,
    Column
  >;

/** An empty cell is a missing element, and so is `nan`, which is how pandas and CORT's reversed test file spell one. */
export const element = (cell: string): string | undefined => (cell && cell !== 'nan' ? cell : undefined);
