import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { InputError } from '../../src/errors';
import { sourceOf } from '../../src/formats/files';
import { readTable } from '../../src/formats/table';
import { assertRejects } from '../support/assert';

const COLUMNS = {
  text: { names: ['sentence', 'text'] },
  target: { names: ['object_a'] },
  aspect: { names: ['aspect'], optional: true },
};
const read = async (content) => (await readTable(sourceOf('t', content), COLUMNS)).map(({ cells }) => cells);
const CLEAN = [
  { text: 'A, then; "B"', target: '5', aspect: '' },
  { text: 'Café', target: 'x', aspect: '' },
];

const CSV = 'sentence,object_a\n"A, then; ""B""",5\nCafé,x\n';
const SAME_AS_CLEAN = {
  csv: CSV,
  'a BOM, CRLF and no last newline': '\ufeffsentence,object_a\r\n"A, then; ""B""",5\r\nCafé,x',
  'mixed line endings': 'sentence,object_a\r\n"A, then; ""B""",5\nCafé,x\r',
  semicolons: 'sentence;object_a\n"A, then; ""B""";5\nCafé;x\n',
  "Excel's separator line": 'sep=;\nsentence;object_a\n"A, then; ""B""";5\nCafé;x\n',
  tabs: 'text\tobject_a\nA, then; "B"\t5\nCafé\tx\n',
  'other case, spacing and order': 'id, Object A ,SENTENCE\n1, 5 ,"A, then; ""B"""\n2,x,Café\n',
  'a title and blank rows': 'Reviews, 2024\n\n,,\nsentence,object_a,\n\n"A, then; ""B""",5,\n , ,\nCafé,x\n\n',
  'a title that starts with a quote': '"Best" reviews\nsentence,object_a\n"A, then; ""B""",5\nCafé,x\n',
  'a space after each comma': 'sentence, object_a\n"A, then; ""B""", "5"\nCafé, x\n',
  'two files joined': 'sentence,object_a\n"A, then; ""B""",5\nsentence,object_a\nCafé,x\n',
  'two files joined, each with a BOM': '\ufeffsentence,object_a\n"A, then; ""B""",5\n\ufeffsentence,object_a\nCafé,x\n',
  'notes in two columns above the header': `Exported by,Ann\nSource,Web\n${CSV}`,
  gzip: gzipSync(CSV),
  "a title that is a column's name": `Sentence,\n,\n${CSV}`,
  'a wrapped header, a numbering and a second id': 'Sentence #,Text,"Object\nA"\n1,"A, then; ""B""",5\n2,Café,x\n',
  "Python's NaN, and a key that differs by punctuation":
    '{"text": "A, then; \\"B\\"", "object_a": 5, "_text": "no", "n": NaN}\n{"text": "Café", "object_a": "x"}',
  'a JSON array': '[\n {"sentence": "A, then; \\"B\\"", "object_a": 5},\n {"text": "Café", "object_a": "x"}\n]',
  'JSON Lines':
    '{"sentence": "A, then; \\"B\\"", "object_a": 5}\r\n\n{"Sentence": "Café", "object_a": "x", "aspect": null, "extra": [1]}\n',
};
for (const [name, content] of Object.entries(SAME_AS_CLEAN))
  test(name, async () => assert.equal(await read(content), CLEAN));

test('TSV with no quoting keeps its quotes', async () => {
  assert.equal(
    (await read('text\tobject_a\n"Big" is better\tx\n"Open\ty\n')).map(({ text }) => text),
    ['"Big" is better', '"Open'],
  );
});

test('any text survives quoting, with any separator', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.string({ unit: fc.constantFrom(...'a ,;\t|"\n😀') }), { minLength: 1 }),
      fc.constantFrom(...',;\t|'),
      async (texts, separator) => {
        // Where each line of a TSV cell has a tab, it could as well be rows.
        fc.pre(separator !== '\t' || !texts.some((text) => text.includes('\t') && text.includes('\n')));
        const rows = texts.map((text) => `"${text.replaceAll('"', '""')}"${separator}x`);
        assert.equal(
          (await read([`text${separator}object_a`, ...rows].join('\n'))).map(({ text }) => text),
          texts.map((text) => text.trim()),
        );
      },
    ),
    { seed: 1 },
  ));

test('a table of one column needs no quotes', async () => {
  const rows = await readTable(sourceOf('t', 'Sentence\nA, then; B\n"C, D"\n'), { text: COLUMNS.text });
  assert.equal(
    rows.map(({ cells }) => cells.text),
    ['A, then; B', 'C, D'],
  );
});

test('each encoding gives the same table', async () => {
  const text = 'sentence\tobject_a\r\nIt’s 5 €\tcafé\r\n';
  const legacy = Buffer.from(text.replace('’', '\x92').replace('€', '\x80'), 'latin1');
  for (const [encoding, bytes] of [
    ['windows-1252', legacy],
    ['utf-16', Buffer.from(`\ufeff${text}`, 'utf16le')],
  ])
    assert.equal((await readTable({ ...sourceOf('t', bytes), encoding }, COLUMNS))[0].cells, {
      text: 'It’s 5 €',
      target: 'café',
      aspect: '',
    });
});

const REFUSED = [
  ['[{"text": "a", "object_a": "b"}, 5]', /item 2/],
  ['object_a\ttext\nx\t"Best TV\ny\tA 32"\n', /line 2: a quote joins this line to line 3/],
  ['id,object_a,text\n7,a,"Best TV\n8,b,Fine\n9,c,A 32"\n', /line 2: a quote joins this line to line 4/],
  ['text,object_a,aspect\n"Wow A,a,b\nC beats the 15",c,d\n', /line 2: a quote joins/],
  ['text,object_a\na,b\nobject_a,text\nc,d\n', /line 3 repeats the header in another order/],
  ['text,object_a,\nWell, A wins,A\n', /line 2 has 3 cells/],
  ['kind,field,note\npost,title,A\ntext,object_a,B\npost,title,C\n', /no column "sentence".*"kind"/],
  [Buffer.from('d0cf11e0a1b11ae1', 'hex'), /an \.xls workbook/],
  [gzipSync('text,object_a\na,b\n').subarray(0, 20), /truncated or damaged/],
  [Buffer.from('text,object_a\na,b', 'utf16le'), /line 1, is not UTF-8.*utf-16/],
  [Buffer.from(`text,object_a\r\n${'a,b\r\n'.repeat(9)}caf\xe9,x`, 'latin1'), /line 11, is not UTF-8.*--encoding/],
  ['# notes\n{"text": "a", "object_a": "b"}', /text above its JSON Lines/],
  ['', /t is empty/],
  ['\n ,, \n', /t is empty/],
  ['sentence,object_a\n', /a header but no rows/],
  ['sentence,thing\na,b\n', /no column "object_a"\. It has "sentence", "thing"/],
  ['{"sentence": "a"}\n', /no column "object_a"/],
  ['text,object_a,Text\na,b,c\n', /two columns named "text"/],
  ['text,object_a\n"two\nlines",x\na, and b,c\n', /line 4 has 3 cells.*quotes/],
  ['text,object_a,aspect,id\na,b,c,1\nd\n', /line 3 has 1 cells/],
  ['text,object_a\na,b\n"open,c\nd,e\n', /line 3: a quoted cell is not closed/],
  ['{"text": "a", "object_a": "b"}\n{"text": \n', /line 2 is not valid JSON/],
  ['{"text": ["a"], "object_a": "b"}\n', /line 1: text must be text/],
];
for (const [content, message] of REFUSED)
  test(`refused: ${message}`, () => assertRejects(() => read(content), message, InputError));

test('a file past the limit is refused unread', () =>
  assertRejects(
    () => readTable({ name: 'big', size: 2 ** 30 }, COLUMNS),
    /big is over the limit of 256 MiB/,
    InputError,
  ));

test.run();
