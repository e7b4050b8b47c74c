// The checker, the timer and the tuner, on kernels that are made wrong on purpose.

import sources from 'versus:kernels';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { record } from '../../src/autograd/tape';
import { relativeAttentionCase } from '../../src/bench/cases/attention';
import { addCase } from '../../src/bench/cases/elementwise';
import { matmulCase } from '../../src/bench/cases/matmul';
import { softmaxCase } from '../../src/bench/cases/rows';
import { checkCase } from '../../src/bench/check';
import { compareResult } from '../../src/bench/compare';
import { benchCase, timingOf } from '../../src/bench/measure';
import { drawRoofline } from '../../src/bench/roofline';
import { mul } from '../../src/bench/scalar';
import { searchesFor } from '../../src/bench/searches';
import { tune } from '../../src/bench/tune';
import { InputError, RunError } from '../../src/errors';
import { matmulClass } from '../../src/gpu/choice';
import { profile } from '../../src/gpu/profiler';
import { addGradient, combineInto } from '../../src/ops/combine';
import { assertRejects } from '../support/assert';
import { testDevice, withFields } from '../support/suite';

const device = await testDevice();

/** y = 2x, with whatever is given as its factor, its gradient's factor and what else it does to y. */
const doubling = ({ value = 2, slope = 2, spoil = (_) => {} } = {}) => ({
  name: 'doubling',
  inputs: [{ shape: [300, 200] }],
  run(x) {
    const y = combineInto(x.like(), x, { scale: value });
    spoil(y);
    return record(y, [x], (dy) => addGradient(x, dy, { scale: slope }));
  },
  want: (x) => (i) => (j) => mul(x.at(i, j), 2),
});

test('nothing wrong is timed: a value, a gradient, the last element, or a NaN anywhere', async () => {
  const at = (index, value) => ({ spoil: (y) => y.view([1], index).write([value]) });
  const faults = [
    [{ value: 2.001 }, /the value/],
    [{ slope: 2.001 }, /gradient 0/],
    [at(59_999, 9), /element 59999/],
    [at(31_337, Number.NaN), /NaN at element 31337/],
  ];
  for (const [fault, message] of faults)
    await assertRejects(() => benchCase(device, doubling(fault)), message, RunError);
});

test('nor is a kernel that spoils one tile of a large result, or writes past its end', async () => {
  const spoiled = (one, value) => ({
    ...one,
    forwardOnly: true,
    run(...inputs) {
      const y = one.run(...inputs);
      for (const row of [140, 141, 142, 143]) y.view([16], row * y.width + 48).write(Array(16).fill(value));
      return y;
    },
  });
  for (const [one, value] of [
    [doubling(), 0.5],
    [matmulCase('nn', [1100, 768, 64], { bias: true, residual: true }), 0.5],
    [matmulCase('nt', [1100, 3072, 768], { activation: 'gelu' }), 0],
  ])
    await assertRejects(() => benchCase(device, spoiled(one, value)), /element|row 14/, RunError);
  const spoil = (y) => device.stream.write(y.storage.allocation, y.bytes, new Float32Array(1));
  await assertRejects(() => checkCase(device, doubling({ spoil })), /wrote past the end/, RunError);
});

test('a check of long sequences keeps to the heap, and one that cannot is refused', async () => {
  await checkCase(
    device,
    { ...relativeAttentionCase([880, 880, 880], { heads: 12, size: 64 }), forwardOnly: true },
    { sampled: true },
  );
  await assertRejects(
    () => checkCase(device, softmaxCase([1, 2 ** 23]), { sampled: true }),
    /over the limit/,
    InputError,
  );
});

test('a whole check sees one wrong element anywhere', () =>
  assertRejects(() => checkCase(device, doubling({ spoil: (y) => y.view([1], 31_337).write([9]) })), /element 31337/));

test('forward and backward are counted apart, and packing is no work', async () => {
  const { forward, backward } = await benchCase(device, matmulCase('nt', [40, 64, 128]));
  const [flops, bytes] = ['gflops', 'gbps'].map((rate) =>
    [forward, backward].map((timing) => Math.round(timing[rate] * timing.ms * 1e6)),
  );
  assert.equal(flops, [2 * 40 * 64 * 128, 4 * 40 * 64 * 128]);
  assert.equal(
    bytes,
    [1, 2].map((products) => products * 4 * (40 * 64 + 40 * 128 + 64 * 128)),
  );
});

test('a timing has the median, and the distance between the quartiles', () => {
  assert.equal(timingOf([50, 9, 10, 1, 12], [{ kernel: 'k', flops: 2e7, bytes: 5e6 }]), {
    ms: 10,
    minMs: 1,
    maxMs: 50,
    spread: 0.3,
    runs: 5,
    gflops: 2,
    gbps: 0.5,
  });
});

test('a change counts only beyond the noise', () => {
  const line = { name: 'a', shape: '1', precision: 'f32' };
  const verdict = (minMs, maxMs, spread = 0) =>
    compareResult(
      { results: [{ ...line, ms: 10, spread }] },
      { ...line, ms: (minMs + maxMs) / 2, minMs, maxMs, spread },
    ).verdict;
  assert.equal(
    [verdict(12, 13), verdict(10, 30), verdict(12, 13, 0.2), verdict(9, 11), verdict(5, 6)],
    ['slower', 'same', 'same', 'same', 'faster'],
  );
  assert.is(compareResult({ results: [{ ...line, ms: 1 }] }, { ...line, precision: 'f16' }), undefined);
});

test('the roofline puts a result that is at both ceilings on the ridge, and keeps names as text', () => {
  const svg = drawRoofline('<b>', { gflops: 200, gbps: 10 }, [{ name: 'a', shape: '1', gflops: 200, gbps: 10 }]);
  const [, ridge] = /L([\d.]+ [\d.]+)H/.exec(svg);
  assert.ok(svg.includes(`d="M${ridge}m`) && !svg.includes('<b>') && !svg.includes('NaN'));
});

test('the tuner rejects a wrong candidate and one that does not compile', async () => {
  const source = sources['elementwise/combine'];
  const tampered = `${source.replace(
    'fn apply(i: u32) {',
    `fn apply(i: u32) {
#if ITEMS === 3
    if p.count > 0u { return; }
#end
#if ITEMS === 5
    nonsense();
#end`,
  )}`;
  const search = {
    name: 'items',
    precision: 'f32',
    ragged: [addCase([3, 8])],
    timed: [{ ...addCase([4, 64]), forwardOnly: true }],
    stages: [() => [3, 5, 9].map((items) => ({ items }))],
    keep: ({ items }) => ({ items }),
  };
  await withFields(sources, { 'elementwise/combine': tampered }, () =>
    withFields(device, { kernels: device.kernels }, async () => {
      const { tried, rejected } = await tune(device, { ...device.kernels, items: 7 }, search);
      assert.ok(tried === 4 && [7, 9].includes(device.kernels.items));
      assert.match(rejected.join('\n'), /^items=3: add.*\nitems=5: .*kernels\/elementwise\/combine\.wgsl.*$/);
    }),
  );
});

test('a tuned product applies to its class alone', () => {
  const products = { [matmulClass('nt', 'f32', 40, 64)]: { ...device.kernels, matmul: 'tiled' } };
  const usual = device.kernels.tiles.register ? 'register' : 'tiled';
  return withFields(device, { kernels: { ...device.kernels, matmul: usual, products } }, async () => {
    const kernelOf = async (form, m) =>
      (await profile(device, () => checkCase(device, { ...matmulCase(form, [m, 64, 8]), forwardOnly: true }))).at(-1)
        .kernel;
    assert.equal(
      [await kernelOf('nt', 40), await kernelOf('nn', 40), await kernelOf('nt', 129)],
      ['tiled', usual, usual].map((name) => (name === 'tiled' ? 'matmul/tiled' : 'cpu/register')),
    );
  });
});

test('every tile that the tuner tries on a GPU is right', async () => {
  const kernels = { ...device.kernels, matmul: 'tiled' };
  await withFields(device, { kernels, cpu: false }, async () => {
    const [{ stages, ragged }] = searchesFor(device);
    for (const change of stages[1](kernels)) {
      device.kernels = { ...kernels, ...change };
      await checkCase(device, ragged[0]);
    }
  });
});

test.run();
