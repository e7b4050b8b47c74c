import Papa from 'papaparse';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { asTyped, asWholePhrases, combinedTable, coqeNonComparative } from '../../src/data/combined';
import { range } from '../../src/numbers';
import { gcre } from '../../src/tasks/gcre/task';

const entry = (sentence, target1 = '') => ({ sentence, target1, target2: '', aspect: '', label: '' });
const rowsOf = (sources, split) =>
  Papa.parse(combinedTable({ valid: [], test: [], ...sources }, split), { header: true }).data;

test("the data sets' spacing is undone", () =>
  assert.is(
    asTyped("I do n't like Canon 's `` best '' lens -LRB- $ 5 , 10 % off -RRB- or .NET ."),
    'I don\'t like Canon\'s "best" lens ($5, 10% off) or .NET.',
  ));

test('no later sentence is trained on, however it is spaced, and none is both a comparison and not', () => {
  const sources = {
    train: [entry("It is n't better .", 'It'), entry('In VALID'), entry('Kept', 'Kept'), entry('kept'), entry('Plain')],
    valid: [entry('in valid'), entry('Tested')],
    test: [entry("it isn't better", 'it'), entry('Tested')],
  };
  assert.equal(
    ['train', 'valid', 'test'].map((split) => rowsOf(sources, split).map(({ sentence }) => sentence)),
    [['Kept', 'Plain'], ['in valid'], ["it isn't better", 'Tested']],
  );
});

test('about half are respelled, with their elements, unless an element would be lost', () => {
  const rows = rowsOf({ train: range(200).map((i) => entry(`Canon 's ${i} wins .`, `Canon 's ${i}`)) }, 'train');
  assert.ok(rows.every(({ sentence, target1 }) => sentence.startsWith(target1)));
  assert.ok(Math.abs(rows.filter(({ sentence }) => sentence.endsWith('wins.')).length - 100) < 25);
  assert.ok(
    rowsOf(
      {
        train: range(20)
          .map((i) => entry(`${i} , x wins`, `${i} ,`))
          .concat(range(20).map((i) => entry(`${i} , x wins`, 'absent'))),
      },
      'train',
    ).every(({ sentence }) => sentence.includes(' ,')),
  );
});

test('a target takes its determiner, and a sentence with a paraphrased element is left out', () => {
  const entries = [
    { ...entry('My old ipod beats the Zen', 'iPod'), target2: 'the Zen' },
    entry('Banana pie wins', 'pie'),
    entry('I paid $ 50', 'I'),
    entry('I paid $ 50', '$50 paid'),
  ];
  assert.equal(
    asWholePhrases(entries).map(({ target1, target2 }) => [target1, target2]),
    [
      ['My old ipod', 'the Zen'],
      ['pie', ''],
    ],
  );
});

test('only the sentences that Camera-COQE flags 0 are non-comparative, and leaving them alone is scored', () => {
  assert.equal(coqeNonComparative('Nice . \t0\r\n[[];[];[];[];[]]\r\nA beats B . \t1\r\n[[1&&A];[];[];[];[1]]\r\n'), [
    'Nice .',
  ]);
  const some = [{ targets: ['A', null], aspect: null }];
  const of = (...lists) => lists.map((relations) => ({ relations }));
  assert.is(gcre.score(of([], [], [], [], some), of([], [], [], some, [])).leftAlone, 0.75);
});

test.run();
