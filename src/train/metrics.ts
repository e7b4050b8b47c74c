import { sum } from '../numbers';

export interface F1 {
  precision: number;
  recall: number;
  f1: number;
}

const ratio = (part: number, whole: number) => (whole ? part / whole : 0);

export function f1Of(correct: number, predicted: number, gold: number): F1 {
  return {
    precision: ratio(correct, predicted),
    recall: ratio(correct, gold),
    f1: ratio(2 * correct, predicted + gold),
  };
}

export const share = <Item>(items: readonly Item[], holds: (item: Item, index: number) => boolean): number =>
  ratio(items.filter(holds).length, items.length);

/** `f1` and its mean cover the classes that occur in the gold labels. */
export function classificationScores<Label extends string>(
  classes: readonly Label[],
  gold: readonly Label[],
  predicted: readonly Label[],
) {
  const occurrences = (labels: readonly Label[], label: Label) => labels.filter((other) => other === label).length;
  const correct = gold.filter((label, i) => label === predicted[i]);
  const perClass = classes
    .filter((label) => gold.includes(label))
    .map(
      (label) =>
        [label, f1Of(occurrences(correct, label), occurrences(predicted, label), occurrences(gold, label)).f1] as const,
    );
  return {
    accuracy: ratio(correct.length, gold.length),
    macroF1: ratio(sum(perClass.map(([, f1]) => f1)), perClass.length),
    f1: Object.fromEntries(perClass),
  };
}
