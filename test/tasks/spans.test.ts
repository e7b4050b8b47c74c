// The extractor that marks spans and pairs them.

import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { openRun } from '../../src/node/runs';
import { locate } from '../../src/tasks/gcre/marks';
import { wordsOf } from '../../src/tasks/gcre/tags';
import { gcre } from '../../src/tasks/gcre/task';
import { train } from '../../src/train/train';
import { memoryStore, testDevice, tiny } from '../support/suite';

const device = await testDevice();
const relation = (first, second, aspect = null) => ({ targets: [first, second], aspect });

test('of several mentions, the one after "than" is compared against, and the nearest before it is the subject', () => {
  const sentence = 'Tea is fine, it is, and it is hotter than tea, so I drink it over tea.';
  assert.equal(locate(sentence, [...wordsOf(sentence)], relation('it', 'tea', 'hotter')), {
    first: [8, 9],
    second: [12, 13],
    aspect: [10, 11],
  });
});

const ROWS = [
  {
    sentence: 'Go is faster than Ruby or old Java.',
    relations: [relation('Go', 'Ruby', 'faster'), relation('Go', 'old Java', 'faster')],
  },
  { sentence: 'Quieter than my Lexus.', relations: [relation(null, 'Lexus', 'Quieter')] },
  {
    sentence: 'A and B beat C, but D beats E.',
    relations: [relation('A', 'C'), relation('B', 'C'), relation('D', 'E')],
  },
  { sentence: 'This tea is the best.', relations: [relation('This tea', null)] },
  { sentence: 'More than happy.', relations: [] },
  { sentence: '', relations: [] },
];

test('it learns lists, unwritten subjects and lone targets, and says how sure it is', async () => {
  const store = memoryStore();
  const settings = {
    method: 'spans',
    maxSteps: 200,
    validateEvery: 200,
    lr: 5e-3,
    dropout: 0,
    threshold: 0.5,
    precision: 'f32',
  };
  await train(device, gcre, { checkpoint: await tiny('bert'), data: { train: ROWS, valid: ROWS }, store, settings });
  const answers = await (await (await openRun(store, gcre)).load(device)).predict(ROWS);
  const written = ({ relations }) => relations.map(({ targets, aspect }) => `${targets} ${aspect}`).sort();
  assert.equal(answers.map(written), ROWS.map(written));
  assert.ok(answers.flatMap(({ relations }) => relations).every(({ score }) => score > 0.8 && score <= 1 + 1e-6));
});

test.run();
