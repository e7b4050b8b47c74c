// The formats that `analyze` prints. In each, users' text stays text.

import Papa from 'papaparse';
import type { Comparison } from '../analyze/analyze';
import { htmlReport } from '../analyze/report';
import { plainOf } from '../text/plain';
import { jsonLine, printable } from './format';

type Comparisons = AsyncIterable<Comparison>;

/** Columns have fixed widths, since rows are printed as they come. */
async function* table(comparisons: Comparisons) {
  const widths = [8, 22, 7, 22, 18];
  const line = (cells: string[]) =>
    printable(cells.map((cell, i) => cell.replace(/\s+/g, ' ').padEnd(widths[i] ?? 0)).join('  '));
  yield line(['document', 'target', 'is', 'than', 'in', 'score']);
  for await (const { document, targets, names, aspect, opinion, score } of comparisons) {
    const [first, second, topic] = [...targets, aspect].map(
      (span, i) => names[i] ?? (span ? plainOf(span.text).text : '-'),
    );
    yield line([String(document), first, opinion, second, topic, score.toFixed(2)]);
  }
}

async function* jsonl(comparisons: Comparisons) {
  for await (const comparison of comparisons) yield jsonLine(comparison);
}

async function* csv(comparisons: Comparisons) {
  const line = (cells: unknown[]) =>
    Papa.unparse([cells.map((cell) => (typeof cell === 'string' ? printable(cell.replace(/\r?\n|\t/g, ' ')) : cell))], {
      // The library's own pattern misses a cell with a line separator in it.
      escapeFormulae: /^[=+\-@\t\r]/,
    });
  const elements = ['target1', 'target2', 'aspect'];
  yield line([
    'document',
    'sentence',
    ...elements,
    'opinion',
    'score',
    ...elements.flatMap((name) => [`${name}_start`, `${name}_end`]),
    'name1',
    'name2',
    'product',
  ]);
  for await (const { document, product, sentence, targets, names, aspect, opinion, score } of comparisons) {
    const spans = [...targets, aspect];
    yield line([
      document,
      sentence,
      ...spans.map((span) => span?.text),
      opinion,
      score,
      ...spans.flatMap((span) => [span?.start, span?.end]),
      ...names,
      product,
    ]);
  }
}

async function* html(comparisons: Comparisons, source: string) {
  const all = await Array.fromAsync(comparisons);
  for (const piece of htmlReport(source, all)) yield printable(piece.replace(/[\t\r]/g, ' '));
}

export const FORMATS = { table, jsonl, csv, html };
