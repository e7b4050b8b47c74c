// jax-js: matmul, and CORT's training step under one `jit`. The step has no dropout or clipping, which saves it work.
// Its functions consume their arguments, hence `.ref` on anything that is used again.

import { offerAdapter, readModel, WORDS, waitFor } from './shared.mjs';

export async function open(device) {
  const wait = waitFor(device);
  await offerAdapter(device);
  const { blockUntilReady, defaultDevice, init, jit, nn, numpy: np, tree, valueAndGrad } = await import('@jax-js/jax');
  await init('webgpu');
  defaultDevice('webgpu');

  function matmul({ form, shapes, values, precision, repeats }) {
    const dtype = precision === 'f16' ? np.float16 : np.float32;
    const [a, b] = shapes.map((shape, i) => np.array(values[i]).reshape(shape).astype(dtype));
    const product = jit((x, y) => np.matmul(form[0] === 't' ? x.transpose() : x, form[1] === 't' ? y.transpose() : y));
    return {
      result: () => wait(product(a.ref, b.ref).astype(np.float32).data()),
      run: async () =>
        tree.dispose(await wait(blockUntilReady(Array.from({ length: repeats }, () => product(a.ref, b.ref))))),
      dispose: () => tree.dispose([a, b]),
    };
  }

  function lossOf(w, labels, { config, batch }) {
    const {
      hidden_size: hidden,
      num_attention_heads: heads,
      num_hidden_layers: layers,
      layer_norm_eps: epsilon,
    } = config;
    const [channels, length] = [batch.length, batch[0].length];
    const linear = (x, name) => np.matmul(x.ref, w[`${name}.weight`].ref.transpose()).add(w[`${name}.bias`].ref);
    const norm = (x, name) =>
      nn.standardize(x, -1, { epsilon }).mul(w[`${name}.weight`].ref).add(w[`${name}.bias`].ref);
    // Its `jit` cannot take a lookup's gradient, so it is spared the lookup: the rows are in the batch's order.
    const embedded = w[WORDS].ref
      .reshape([channels, length, hidden])
      .add(w['roberta.embeddings.position_embeddings.weight'].ref.slice([2, 2 + length]))
      .add(w['roberta.embeddings.token_type_embeddings.weight'].ref);
    let x = norm(embedded.reshape([-1, hidden]), 'roberta.embeddings.LayerNorm');
    for (let i = 0; i < layers; i++) {
      const name = `roberta.encoder.layer.${i}`;
      const qkv = ['query', 'key', 'value'].map((part) =>
        linear(x, `${name}.attention.self.${part}`).reshape([channels, length, heads, -1]),
      );
      const mixed = nn.dotProductAttention(...qkv).reshape([-1, hidden]);
      x = norm(linear(mixed, `${name}.attention.output.dense`).add(x), `${name}.attention.output.LayerNorm`);
      const inner = nn.gelu(linear(x, `${name}.intermediate.dense`), { approximate: false });
      x = norm(linear(inner, `${name}.output.dense`).add(x), `${name}.output.LayerNorm`);
    }
    const [cls, mask] = [0, length - 1].map((position) =>
      x.ref.reshape([channels, length, hidden]).slice([], position),
    );
    const logits = linear(np.concatenate([cls, mask.ref], 1), 'cort.classifier');
    const entropy = nn
      .logSoftmax(logits, -1)
      .mul(labels.classes)
      .sum()
      .mul(-1 / channels);
    const projected = linear(mask, 'cort.comparator').reshape([channels / 2, 2, -1]);
    const unit = projected.ref.div(np.sqrt(np.square(projected).sum(-1, { keepdims: true })));
    const cosine = unit.ref.slice([], 0).mul(unit.slice([], 1)).sum(-1);
    return entropy.add(np.where(labels.same, cosine.ref.mul(-1).add(1), nn.relu(cosine)).mean());
  }

  async function step(task) {
    const model = await readModel(task);
    const each = (make) =>
      Object.fromEntries(Object.entries(model.weights).map(([name, weight]) => [name, make(weight, name)]));
    const classes = task.labels
      .flatMap((label) => [label, [1, 0, 2][label]])
      .map((label) => [0, 1, 2].map((c) => Number(c === label)));
    const inputs = [{ classes: np.array(classes), same: np.array(task.labels.map((label) => label === 2)) }];
    let state = each(({ shape, values }) =>
      [values, new Float32Array(values.length), new Float32Array(values.length)].map((list) =>
        np.array(list).reshape(shape),
      ),
    );
    const update = jit((old, labels) => {
      const [loss, grads] = valueAndGrad((w) => lossOf(w, labels, task))(each((_, name) => old[name][0].ref));
      const adamw = ([weight, first, second], grad) => {
        const [m, v] = [first.mul(0.9).add(grad.ref.mul(0.1)), second.mul(0.999).add(np.square(grad).mul(0.001))];
        return [weight.mul(1 - 1e-7).sub(m.ref.mul(1e-5).div(np.sqrt(v.ref).add(1e-8))), m, v];
      };
      return [loss, each((_, name) => adamw(old[name], grads[name]))];
    });
    const run = async () => {
      const [loss, next] = await wait(blockUntilReady(update(state, ...tree.ref(inputs))));
      state = next;
      return wait(loss.data());
    };
    return { result: run, run, dispose: () => tree.dispose([state, inputs]) };
  }

  return [
    {
      name: 'jax-js',
      padded: false,
      takes: (contest, precision) => contest === 'matmul' || precision === 'f32',
      matmul,
      step,
    },
  ];
}
