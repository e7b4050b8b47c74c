// One self-contained HTML page, with no script: each product's wins, ties and losses against each rival, which open onto their
// aspects, and those onto their sentences.

import { counted } from '../numbers';
import { escapeMarkup } from '../text/markup';
import type { Comparison } from './analyze';
import { OUTCOMES, type Result, type Standing, standingsOf } from './standings';

const STYLE = `
:root { color-scheme: light dark; --win: #0072b2; --tie: #8a8a8a; --loss: #d55e00; --own: #0072b2; --rival: #d55e00; --aspect: #009e73; }
body { font: 16px/1.45 system-ui, sans-serif; max-width: 56rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h2 { font-size: 1.25rem; margin: 2rem 0 0; } h2 + p { margin: 0 0 0.5rem; }
summary { padding: 0.45rem 0.4rem; cursor: pointer; }
summary:hover, details[open] > summary { background: #8882; }
.row { display: grid; grid-template-columns: minmax(0, 5fr) minmax(0, 4fr) 6.5rem; gap: 0 0.75rem; align-items: center; }
.row > :first-child::before { content: "▸ "; opacity: 0.5; } details[open] > .row > :first-child::before { content: "▾ "; }
.head { padding: 0 0.4rem; font-size: 0.8rem; opacity: 0.7; } .head > :first-child::before { content: none; }
.counts { display: grid; grid-template-columns: repeat(3, 1fr); text-align: right; font-variant-numeric: tabular-nums; }
.bar { display: flex; height: 0.8em; min-width: 3px; } .bar i { background: var(--colour); }
.part > details { margin-left: 1rem; } .more > summary { opacity: 0.7; }
ul { margin: 0.25rem 0 0.75rem; padding-left: 1.2rem; list-style: none; } li { margin: 0.4rem 0; }
li b { color: var(--colour); } small { opacity: 0.7; }
mark { color: inherit; background: color-mix(in srgb, var(--colour) 22%, transparent); border-bottom: 2px solid var(--colour); }
${['win', 'tie', 'loss', 'own', 'rival', 'aspect'].map((name) => `.${name} { --colour: var(--${name}); }`).join(' ')}`;

/** Past so many products, rivals, aspects or sentences, the rest are folded away. */
const SHOWN = 10;

function* listed<Item>(
  items: Item[],
  noun: string,
  draw: (item: Item) => Iterable<string>,
  shown = SHOWN,
): Generator<string> {
  for (const [i, item] of items.entries()) {
    if (i === shown) yield `<details class="more"><summary>${counted(items.length - shown, `more ${noun}`)}</summary>`;
    yield* draw(item);
  }
  if (items.length > shown) yield '</details>';
}

/** The sentence with its elements marked. Where two overlap, the earlier one is. */
function highlighted({ comparison, side }: Result): string {
  const { sentence, sentenceStart, targets, aspect } = comparison;
  const marks = [targets[side], targets[1 - side], aspect].flatMap((span, i) =>
    span ? { ...span, role: ['own', 'rival', 'aspect'][i] } : [],
  );
  let [html, done] = ['', 0];
  for (const { start, end, text, role } of marks.sort((a, b) => a.start - b.start)) {
    if (start - sentenceStart < done) continue;
    html += `${escapeMarkup(sentence.slice(done, start - sentenceStart))}<mark class="${role}">${escapeMarkup(text)}</mark>`;
    done = end - sentenceStart;
  }
  return html + escapeMarkup(sentence.slice(done));
}

const countsOf = (results: Result[]) =>
  OUTCOMES.map((kind) => results.filter(({ outcome }) => outcome === kind).length);

/** A full bar stands for `most` comparisons. */
function row({ title, results }: Standing, most: number): string {
  const counts = countsOf(results);
  const bar = counts.map((count, i) => (count ? `<i class="${OUTCOMES[i]}" style="flex: ${count}"></i>` : '')).join('');
  return `<summary class="row"><bdi>${escapeMarkup(title)}</bdi><span class="bar" style="width: ${((100 * results.length) / most).toFixed(1)}%">${bar}</span><span class="counts">${counts.map((count) => `<span>${count}</span>`).join('')}</span></summary>`;
}

function sentence(result: Result): string[] {
  const { document, score } = result.comparison;
  const origin = escapeMarkup(`document ${document}, score ${score.toFixed(2)}`);
  return [
    `<li><b class="${result.outcome}">${result.outcome}</b> <bdi>${highlighted(result)}</bdi> <small>${origin}</small></li>`,
  ];
}

function* aspect(standing: Standing, most: number): Generator<string> {
  yield `<details>${row(standing, most)}<ul>`;
  yield* listed(
    standing.results.toSorted((a, b) => b.comparison.score - a.comparison.score),
    'sentence',
    sentence,
    3 * SHOWN,
  );
  yield '</ul></details>';
}

function* product({ title, results, parts: rivals }: Standing): Generator<string> {
  const [wins, ties, losses] = countsOf(results);
  const most = rivals[0].results.length;
  yield `<h2><bdi>${escapeMarkup(title)}</bdi></h2>
<p>${counted(wins, 'win')}, ${counted(ties, 'tie')} and ${losses} ${losses === 1 ? 'loss' : 'losses'} against ${counted(rivals.length, 'rival')}</p>
<div class="row head"><span>Against</span><span></span><span class="counts"><span>won</span><span>tied</span><span>lost</span></span></div>`;
  yield* listed(rivals, 'rival', function* (rival) {
    yield `<details class="part">${row(rival, most)}`;
    yield* listed(rival.parts, 'aspect', (one) => aspect(one, most));
    yield '</details>';
  });
}

/** Yields the page in pieces, since a large corpus's may be longer than a string can be. */
export function* htmlReport(source: string, comparisons: Comparison[]): Generator<string> {
  yield `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Who beats whom</title><style>${STYLE}</style>
<h1>Who beats whom</h1>
<p>${counted(comparisons.length, 'comparison')} in ${escapeMarkup(source)}, model-labelled. Open a rival for its aspects, and an aspect for its
sentences, with the <mark class="own">product</mark>, the <mark class="rival">rival</mark> and the <mark class="aspect">aspect</mark> marked.</p>`;
  yield* listed(standingsOf(comparisons), 'name', product);
  yield '</html>';
}
