export const range = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export const product = (values: readonly number[]): number => values.reduce((total, value) => total * value, 1);

export const ceilDiv = (value: number, divisor: number): number => Math.ceil(value / divisor);

export const roundUp = (value: number, multiple: number): number => ceilDiv(value, multiple) * multiple;

export const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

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
