// The pipeline around the two models, which are stood in for by rules so that the right answers are known.

import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { analyze } from '../../src/analyze/analyze';
import { readDocuments } from '../../src/analyze/documents';
import { passagesOf, statementsOf } from '../../src/analyze/passages';
import { InputError } from '../../src/errors';
import { plainOf } from '../../src/text/plain';
import { all, RULES } from '../support/analysts';
import { assertRejects } from '../support/assert';

function split(text, part = 'span') {
  const plain = plainOf(text);
  return [...passagesOf(plain.text)].map((passage) => text.slice(...plain.source(passage[part])));
}

test('comparisons with subjects of their own are read apart, and no others', () => {
  const apart = (text) => statementsOf(text, [0, text.length]).map((span) => text.slice(...span));
  const parts = [
    'a mac is dearer than my old dell',
    'the new hp is a lot lighter than google pixel',
    'go is faster than c',
  ];
  for (const joint of [' ', ', but ', ' and ']) assert.equal(apart(parts.join(joint)), parts);
  for (const whole of [
    'tea is better than coffee, but it is worse than milk',
    'it is louder than I think the fan is better than',
    'this is sharper than the kit lens is at f8',
  ])
    assert.equal(apart(whole), [whole]);
});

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

test('and where reviews end them, whatever their markup, stops and line breaks', () => {
  for (const sentences of [
    ['It beats <b>AT&amp;T</b>.', '<br /><br />', 'I <3 List<String>'],
    ['It beats the Corolla.', '', 'The Node.Js docs on Amazon.Com vs.Go are fine.'],
    ['Not bad…', ' ', 'She said “no.”', ' ', 'It is approx. 2 lbs. heavier, or 2 lbs.', ' ', 'That is all.'],
    ['pros:', '\n', 'better battery life than the Pixel that I had before', '\n', 'worse screen'],
    ['The Nikon is much heavier than the\r\nCanon 400D.', '\n', 'Great buy', '\n', 'Fast shipping'],
  ])
    assert.equal(
      split(sentences.join('')),
      sentences.filter((_, i) => i % 2 === 0),
    );
  for (const sentence of [
    'The 6 cyl. engine w. turbo is... well... better (really!) than the 5 in. LCD.',
    'The new Canon\nEOS<!-- x --> wins.',
  ])
    assert.is(split(`<p>${sentence}</p>`).join(), sentence);
  assert.is(split('I had the Focus ST. It beat the Canon.LG is next.').length, 3);
  assert.is(plainOf('a&nbsp; &lt;i&gt;b&amp;amp;c</i>\u200b').text, 'a b&c');
});

test('a comparison anywhere in a sentence that runs on is found once, and so is one with a long name', async () => {
  const filler = (length) => 'word '.repeat(length);
  for (let before = 0; before < 1000; before += 7) {
    const found = await all(analyze(RULES, `${filler(before)}Alpha beats Beta in size ${filler(200)}`));
    assert.equal(
      found.map(({ targets, aspect }) => [targets[0].start, aspect.text]),
      [[5 * before, 'size']],
    );
  }
  const name = 'A'.repeat(200);
  assert.is((await all(analyze(RULES, `B beats ${name} in size.`)))[0].targets[1].text, name);
});

test('a document whose sentence could not be read in full is named', async () => {
  const gcre = {
    predict: async (rows) => rows.map(({ sentence }) => ({ relations: [], unfinished: sentence === 'B.' })),
  };
  const named = [];
  await all(analyze({ ...RULES, gcre }, ['A.', 'B.'], { onIncomplete: (id) => named.push(id) }));
  assert.equal(named, [2]);
});

test('no visible character is lost or cut in two, whatever the text', () => {
  const units = ['a', 'B', ' ', '. ', '\n', '"', ')', '😀', '。', 'word '.repeat(500), '😀'.repeat(1501)];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...units), { maxLength: 30 }), (pieces) => {
      const sentences = split(pieces.join(''));
      assert.is(split(pieces.join(''), 'own').join('').replace(/\s/g, ''), pieces.join('').replace(/\s/g, ''));
      assert.ok(
        sentences.every((sentence) => sentence.length > 0 && sentence.isWellFormed() && sentence.length <= 1200),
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

function documents(content, { name = 'file', size = 65_536, sheet, onNote, ...options } = {}) {
  const bytes = Buffer.from(content);
  const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, i) =>
    bytes.subarray(i * size, (i + 1) * size),
  );
  return all(readDocuments({ name, chunks, sheet, onNote }, options));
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

const input = (name, options) => documents(readFileSync(`test/fixtures/inputs/${name}`), { name, ...options });

test('every row of every visible sheet is read, under its id as it was written', async () => {
  const notes = [];
  for (const [name, ids, options] of [
    ['twosheets.xlsx', ['1', '2']],
    ['twosheets.xlsx', ['2'], { sheet: 'feb' }],
    ['hidden.xlsx', ['1'], { onNote: (text) => notes.push(text) }],
    ['hidden.xlsx', ['9'], { sheet: 'Old' }],
    ['sheet2.xlsx', ['1']],
    ['zeros.xlsx', ['00007', '007']],
    ['big-ids.jsonl', ['1580661436132757507', '1580661436132757508']],
    ['quotes.tsv', ['1', '2', '3', '4']],
    ['header.csv', ['1', '2', '3', '4'], { column: 'message' }],
    ['reviews.csv.gz', ['1']],
    ['reviews.parquet', ['1', '2']],
  ])
    assert.equal(
      (await input(name, options)).map(({ id }) => id),
      ids,
      name,
    );
  assert.match(notes.join(), /went unread: "Old"/);
  assert.is((await input('quotes.tsv'))[2].text, 'The Sony is sharper than my old 32"');
});

test('a row of data is never taken for the header, whatever the file is called', async () => {
  const message = /no column "text".*"type", "message".*--column/;
  for (const name of ['header.csv', '-']) await assertRejects(() => input('header.csv', { name }), message, InputError);
  await assertRejects(
    () => documents('type;message\npost;Good\ncomment;Nice\npost;Fine\n', { name: 'a.csv' }),
    message,
    InputError,
  );
  const notes = [];
  assert.equal(await documents('Our export\n\nreview,stars\nGood,5\n', { onNote: (text) => notes.push(text) }), [
    { id: 1, text: 'Good' },
  ]);
  assert.match(notes.join(), /line 3 is the header/);
});

test('hard-wrapped prose is a document in each paragraph, however many blocks it takes, and a list is not', async () => {
  const [paragraph, notes] = [readFileSync('test/fixtures/inputs/wrap.txt', 'utf8').trim(), []];
  for (const gap of ['\n', '\n\n']) {
    const got = await documents((paragraph + gap).repeat(3000), { onNote: (text) => notes.push(text) });
    assert.is(got.length, 3000);
    assert.ok(got.every(({ id, text }, i) => id === 1 + i * (2 + gap.length) && text === paragraph));
  }
  assert.match(notes[0], 'hard-wrapped');
  for (const line of [
    'the civic gets better mileage than the corolla does',
    'The Civic gets better mileage than the Corolla',
  ])
    assert.is((await documents(`${line}\n`.repeat(9))).length, 9);
});

test('prose is a document on each line, even with a column name in it', async () => {
  assert.equal(await documents('Call, text, or write.\r\n\r\n "Open\n'), [
    { id: 1, text: 'Call, text, or write.' },
    { id: 3, text: ' "Open' },
  ]);
  for (const prose of [
    'A wins.\nB too.\nGood screen,body,lens\nNice grip,light,cheap',
    'A is 1,000 dollars less\nB is 2,000 more\nC is 3,000 more',
  ])
    assert.is((await documents(prose)).length, prose.split('\n').length);
  for (const title of ['Review,,\n,,\n', 'Report,Q3,\nAuthor,Bob,\n\n'])
    assert.equal(await documents(`${title}product,stars,text\nx,5,Good\n`, { name: 'a.csv' }), [
      { id: 1, text: 'Good' },
    ]);
  assert.equal(await documents('id,text\n1,"Pros:\n2,000 pixels"\n'), [{ id: '1', text: 'Pros:\n2,000 pixels' }]);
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

test.run();
