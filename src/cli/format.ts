// Text for a terminal.

import type { Scores } from '../train/task';

/** Messages quote users' files, whose control characters must not reach the terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n]|[\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');

/** JSON leaves some control characters bare, and a terminal obeys them. */
export const jsonLine = (value: unknown): string =>
  JSON.stringify(value).replace(
    /[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

export function formatTable(rows: string[][]): string {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  return printable(
    rows
      .map((row) =>
        row
          .map((cell, column) => cell.padEnd(widths[column]))
          .join('  ')
          .trimEnd(),
      )
      .join('\n'),
  );
}

/** At least three digits, and no exponent. */
export const figure = (value: number): string => value.toFixed(value >= 100 ? 0 : value >= 10 ? 1 : value >= 1 ? 2 : 3);

export const percent = (share: number): string => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

export function formatDuration(seconds: number): string {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  return whole < 3600
    ? `${Math.floor(whole / 60)}m ${whole % 60}s`
    : `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
}

/** Each figure as a name and a value. Those of a group, such as F1 per class, get the group's name first. */
export function scoreEntries(scores: Scores): string[][] {
  return Object.entries(scores).flatMap(([name, value]) => {
    if (typeof value !== 'number' && typeof value !== 'object') return [[name, String(value)]];
    if (typeof value !== 'number')
      return scoreEntries(value as Scores).map(([inner, text]) => [`${name}.${inner}`, text]);
    return [[name, /^(rows|tokens|truncated|unfinished)$/.test(name) ? String(value) : value.toFixed(3)]];
  });
}
