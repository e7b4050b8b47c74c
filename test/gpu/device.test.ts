import { readFileSync } from 'node:fs';
import sources from 'versus:kernels';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { scope } from '../../src/autograd/tape';
import { empty, tensor } from '../../src/autograd/tensor';
import { RunError } from '../../src/errors';
import { chooseKernels } from '../../src/gpu/choice';
import { defineKernel } from '../../src/gpu/pipelines';
import { profile } from '../../src/gpu/profiler';
import { expand } from '../../src/gpu/template';
import { openDevice } from '../../src/node/device';
import { range } from '../../src/numbers';
import { combineInto } from '../../src/ops/combine';
import { add, scale } from '../../src/ops/core/elementwise';
import { launch } from '../../src/ops/custom';
import { gemm } from '../../src/ops/matmul/gemm';
import { assertRejects } from '../support/assert';

async function withDevice(work) {
  const device = await openDevice();
  try {
    await work(device);
  } finally {
    device.destroy();
  }
}

test('a template has includes, values, conditions and loops, and remembers where each line came from', () => {
  const files = {
    main: '#let M = N + 1\n#for i in M\n#if i % 2\nodd {{i}}\n#else\n#include "even"\n#end\n#end',
    even: 'even {{i}}u',
  };
  assert.equal(expand(files, 'main', { N: 2 }), [
    { text: 'even 0u', origin: 'kernels/even.wgsl:1' },
    { text: 'odd 1', origin: 'kernels/main.wgsl:4' },
    { text: 'even 2u', origin: 'kernels/even.wgsl:1' },
  ]);
  assert.throws(() => expand(files, 'main', {}), /Template of main.*N is not defined/);
});

test('a kernel that does not compile is an error at its source line, and so is every later read', () =>
  withDevice(async (device) => {
    sources['test/broken'] = '#include "common/entry"\n\nfn run(group: u32, thread: u32) { nonsense(); }';
    const x = tensor(device, [1]);
    launch(device, 'test/broken', 1, { settings: { THREADS: 1 } });
    await assertRejects(() => x.read(), /kernels\/test\/broken\.wgsl:3: .*nonsense/, RunError);
    await assertRejects(() => x.read(), /nonsense/, RunError);
    assert.throws(() => scale(x, 2), /nonsense/);
  }));

test('device memory is no file on a disk', () =>
  withDevice(async (device) => {
    await tensor(device, [1]).read();
    if (process.platform === 'linux')
      assert.not.match(readFileSync('/proc/self/maps', 'utf8'), /mesa-shared-allocation/);
  }));

test('a buffer that cannot be had is an error, not zeros', () =>
  withDevice(async (device) => {
    const huge = empty(device, [2 ** 20, 2 ** 20]);
    await assertRejects(() => huge.view([1]).clear().read(), /out of memory.*--max-tokens/, RunError);
  }));

test("the driver's own out-of-memory error is reported ahead of the errors that follow from it", () =>
  withDevice(async (device) => {
    const errors = [{ message: 'invalid buffer' }, null, { message: 'allocation failed' }];
    device.gpu.popErrorScope = async () => errors.shift();
    await assertRejects(() => device.synchronize(), /out of memory/, RunError);
  }));

test('a lost device is an error', () =>
  withDevice(async (device) => {
    const x = tensor(device, [1, 2]);
    device.gpu.destroy();
    await assertRejects(() => scale(x, 2).read(), /lost|WebGPU error/, RunError);
  }));

test('an upload never overtakes recorded work, over many submits', () =>
  withDevice(async (device) => {
    let total = tensor(device, [0]);
    for (const i of range(200)) total = scope(device, () => add(total, tensor(device, [i])));
    assert.is((await total.read())[0], 19_900);
  }));

test('the pool levels off over 500 rising sizes, and repeated work allocates nothing', () =>
  withDevice(async (device) => {
    const work = (rows) => scope(device, () => void range(8).map((i) => empty(device, [rows, 64 << (i % 3)]).clear()));
    for (const i of range(500)) work(100 + 7 * i);
    await device.synchronize();
    const needed = 4 * 3593 * 64 * (3 + 6 + 8);
    assert.ok(device.pool.peakBytes < 1.5 * needed, `${device.pool.peakBytes} bytes for ${needed}`);
    const cycle = () => {
      for (const rows of [3593, 1500, 2900, 3000]) work(rows);
      return device.pool.track(undefined, 0).id;
    };
    // Replacing an outgrown buffer in the first cycle can take one that the second wants back.
    const [, settled, ...later] = range(6).map(cycle);
    assert.equal(
      later,
      [1, 2, 3, 4].map((markers) => settled + markers),
    );
  }));

test('the profiler gives a sample for each dispatch', () =>
  withDevice(async (device) => {
    const samples = await profile(device, () =>
      scope(device, () => void scale(scale(empty(device, [3, 5]).clear(), 2), 3)),
    );
    assert.equal(
      samples.map(({ kernel, shape, bytes }) => [kernel, shape, bytes]),
      Array(2).fill(['core/map', '15', 120]),
    );
    assert.ok(samples.every(({ ms }) => ms >= 0));
  }));

test('no kernel assumes a subgroup width that can vary, and a CPU never starts on subgroup matrices', () => {
  const features = new Set(['subgroups', 'shader-f16', 'chromium-experimental-subgroup-matrix']);
  const subgroupMatrixConfigs = [
    { componentType: 'f16', resultComponentType: 'f16', M: 32, N: 32, K: 16 },
    { componentType: 'f16', resultComponentType: 'f32', M: 16, N: 8, K: 16 },
  ];
  const intel = chooseKernels({ features, info: { subgroupMinSize: 8, subgroupMaxSize: 32, subgroupMatrixConfigs } });
  assert.equal([intel.subgroup, intel.headLanes, intel.tiles.register, intel.matmul], [false, 1, undefined, 'tiled']);
  assert.equal([intel.tiles.tensor.FRAGMENT_M, intel.tiles.tensor.FRAGMENT_N, intel.tiles.tensor.LANES], [16, 8, 32]);
  const cpu = { isFallbackAdapter: true, subgroupMinSize: 8, subgroupMaxSize: 8, subgroupMatrixConfigs };
  assert.is(chooseKernels({ features, info: cpu }).matmul, 'register');
  const onMesa = (version) => chooseKernels({ features, info: { ...cpu, description: `llvmpipe: Mesa ${version}` } });
  assert.equal(
    ['25.3.1', '26.1.9', '26.2.0', '27.0.0'].map((version) => onMesa(version).matmul),
    ['register', 'register', 'panel', 'panel'],
  );
  assert.is(chooseKernels({ features: new Set(), info: cpu }).matmul, 'tiled');
});

test('AMD and Intel get subgroup kernels, at a pinned width or at one that no subgroup is narrower than', () => {
  const lanesOf = (subgroupMinSize, subgroupMaxSize, ...more) => {
    const adapter = { features: new Set(['subgroups', ...more]), info: { subgroupMinSize, subgroupMaxSize } };
    const { subgroup, lanes } = chooseKernels(adapter);
    return subgroup && lanes;
  };
  const pin = 'subgroup-size-control';
  assert.equal([lanesOf(32, 64, pin), lanesOf(32, 64), lanesOf(8, 32, pin), lanesOf(16, 32)], [32, 32, 16, 16]);
});

test('an Apple GPU under Linux is no CPU', () => {
  const info = { architecture: 'software', description: 'Honeykrisp: Mesa 26.2.6', isFallbackAdapter: false };
  assert.is(chooseKernels({ features: new Set(), info }).threads, 256);
});

test('a launch that WebGPU would refuse throws, names the tensor, and leaves the device usable', () =>
  withDevice((device) =>
    withDevice(async (other) => {
      sources['test/copy'] = `#include "common/entry"
        @bind var<storage> from_here: array<f32>;
        @bind var<storage, read_write> to_here: array<f32>;
        fn run(group: u32, thread: u32) { to_here[0] = from_here[0]; }`;
      const copy = (from_here, to_here) =>
        launch(device, 'test/copy', 1, { settings: { THREADS: 1 }, tensors: { from_here, to_here } });
      const [x, y] = [tensor(device, range(128), [2, 64]), empty(device, [1])];
      assert.throws(() => copy(x.rows(0, 1), x.rows(1, 1)), /to_here is written.*buffer with from_here/);
      assert.throws(() => copy(x.view([128]).rows(1, 1), y), /from_here starts at byte 4/);
      assert.throws(() => copy(tensor(device, [1], [1], 'u32'), y), /from_here must be f32, but is u32/);
      assert.throws(() => copy(tensor(other, [1]), y), /from_here is on another device/);
      const square = x.view([32, 4]);
      const operand = { matrix: square.rows(0, 4), kMajor: true };
      assert.throws(() => gemm(square.rows(16, 4), operand, operand), /c is written.*buffer with a/);
      copy(x.rows(1, 1), y);
      assert.is((await y.read())[0], 64);
    }),
  ));

test('a variable that is declared in a loop starts at zero each time round', () =>
  withDevice(async (device) => {
    const kernel = defineKernel(
      'declares-in-a-loop',
      `@bind var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(1) fn main() {
      for (var i = 0; i < 3; i++) { var a: f32; var b: array<f32, 2>; a += 1; b[1] += 2; y[0] = a; y[1] = b[1]; }
    }`,
    );
    const y = tensor(device, [0, 0]);
    launch(device, kernel, 1, { tensors: { y } });
    assert.equal(Array.from(await y.read()), [1, 2]);
  }));

test('100,000 different bindings, more than Linux has mappings for, leave the device working', () =>
  withDevice(async (device) => {
    const [x, y] = [tensor(device, new Float32Array(2 ** 16).fill(1)), tensor(device, new Float32Array(2 ** 16))];
    const step = device.alignment / 4;
    for (let from = 0; from < 100; from++) {
      for (let to = 0; to < 1000; to++) combineInto(y.view([1], to * step), x.view([1], from * step), {}, true);
      await device.synchronize();
    }
    assert.is((await y.read())[999 * step], 100);
  }));

test.run();
