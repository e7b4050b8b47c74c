import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { medianInterval, race, verdictOf } from '../../src/bench/race';
import { range } from '../../src/numbers';

test("the interval has the ranks in the sign test's table", () =>
  assert.equal(
    [6, 8, 9, 12, 20, 100].map((count) => medianInterval(range(count).map((i) => count - i))),
    [
      [1, 6],
      [1, 8],
      [2, 8],
      [3, 10],
      [6, 15],
      [40, 61],
    ],
  ));

test('a verdict needs the whole interval', () =>
  assert.equal(
    [
      [0.5, 0.9],
      [1.02, 1.4],
      [0.98, 1.02],
      [1.01, 1.02],
      [0.9, 1.02],
    ].map(verdictOf),
    ['faster', 'slower', 'same', 'same', 'inconclusive'],
  ));

test('the sides swap places, so a machine that slows down steadily favours neither', async () => {
  const order = [];
  const side = (name, ms) => async () => [{ name: 'op', shape: '1', variant: '', ms: ms * 1.2 ** order.push(name) }];
  const [same] = await race(side('old', 1), side('new', 1), 6);
  assert.is(order.slice(0, 4).join(), 'old,new,new,old');
  assert.is(same.verdict, 'inconclusive');
  assert.is((await race(side('old', 2), side('new', 1), 6))[0].verdict, 'faster');
});

test.run();
