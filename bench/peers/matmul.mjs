// f32 matmul in versus and in jax-js, in one process: the same adapter, toggles, inputs and way of waiting.
//
//   npm run build && npm ci --prefix bench/peers && node bench/peers/matmul.mjs [MxNxK]

import { globals } from 'webgpu';
import * as versus from '../../dist/index.js';

const ROUNDS = 3;

const device = await versus.openDevice();
Object.assign(globalThis, globals);
Object.defineProperty(globalThis, 'navigator', {
  value: { gpu: await versus.createInstance(device.name), userAgent: 'Node' },
});
const { init, defaultDevice, jit, numpy: np } = await import('@jax-js/jax');
await init('webgpu');
defaultDevice('webgpu');

const wait = device.cpu ? versus.restingWait : (pending) => pending;
const random = new versus.Random('peers');

function ours(form, shapes, values) {
  const [a, b] = shapes.map((shape, i) => versus.tensor(device, values[i], shape));
  const product = () => versus.matmul(a, b, { form });
  return {
    result: () => versus.scope(device, () => product().read()),
    run: () => versus.scope(device, () => product() && device.synchronize()),
  };
}

function theirs(form, shapes, values) {
  const [a, b] = shapes.map((shape, i) => np.array(values[i]).reshape(shape));
  const product = jit((x, y) => np.matmul(form[0] === 't' ? x.transpose() : x, form[1] === 't' ? y.transpose() : y));
  return {
    result: () => wait(product(a.ref, b.ref).data()),
    run: async () => (await wait(product(a.ref, b.ref).blockUntilReady())).dispose(),
  };
}

const results = [];
for (const form of versus.FORMS) {
  for (const shape of process.argv[2] ? [process.argv[2].split('x').map(Number)] : versus.modelShapes(form)) {
    const shapes = versus.operandShapes(form, shape);
    const values = shapes.map(([rows, columns]) => random.uniform(rows * columns));
    const engines = [ours, theirs].map((make) => ({ ...make(form, shapes, values), times: [] }));
    for (const { result } of engines) versus.checkProduct(form, shape, [...values, await result()], 'f32');
    // Taking turns gives both the same share of a noisy machine.
    for (let round = 0; round < ROUNDS; round++) {
      for (const { run, times } of engines) {
        const start = performance.now();
        await run();
        times.push(performance.now() - start);
      }
    }
    const [m, n, k] = shape;
    const [own, peer] = engines.map(({ times }) => (2 * m * n * k) / times.sort((x, y) => x - y)[ROUNDS >> 1] / 1e6);
    results.push({
      form,
      shape: shape.join('x'),
      versus: +own.toFixed(1),
      'jax-js': +peer.toFixed(1),
      ratio: +(own / peer).toFixed(1),
    });
  }
}
console.log(`GFLOP/s on ${device.name}, ${device.driver}`);
console.table(results);
process.exit();
