// One self-contained HTML page, with no script: which target beats which on what aspect, each count opening its sentences.

import { counted, groupBy } from '../numbers';
import { escapeMarkup } from '../text/markup';
import { plainOf } from '../text/plain';
import type { Comparison, Span } from './analyze';

interface Finding {
  /** The winner first, unless it is a tie. */
  names: string[];
  tie: boolean;
  aspect: string;
  evidence: Comparison[];
}

const STYLE = `
:root { color-scheme: light dark; --first: #0072b2; --second: #d55e00; --aspect: #009e73; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 1.5rem 0 0.25rem; }
summary { display: grid; grid-template-columns: 3fr 2fr; gap: 1rem; align-items: center; padding: 0.2rem 0.4rem; cursor: pointer; }
summary:hover, details[open] > summary { background: #8882; }
.bar { display: inline-block; height: 0.8em; margin-right: 0.5em; background: var(--first); }
.tie .bar { background: #888; }
ul { margin: 0.25rem 0 0.75rem; }
small { opacity: 0.7; }
mark { color: inherit; background: color-mix(in srgb, var(--colour) 25%, transparent); border-bottom: 2px solid var(--colour); }
.first { --colour: var(--first); } .second { --colour: var(--second); } .aspect { --colour: var(--aspect); }`;

/** "The Civic" and "civic" are counted as one. */
const fold = (text: string) => text.toLowerCase().replace(/\s+/g, ' ').replace(/^the /, '');
const nameOf = (span: Span | null) => (span ? plainOf(span.text).text : '(others)');

/** The targets with the winner first or, in a tie, in alphabetical order. */
function ranked({ targets, opinion }: Comparison) {
  const flips =
    opinion === 'same'
      ? Boolean(targets[1]) && fold(nameOf(targets[0])) > fold(nameOf(targets[1]))
      : opinion === 'worse';
  return flips ? targets.toReversed() : targets;
}

/** The sentence with its elements marked. Where two overlap, the earlier one is. */
function highlighted(comparison: Comparison): string {
  const { sentence, sentenceStart, aspect } = comparison;
  const marks = [...ranked(comparison), aspect].flatMap((span, i) =>
    span ? { ...span, role: ['first', 'second', 'aspect'][i] } : [],
  );
  let [html, done] = ['', 0];
  for (const { start, end, text, role } of marks.sort((a, b) => a.start - b.start)) {
    if (start - sentenceStart < done) continue;
    html += `${escapeMarkup(sentence.slice(done, start - sentenceStart))}<mark class="${role}">${escapeMarkup(text)}</mark>`;
    done = end - sentenceStart;
  }
  return html + escapeMarkup(sentence.slice(done));
}

function grouped<Item>(items: Item[], keyOf: (item: Item) => string): Item[][] {
  return groupBy(items, keyOf).sort((a, b) => b.length - a.length);
}

const findingOf = (evidence: Comparison[]): Finding => ({
  names: ranked(evidence[0]).map(nameOf),
  tie: evidence[0].opinion === 'same',
  aspect: evidence[0].aspect?.text ?? 'Overall',
  evidence,
});

const keyOf = (comparison: Comparison) =>
  JSON.stringify([...ranked(comparison).map(nameOf).map(fold), comparison.opinion === 'same']);

function draw({ names, tie, evidence }: Finding, most: number): string {
  const [first, second] = names.map((name) => `<bdi><b>${escapeMarkup(name)}</b></bdi>`);
  const bar = `<span class="bar" style="width: ${((85 * evidence.length) / most).toFixed(1)}%"></span>${evidence.length}`;
  const items = evidence.map(
    (each) =>
      `<li><bdi>${highlighted(each)}</bdi> <small>${escapeMarkup(`document ${each.document}, score ${each.score.toFixed(2)}`)}</small></li>`,
  );
  return `<details${tie ? ' class="tie"' : ''}><summary><span>${first} ${tie ? 'ties with' : 'beats'} ${second}</span><span>${bar}</span></summary>\n<ul>${items.join('\n')}</ul></details>`;
}

/** Yields the page in pieces, since a large corpus's may be longer than a string can be. */
export function* htmlReport(source: string, comparisons: Comparison[]): Generator<string> {
  const aspects = grouped(comparisons, ({ aspect }) => fold(aspect?.text ?? '')).map((some) =>
    grouped(some, keyOf).map(findingOf),
  );
  const most = aspects.reduce((largest, [{ evidence }]) => Math.max(largest, evidence.length), 1);
  yield `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Who beats whom</title><style>${STYLE}</style>
<h1>Who beats whom</h1>
<p>${counted(comparisons.length, 'comparison')} in ${escapeMarkup(source)}, model-labelled. Open a count to see its sentences, with the
<mark class="first">winner</mark>, the <mark class="second">other target</mark> and the <mark class="aspect">aspect</mark> marked.</p>`;
  for (const findings of aspects) {
    yield `<h2>${escapeMarkup(findings[0].aspect)}</h2>`;
    for (const finding of findings) yield draw(finding, most);
  }
  yield '</html>';
}
