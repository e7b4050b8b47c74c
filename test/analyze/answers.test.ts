// Names, scores, the report and the journal of a long job.

import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { analyze } from '../../src/analyze/analyze';
import { namer, parseNames } from '../../src/analyze/names';
import { htmlReport } from '../../src/analyze/report';
import { standingsOf } from '../../src/analyze/standings';
import { InputError } from '../../src/errors';
import { Journal } from '../../src/node/journal';
import { range } from '../../src/numbers';
import { extracted } from '../../src/tasks/gcre/format';
import { all, RULES } from '../support/analysts';
import { assertClose, assertRejects } from '../support/assert';
import { newFolder } from '../support/suite';

test('an unwritten subject, a pronoun and the end of its name are the product', () => {
  const name = namer();
  for (const first of [
    null,
    'it',
    'This car',
    'these',
    'they',
    'my G90',
    'the new g-90',
    'genesis g90',
    'Genesis',
    'the car',
  ])
    assert.equal(name([first, 'my old Lexus'], 'Genesis G90'), ['Genesis G90', 'Lexus'], String(first));
  assert.equal(name(['LEXUS', 'this thing'], 'Genesis G90'), ['Lexus', 'Genesis G90']);
  assert.equal(name(['Lexus', 'the G90'], 'Genesis G90 (2023) - Black'), ['Lexus', 'Genesis G90 (2023) - Black']);
  assert.equal(name(['Lexus', 'them'], 'G90'), ['Lexus', 'G90']);
  assert.equal(name(['it', 'them'], 'Genesis G90'), ['Genesis G90', 'them']);
  assert.equal(name(['it', 'my old one']), [null, 'old one']);
});

test('a thing is not set against itself', () => {
  assert.equal(namer()([null, 'my old Kindle'], 'Kindle'), ['Kindle', 'old Kindle']);
  assert.equal(namer()(['Nook', 'my old Kindle'], 'Kindle'), ['Nook', 'old Kindle']);
  assert.equal(namer()(['new Kindle', 'my old Kindle']), ['Kindle', 'old Kindle']);
  assert.equal(namer()(['old Kindle', 'this one'], 'Kindle'), ['old Kindle', 'Kindle']);
});

test('spellings of one name are one, and different names stay apart', () => {
  const name = namer();
  const named = (...texts) => texts.map((text) => name([text, 'x'])[0]);
  assert.equal(named("Wendy's", 'wendys', 'iPhone 12', 'the iphone12', 'AT&amp;T', 'at&t'), [
    "Wendy's",
    "Wendy's",
    'iPhone 12',
    'iPhone 12',
    'AT&T',
    'AT&T',
  ]);
  assert.is(
    new Set(
      named(
        'C',
        'C++',
        'C#',
        'iPhone 5',
        'iPhone 5s',
        '🍎',
        '🍌',
        'S24',
        'S24+',
        'iPhone X',
        'iPhone XS',
        'Xbox One',
        'Xbox One S',
      ),
    ).size,
    13,
  );
  assert.equal(named('New Balance', 'my new New Balance', 'A 7'), ['New Balance', 'New Balance', 'A 7']);
});

test("a list's names win, the longest first", () => {
  const name = namer(
    parseNames('f', 'Toyota Corolla, corolla\r\n\r\nEcho\rEcho Dot\tdot\n"Apple, Inc."; Apple\nXbox One, One'),
  );
  assert.equal(name(['2015 Corolla LE', 'rolla hatch']), ['Toyota Corolla', 'rolla hatch']);
  assert.equal(name(['my 2nd gen echo dot', 'big echo']), ['Echo Dot', 'Echo']);
  assert.equal(name(['apple', 'Echo Plus']), ['Apple, Inc.', 'Echo Plus']);
  assert.equal(name(['this Echo', 'my old one'], 'dot'), ['Echo Dot', 'old one']);
  assert.throws(() => parseNames('f', 'Sony\n"Beats" Solo'), /f, line 2/);
  assert.equal(name(['it', 'Civic'], 'corolla'), ['Toyota Corolla', 'Civic']);
});

test('a lone target is kept only if it is compared against, or with all', async () => {
  const gcre = {
    predict: async (rows) =>
      rows.map(({ sentence }) => ({
        relations: [extracted(sentence, /Lexus/d.exec(sentence).indices[0], null, null)],
      })),
  };
  const sides = async (options) =>
    (await all(analyze({ ...RULES, gcre }, ['Quieter than my Lexus.', 'The Lexus is best.'], options))).map(
      ({ targets }) => targets.map((span) => span?.text),
    );
  assert.equal(await sides({}), [[undefined, 'Lexus']]);
  assert.equal(await sides({ all: true }), [
    [undefined, 'Lexus'],
    ['Lexus', undefined],
  ]);
});

test('the filter spares the extractor, and the calibration scores and cuts', async () => {
  const seen = [];
  const analysts = {
    filter: {
      predict: async (rows) =>
        rows.map(({ text }) => ({ probabilities: { comparison: Number(text.split(' ').at(-1)) } })),
    },
    gcre: { predict: (rows) => seen.push(...rows) && RULES.gcre.predict(rows) },
    cort: RULES.cort,
    calibration: { filter: 1, targets: 0, opinion: 1, bias: 0 },
    threshold: 0.5,
  };
  const found = await all(
    analyze(
      analysts,
      ['0.01', '0.2', '0.4'].map((chance) => `A beats B in size ${chance}`),
    ),
  );
  // Odds of 2 to 3 and of 3 to 1 make 2 to 1.
  assertClose(
    found.map(({ score }) => score),
    [2 / 3],
    1e-12,
  );
  assert.is(seen.length, 2);
});

const REVIEWS = [
  {
    id: '"><img>',
    product: 'A',
    text: 'It beats <q>B in size. <q>b trails a in Size. A matches <q>B in cost. C beats it in cost.',
  },
  { id: 2, text: '<script>x</script> D beats E in cost. E beats D in size. D beats F in size.' },
];

test('the products and the more mentioned names each get all their results', async () => {
  const outline = ({ title, results, parts }) => [
    title,
    results.map(({ outcome }) => outcome).join(),
    ...parts.map(outline),
  ];
  assert.equal(standingsOf(await all(analyze(RULES, REVIEWS))).map(outline), [
    [
      'A',
      'win,win,tie,loss',
      ['<q>B', 'win,win,tie', ['size', 'win,win'], ['cost', 'tie']],
      ['C', 'loss', ['cost', 'loss']],
    ],
    ['D', 'win,loss,win', ['E', 'win,loss', ['cost', 'win'], ['size', 'loss']], ['F', 'win', ['size', 'win']]],
  ]);
});

test('two products that are compared both get the result, under their listed names', async () => {
  const reviews = [
    { product: 'B01', text: 'It beats Dot in size.' },
    { product: 'B02', text: 'It beats Sony in size.' },
  ];
  const standings = standingsOf(
    await all(
      analyze(RULES, reviews, {
        names: [
          ['Echo', 'B01'],
          ['Dot', 'B02'],
        ],
      }),
    ),
  );
  assert.equal(
    standings.map(({ title, results }) => [title, results.map(({ outcome }) => outcome)]),
    [
      ['Dot', ['loss', 'win']],
      ['Echo', ['win']],
    ],
  );
});

test('the report keeps markup as text, and marks the product whichever side it is on', async () => {
  const html = [...htmlReport('<u>.csv', await all(analyze(RULES, REVIEWS)))].join('\n');
  assert.not.match(html, /<(q|u|img|script)>|https?:/);
  assert.match(html, '2 wins, 1 tie and 1 loss against 2 rivals');
  assert.match(
    html,
    '<mark class="rival">&#60;q&#62;b</mark> trails <mark class="own">a</mark> in <mark class="aspect">Size</mark>.',
  );
});

test('of 10,000 comparisons the report has all, and opens on at most 100 rows', async () => {
  const documents = range(10_000).map((i) => `P${i % 37} beats R${i % 501} in a${i % 7}`);
  const html = [...htmlReport('f', await all(analyze(RULES, documents)))].join('');
  let [depth, shown] = [0, 0];
  for (const [tag] of html.matchAll(/<\/?details|<summary class="row"/g))
    if (tag.startsWith('<summary')) shown += Number(depth === 1);
    else depth += tag === '<details' ? 1 : -1;
  assert.equal([html.match(/<li>/g).length, depth, shown], [10_000, 0, 100]);
});

test('a journal resumes after its last whole group, and refuses other input', async () => {
  const out = join(newFolder(), 'found.jsonl');
  const worked = [];
  async function fill(texts, stopAt) {
    const journal = new Journal(out);
    const documents = texts.map((text, id) => ({ id, text: text.repeat(2 ** 16) }));
    const work = async ([{ id }]) => {
      if (id === stopAt) throw new Error('killed');
      worked.push(id);
      return { tally: {}, comparisons: [`${id}\u2028`] };
    };
    try {
      await all(journal.fill(documents, {}, work));
      return (await all(journal.entries())).flatMap(({ comparisons }) => comparisons);
    } finally {
      journal.close();
    }
  }
  await assertRejects(() => fill([...'abcd'], 2), /killed/);
  appendFileSync(`${out}.progress`, '{"digest":"cut sh');
  for (const other of ['axcd', 'a']) await assertRejects(() => fill([...other]), /have changed/, InputError);
  assert.equal(
    await fill([...'abcd']),
    range(4).map((id) => `${id}\u2028`),
  );
  assert.equal(worked, [0, 1, 2, 3]);
  writeFileSync(out, 'kept');
  await assertRejects(() => fill([...'abcd']), /exists already/, InputError);
  assert.not.ok(existsSync(`${out}.lock`));
});

test.run();
