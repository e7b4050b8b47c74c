export function range(count: number): number[] {
  const values: number[] = [];
  while (values.length + 1 <= count) values.push(values.length);
  return values;
}

/** Many times faster than `flat`, which matters for a batch's tokens. */
export function joined<Item>(lists: readonly (readonly Item[])[]): Item[] {
  const items: Item[] = [];
  for (const list of lists) for (const item of list) items.push(item);
  return items;
}

/** Groups come in the order of their first items. */
export const groupBy = <Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[][] => [
  ...Map.groupBy(items, (item) => keyOf(item)).values(),
];

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export const product = (values: readonly number[]): number => values.reduce((total, value) => total * value, 1);

export const ceilDiv = (value: number, divisor: number): number => Math.ceil(value / divisor);

export const roundUp = (value: number, multiple: number): number => ceilDiv(value, multiple) * multiple;

/** The value that is this share of the way from the smallest to the largest, by rank. */
export const quantile = (values: readonly number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))];

export const median = (values: readonly number[]): number => quantile(values, 0.5);

/** Where each run starts when runs of these lengths lie end to end, and then where the last one ends. */
export function offsetsOf(lengths: readonly number[]): number[] {
  const offsets = [0];
  for (const [index, length] of lengths.entries()) offsets.push(offsets[index] + length);
  return offsets;
}

/** NaN if any value is. */
export function largestMagnitude(values: ArrayLike<number>): number {
  let largest = 0;
  for (let i = 0; i < values.length; i++) largest = Math.max(largest, Math.abs(values[i]));
  return largest;
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
