// What compare.mjs times. A contest yields tasks: our own `result`, `run` and `dispose`, and what a peer needs to do the same.

import * as bench from '#internals';
import {
  attention,
  backward,
  cast,
  checkCase,
  diskStore,
  matmul,
  packSequences,
  Random,
  scope,
  tensor,
  variable,
} from '#library';

/** f32 engines differ in the order of their sums, and f16 ones in where they round. */
const TOLERANCES = { f32: 1e-3, f16: 3e-2 };
/** Sizes that no tile was chosen for. */
const UNTUNED = [
  [1536, 1536, 1536],
  [1001, 1999, 1503],
];

async function* matmuls({ device, precision, shape: given }) {
  const random = new Random('peers');
  // One matmul takes a GPU less time than waiting for it does.
  const repeats = device.cpu ? 1 : 50;
  for (const form of bench.FORMS) {
    for (const shape of given ? [given] : [...bench.modelShapes(form), ...UNTUNED]) {
      const one = bench.forwardMatmul(form, shape);
      const values = await checkCase(device, one, { precision, sampled: true, random });
      const shapes = one.inputs.map((input) => input.shape);
      const [a, b] = scope(device, () => values.map((list, i) => cast(tensor(device, list, shapes[i]), precision)));
      yield {
        line: { shape: `${form} ${shape.join('x')}`, precision },
        ...{ form, shapes, values, precision, repeats, tolerance: TOLERANCES[precision] },
        result: () => scope(device, () => cast(matmul(a, b, { form }), 'f32').read()),
        run() {
          for (let i = 0; i < repeats; i++) scope(device, () => void matmul(a, b, { form }));
          return device.synchronize();
        },
        dispose: () => [a, b].map((operand) => operand.dispose()),
      };
    }
  }
}

/** Twelve heads of 64. The backward pass is timed with the forward one that it needs. */
async function* attentions({ device, precision, shape: [batch, length] = [4, 512] }) {
  const random = new Random('peers');
  const repeats = device.cpu ? 1 : 50;
  const shapes = [3 * 768, 768].map((width) => [batch * length, width]);
  const values = shapes.map(([rows, width]) => random.uniform(rows * width));
  for (const form of ['forward', 'forward and backward']) {
    const [qkv, upstream] = scope(device, () =>
      values.map((list, i) => cast(tensor(device, list, shapes[i]), precision)),
    );
    const grad = qkv.like();
    const attend = () => attention(qkv, packSequences(device, Array(batch).fill(length)), { heads: 12 });
    const once = () => {
      if (form === 'forward') return attend();
      variable(qkv, grad).hasGrad = false;
      backward(device, attend, upstream);
      return grad;
    };
    yield {
      line: { shape: `${batch}x${length}x12x64 ${form}`, precision },
      ...{ form, shapes, values, precision, repeats, batch, tolerance: TOLERANCES[precision] },
      result: () => scope(device, () => cast(once(), 'f32').read()),
      run() {
        for (let i = 0; i < repeats; i++) scope(device, () => void once());
        return device.synchronize();
      },
      dispose: () => [qkv, upstream, grad].map((one) => one.dispose()),
    };
  }
}

/** Gives a workload's weights to the peers: as a checkpoint in `folder`, and by name. */
async function modelTask({ precision, folder }, shape, workload) {
  const store = diskStore(folder);
  await store.write('config.json', JSON.stringify(workload.config));
  await bench.saveWeights(store, workload.parameters);
  const padded = workload.batch.some(({ length }) => length !== workload.batch[0].length);
  return {
    ...workload,
    line: { shape, precision },
    precision,
    folder,
    padded,
    tolerance: TOLERANCES[precision],
    result: workload.run,
  };
}

function batches({ shape }, usual) {
  const named = (each) =>
    each[1] ? [each.join('x'), Array(each[0]).fill(each[1])] : ['compsent-19', bench.COMPSENT_LENGTHS];
  return (shape ? [shape] : usual).map(named);
}

/** Equal lengths show kernel speed alone. CompSent-19's add what packing gains, since the peer pads. */
async function* step(context) {
  for (const [name, lengths] of batches(context, [[16, 34], []])) {
    const workload = bench.cortStep(context, lengths);
    yield { ...(await modelTask(context, name, workload)), result: async () => [await workload.loss()] };
  }
}

/** `train classify` or `train lm` on the other families, at equal lengths. */
async function* families(context) {
  for (const family of /** @type {const} */ (['distilbert', 'xlm-roberta', 'llama']))
    for (const [name, lengths] of batches(context, [[16, 34]])) {
      const workload = bench.familyStep(family, context, lengths);
      yield {
        ...(await modelTask(context, `${family} ${name}`, workload)),
        result: async () => [await workload.loss()],
      };
    }
}

async function* inference(context) {
  for (const [name, lengths] of batches(context, [[1, 32], [32, 32], []]))
    yield modelTask(context, name, bench.inference(context, lengths));
}

/** Seeded weights leave near ties that f16 settles either way, so only f32 is held to the same tokens. */
async function* decode(context) {
  for (const [name, lengths] of batches(context, [[1, 24], [32, 24], []])) {
    const workload = bench.decoding(context, lengths);
    const task = await modelTask(context, name, workload);
    const result = async () => (await workload.run()).flat();
    yield {
      ...task,
      newTokens: bench.NEW_TOKENS,
      tolerance: context.precision === 'f32' ? 0 : Number.POSITIVE_INFINITY,
      result,
    };
  }
}

export const CONTESTS = { matmul: matmuls, attention: attentions, step, families, inference, decode };
