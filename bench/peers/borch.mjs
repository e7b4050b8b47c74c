// borch: matmul, and CORT's training step, which it compiles. The step has no lookup, dropout or clipping, which saves it work.
// Its runtime is a file of the Python package pyborch.

import { offerAdapter, readModel, WORDS, waitFor } from './shared.mjs';

const RUNTIME = new URL('pyborch/borch_webgpu/_borch.js', import.meta.url).href;

export async function open(device) {
  const wait = waitFor(device);
  const { compiled, init, keepAlive, nn, noGrad, optim, scope, Tensor } = await import(RUNTIME);
  // Its kernels may count on zeroed workgroup memory.
  await offerAdapter({
    name: device.name,
    toggles: device.toggles.filter((toggle) => toggle !== 'disable_workgroup_init'),
  });
  const gpu = await init();

  function matmul({ form, shapes, values, repeats }) {
    const [a, b] = shapes.map((shape, i) => Tensor.from(values[i], shape));
    const multiply = () => noGrad(() => a.mmFlags(b, form[0] === 't', form[1] === 't'));
    return {
      result: () => wait(scope(() => multiply().toArray())),
      async run() {
        for (let i = 0; i < repeats; i++) await scope(multiply);
        await wait(gpu.synchronize());
      },
      dispose() {},
    };
  }

  function lossOf(w, classes, same, { config, batch }) {
    const { hidden_size: hidden, num_attention_heads: heads, num_hidden_layers: layers, layer_norm_eps: eps } = config;
    const [channels, length] = [batch.length, batch[0].length];
    const linear = (x, name) => x.linear(w[`${name}.weight`]).add(w[`${name}.bias`]);
    const norm = (x, name) => x.layerNormNative(w[`${name}.weight`], w[`${name}.bias`], eps);
    const embedded = w[WORDS]
      .reshape([channels, length, hidden])
      .add(w['roberta.embeddings.position_embeddings.weight'].narrow(0, 2, length))
      .add(w['roberta.embeddings.token_type_embeddings.weight']);
    let x = norm(embedded.reshape([channels * length, hidden]), 'roberta.embeddings.LayerNorm');
    for (let i = 0; i < layers; i++) {
      const name = `roberta.encoder.layer.${i}`;
      const [q, k, v] = ['query', 'key', 'value'].map((part) =>
        linear(x, `${name}.attention.self.${part}`)
          .reshape([channels, length, heads, hidden / heads])
          .permute([0, 2, 1, 3]),
      );
      const mixed = nn.functional.scaledDotProductAttention(q, k, v).permute([0, 2, 1, 3]).reshape(x.shape);
      x = norm(linear(mixed, `${name}.attention.output.dense`).add(x), `${name}.attention.output.LayerNorm`);
      const inner = linear(x, `${name}.intermediate.dense`).unary('gelu');
      x = norm(linear(inner, `${name}.output.dense`).add(x), `${name}.output.LayerNorm`);
    }
    const [cls, mask] = [0, length - 1].map((position) => x.reshape([channels, length, hidden]).select(1, position));
    const entropy = linear(Tensor.cat([cls, mask], 1), 'cort.classifier').crossEntropy(classes);
    const projected = linear(mask, 'cort.comparator').reshape([channels / 2, 2, 3]);
    const cosine = projected.select(1, 0).cosineSimilarity(projected.select(1, 1));
    const one = Tensor.full([], 1);
    return entropy.add(
      same
        .mul(one.sub(cosine))
        .add(one.sub(same).mul(cosine.unary('relu')))
        .mean(),
    );
  }

  async function step(task) {
    const { weights } = await readModel(task);
    const w = Object.fromEntries(
      Object.entries(weights).map(([name, { shape, values }]) => [
        name,
        keepAlive(Tensor.from(values, shape, { requiresGrad: true })),
      ]),
    );
    const labels = task.labels.flatMap((label) => [label, [1, 0, 2][label]]);
    const inputs = [
      Tensor.from(labels, [labels.length], { dtype: 'int64' }),
      Tensor.from(task.labels.map((label) => Number(label === 2))),
    ];
    const optimizer = new optim.AdamW(Object.values(w), 1e-5);
    const update = compiled((classes, same) => {
      optimizer.zeroGrad();
      const loss = lossOf(w, classes, same, task);
      loss.backward();
      optimizer.step();
      return loss;
    });
    const run = async () => wait((await wait(update.call(...inputs.map(keepAlive)))).toArray());
    async function result() {
      const loss = await run();
      // It tunes its kernels on the second call.
      await run();
      return loss;
    }
    return { result, run, dispose: () => update.dispose() };
  }

  return [{ name: 'borch', padded: false, takes: (_, precision) => precision === 'f32', matmul, step }];
}
