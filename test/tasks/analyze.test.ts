// The pipeline around the two models, which are stood in for by rules so that the right answers are known.

import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError } from '../../src/errors';
import { analyze } from '../../src/tasks/analyze/analyze';
import { readDocuments } from '../../src/tasks/analyze/documents';
import { htmlReport } from '../../src/tasks/analyze/report';
import { extracted } from '../../src/tasks/gcre/format';
import { sentencesOf } from '../../src/text/sentences';
import { assertRejects } from '../support/assert';

async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

const RULES = {
  gcre: {
    predict: async (rows) =>
      rows.map(({ sentence }) => ({
        relations: [...sentence.matchAll(/(\S+) (?:beats|trails|matches) (\S+) in (\w+)/dg)].map(({ indices }) =>
          extracted(sentence, ...indices.slice(1)),
        ),
      })),
  },
  cort: {
    predict: async (rows) =>
      rows.map(({ sentence, target1 }) => ({
        label: sentence.includes(`${target1} beats`)
          ? 'better'
          : sentence.includes(`${target1} trails`)
            ? 'worse'
            : 'same',
        score: 0.75,
      })),
  },
};

const split = (text) => [...sentencesOf(text)].map((span) => text.slice(...span));

test('sentences end where people end them', () => {
  const sentences = [
    'Rust vs. Go is close.',
    'i paid $3.50, e.g. less!',
    'Nice (really.',
    'The 5" screen is "big."',
    '这个更好。',
    'Pros',
    '- a wrapped\r\nline',
  ];
  assert.equal(split(` ${sentences.slice(0, 5).join(' ')}\n\n${sentences.slice(5).join('\r\n')}\n`), sentences);
});

test('no visible character is lost or cut in two, whatever the text', () => {
  const units = ['a', 'B', ' ', '. ', '\n', '"', ')', '😀', '。', 'word '.repeat(500), '😀'.repeat(1501)];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...units), { maxLength: 30 }), (pieces) => {
      const sentences = split(pieces.join(''));
      assert.is(sentences.join('').replace(/\s/g, ''), pieces.join('').replace(/\s/g, ''));
      assert.ok(
        sentences.every((sentence) => sentence.length > 0 && sentence.isWellFormed() && sentence.length <= 4000),
      );
    }),
    { seed: 1 },
  );
});

test('spans slice the document, in order, across batches', async () => {
  const text = '😀 Hello.  A😀 beats B in size and C trails A😀 in cost.\r\nNothing here. ';
  const documents = [
    { id: 'x', text: text.repeat(100) },
    { id: 'y', text: '' },
    { id: 'z', text },
  ];
  const tallies = [];
  const found = await all(analyze(RULES, documents, { onProgress: (tally) => tallies.push(tally) }));
  assert.equal(
    found.map(({ document, opinion }) => document + opinion).join(),
    `${'xbetter,xworse,'.repeat(100)}zbetter,zworse`,
  );
  for (const { document, sentence, sentenceStart, targets, aspect } of found) {
    const source = documents.find(({ id }) => id === document).text;
    assert.ok(
      source.startsWith(sentence, sentenceStart) &&
        [...targets, aspect].every((span) => source.slice(span.start, span.end) === span.text),
    );
  }
  assert.equal(found.at(-1).targets, [
    { text: 'C', start: 35, end: 36 },
    { text: 'A😀', start: 44, end: 47 },
  ]);
  assert.equal(tallies.at(-1), { documents: 3, sentences: 303, comparisons: 202, incomplete: 0 });
});

test('an endless stream is read only a batch ahead, and can be stopped', async () => {
  let read = 0;
  const endless = function* () {
    while (++read) yield 'A beats B in size.';
  };
  const controller = new AbortController();
  const comparisons = analyze(RULES, endless(), { signal: controller.signal });
  assert.equal([(await comparisons.next()).value.document, read], [1, 128]);
  controller.abort(new Error('enough'));
  await assertRejects(() => all(comparisons), /enough/);
});

function documents(content, { name = 'file', size = 65_536, ...options } = {}) {
  const bytes = Buffer.from(content);
  const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, i) =>
    bytes.subarray(i * size, (i + 1) * size),
  );
  return all(readDocuments({ name, chunks }, options));
}

test('each format gives the same documents, exactly as they were written', async () => {
  const want = [
    { id: 'r1', text: ' A 😀,\r\n"B" ' },
    { id: '7', text: 'Café' },
  ];
  const forms = [
    '\ufeffID;Review\r\nr1;" A 😀,\r\n""B"" "\r\n\r\n7;Café\r\n',
    `${want.map(({ id, text }) => JSON.stringify({ id: Number(id) || id, text })).join('\n')}\n`,
  ];
  for (const form of forms) for (const size of [1, 1000]) assert.equal(await documents(form, { size }), want);
  assert.equal(await documents('key\tsaid\nk\tHi\n', { column: 'Said', id: 'key' }), [{ id: 'k', text: 'Hi' }]);
  assert.equal(await documents(readFileSync('test/fixtures/reviews.xlsx')), [
    { id: 'r1', text: ' A 😀,\n"B" ' },
    want[1],
  ]);
});

test('prose is a document on each line, even with a column name in it', async () => {
  assert.equal(await documents('Call, text, or write.\r\n\r\n "Open\n'), [
    { id: 1, text: 'Call, text, or write.' },
    { id: 3, text: ' "Open' },
  ]);
  assert.equal(await documents(''), []);
  await assertRejects(() => documents('a,b\n1,2\n', { name: 'x.CSV' }), /no column "text".*--column/, InputError);
  await assertRejects(() => documents('x'.repeat(2 ** 24 + 2 ** 19)), /line of over/, InputError);
  await assertRejects(() => documents('PK\x03\x04 not really'), /not an xlsx workbook/, InputError);
});

test('rows that straddle blocks arrive whole, and a fault far down has its line number', async () => {
  const texts = Array.from({ length: 3000 }, (_, i) => `${i} "q"${'\r\nline, '.repeat(1 + (i % 60))}`);
  for (const separator of ',\t') {
    const table = [
      `id${separator}text`,
      ...texts.map((text, i) => `${i}${separator}"${text.replaceAll('"', '""')}"`),
    ].join('\r\n');
    assert.equal(
      await documents(table),
      texts.map((text, i) => ({ id: String(i), text })),
    );
    await assertRejects(
      () => documents(`${table}\r\n${['a', 'b', 'c'].join(separator)}`),
      new RegExp(`line ${table.split('\n').length + 1} has 3 cells`),
    );
  }
});

test('the report counts a win and its mirror together, and keeps markup as text', async () => {
  const text =
    'A beats <i>B in size. <i>b trails a in Size. A matches <i>B in size. <script>x</script> C beats D in cost.';
  const html = [...htmlReport('<u>.csv', await all(analyze(RULES, [{ id: '"><img>', text }])))].join('\n');
  const shown = [...html.matchAll(/<h2>.*|<summary>.*/g)].map(([line]) =>
    line.replace(/<[^>]+>/g, '').replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code)),
  );
  assert.equal(shown, ['size', 'A beats <i>B2', '<i>B ties with A1', 'cost', 'C beats D1']);
  assert.not.match(html, /<(i|u|img|script)>|https?:/);
  assert.match(
    html,
    '<mark class="second">&#60;i&#62;b</mark> trails <mark class="first">a</mark> in <mark class="aspect">Size</mark>.',
  );
});

test('the report counts "The Civic" and "civic" as one', () => {
  const span = (text) => ({ text, start: 0, end: 0 });
  const win = (name) => ({ sentence: '', sentenceStart: 0, targets: [span(name), null], opinion: 'better', score: 1 });
  const html = [...htmlReport('f', ['The Civic', 'civic', 'Theatre'].map(win))].join('');
  assert.equal(
    Array.from(html.matchAll(/<\/span>(\d)/g), ([, count]) => count),
    ['2', '1'],
  );
});

test.run();
