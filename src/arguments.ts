// Checks the arguments of public calls, which plain JavaScript can get wrong in any way. They are cheap enough for every op.

import { InputError } from './errors';

export interface Rule {
  /** Completes "must be". */
  expected: string;
  holds(value: never): unknown;
}

export const rule = <Value = unknown>(expected: string, holds: (value: Value) => unknown): Rule => ({
  expected,
  holds,
});

export const oneOf = (values: readonly unknown[]) => rule(values.join(' or '), (value) => values.includes(value));

export const instanceOf = (type: { prototype: object }, expected: string) =>
  rule(expected, (value: object) => Object.prototype.isPrototypeOf.call(type.prototype, value));

export const optional = ({ expected, holds }: Rule) =>
  rule(expected, (value: never) => value === undefined || holds(value));

export const listOf = ({ expected, holds }: Rule) =>
  rule(
    `an array, each of whose items is ${expected}`,
    (value: never[]) => Array.isArray(value) && value.findIndex((item) => !holds(item)) < 0,
  );

/** For what is known by its methods, such as a folder. */
export const having = (expected: string, ...keys: string[]) =>
  rule(expected, (value: Record<string, unknown>) => keys.every((key) => value?.[key] !== undefined));

export const ANYTHING = rule('anything', () => true);
export const BOOLEAN = oneOf([true, false]);
export const TEXT = rule('a string', (value) => typeof value === 'string');
export const FUNCTION = rule('a function', (value) => typeof value === 'function');
export const OBJECT = rule('a plain object', (value) => value?.constructor === Object);
export const NUMBER = rule('a finite number', Number.isFinite);
export const NOT_NEGATIVE = rule('a number from 0 up', (value: number) => Number.isFinite(value) && value >= 0);
export const FRACTION = rule(
  'a number from 0 to below 1',
  (value: number) => Number.isFinite(value) && value >= 0 && value < 1,
);
export const INDEX = rule('a whole number from 0 up', (value: number) => Number.isInteger(value) && value >= 0);
export const COUNT = rule('a whole number from 1 up', (value: number) => Number.isInteger(value) && value > 0);
export const HOOKS = { signal: having('an AbortSignal', 'aborted'), onProgress: FUNCTION };

function describe(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 40));
  if (value instanceof Promise) return 'a promise. Await it';
  if (Array.isArray(value)) return `[${value.slice(0, 4).map(describe).join(', ')}${value.length > 4 ? ', …' : ''}]`;
  if (typeof value !== 'object' && typeof value !== 'function') return String(value);
  const kind = value?.constructor?.name.replace(/^_/, '');
  return kind ? `of type ${kind}${value && 'dtype' in value ? ` (${value.dtype})` : ''}` : 'null';
}

export function check(call: string, name: string, value: unknown, { expected, holds }: Rule): void {
  if (!holds(value as never)) throw new InputError(`${call}: ${name} must be ${expected}, but is ${describe(value)}.`);
}

/** Any option may be undefined. One that has no rule is a mistake, since it would be ignored. */
export function checkOptions(call: string, options: object, rules: Record<string, Rule>): void {
  if (options?.constructor !== Object) check(call, 'the options', options, OBJECT);
  for (const name in options) {
    const value = options[name as keyof object];
    if (value === undefined) continue;
    if (!Object.hasOwn(rules, name))
      throw new InputError(`${call} has no option "${name}". It has ${Object.keys(rules).join(', ')}.`);
    check(call, name, value, rules[name]);
  }
}
