// ONNX Runtime's WebGPU provider: matmul on tensors that stay on the GPU, and RoBERTa with the fused layernorm and GELU
// that its own optimizer for transformers writes. Its fused attention is 1% off on lavapipe, so that part is spelled out.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { setFlagsFromString } from 'node:v8';
import proto from 'onnx-proto';
import { offerAdapter, readModel, WORDS, waitFor } from './shared.mjs';

const [FLOAT, INT32, INT64, FLOAT16] = [1, 6, 7, 10];
const FUSED = 'com.microsoft';

const bytesOf = ({ buffer, byteOffset, byteLength }) => new Uint8Array(buffer, byteOffset, byteLength);

class Graph {
  node = [];
  initializer = [];
  input = [];

  static described(name, elemType, shape) {
    return {
      name,
      type: { tensorType: { elemType, shape: shape && { dim: shape.map((dimValue) => ({ dimValue })) } } },
    };
  }

  take(name, type, shape) {
    this.input.push(Graph.described(name, type, shape));
    return name;
  }

  constant({ shape, values }) {
    const name = `constant${this.initializer.length}`;
    this.initializer.push({
      name,
      dims: shape,
      dataType: values instanceof Float32Array ? FLOAT : INT64,
      rawData: bytesOf(values),
    });
    return name;
  }

  apply(opType, input, attributes = {}, domain = '') {
    const attribute = Object.entries(attributes).map(([name, value]) =>
      Array.isArray(value)
        ? { name, type: 7, ints: value }
        : Number.isInteger(value)
          ? { name, type: 2, i: value }
          : { name, type: 1, f: value },
    );
    const name = `${opType}${this.node.length}`;
    this.node.push({ name, opType, domain, input, output: [name], attribute });
    return name;
  }

  encode(output, type) {
    const graph = { name: 'bench', ...this, output: [Graph.described(output, type)] };
    const opsetImport = [
      { domain: '', version: 20 },
      { domain: FUSED, version: 1 },
    ];
    return proto.onnx.ModelProto.encode({ irVersion: 9, opsetImport, graph }).finish();
  }
}

/** A linear layer's weight, stored [inputs, outputs]. */
function transposed({ shape: [outputs, inputs], values }) {
  return {
    shape: [inputs, outputs],
    values: values.map((_, i) => values[(i % outputs) * inputs + Math.floor(i / outputs)]),
  };
}

function roberta({ config, batch }, weights) {
  const { hidden_size: hidden, num_attention_heads: heads, layer_norm_eps: epsilon } = config;
  const length = batch[0].length;
  const graph = new Graph();
  const product = (x, name) => graph.apply('MatMul', [x, graph.constant(transposed(weights[`${name}.weight`]))]);
  const bias = (name) => graph.constant(weights[`${name}.bias`]);
  const affine = (name) => [graph.constant(weights[`${name}.weight`]), bias(name)];
  const joined = (x, residual, name) =>
    graph.apply(
      'SkipLayerNormalization',
      [product(x, `${name}.dense`), residual, ...affine(`${name}.LayerNorm`), bias(`${name}.dense`)],
      { epsilon },
      FUSED,
    );

  const type = weights['roberta.embeddings.token_type_embeddings.weight'].values;
  const places = weights['roberta.embeddings.position_embeddings.weight'].values.slice(
    2 * hidden,
    (2 + length) * hidden,
  );
  const words = graph.apply('Gather', [
    graph.constant(weights[WORDS]),
    graph.take('ids', INT32, [batch.length, length]),
  ]);
  const sum = graph.apply('Add', [
    words,
    graph.constant({ shape: [length, hidden], values: places.map((value, i) => value + type[i % hidden]) }),
  ]);
  let x = graph.apply('LayerNormalization', [sum, ...affine('roberta.embeddings.LayerNorm')], { epsilon });
  for (let i = 0; i < config.num_hidden_layers; i++) {
    const name = `roberta.encoder.layer.${i}`;
    const qkv = ['query', 'key', 'value']
      .map((part) => `${name}.attention.self.${part}`)
      .map((part) => graph.apply('Add', [product(x, part), bias(part)]));
    const shaped = (value, ...shape) =>
      graph.apply('Reshape', [
        value,
        graph.constant({ shape: [shape.length], values: BigInt64Array.from(shape, BigInt) }),
      ]);
    const [q, k, v] = qkv.map((part, which) =>
      graph.apply('Transpose', [shaped(part, batch.length, length, heads, -1)], {
        perm: which === 1 ? [0, 2, 3, 1] : [0, 2, 1, 3],
      }),
    );
    const scale = graph.constant({ shape: [], values: Float32Array.of((hidden / heads) ** -0.5) });
    const attended = graph.apply('MatMul', [
      graph.apply('Softmax', [graph.apply('Mul', [graph.apply('MatMul', [q, k]), scale])]),
      v,
    ]);
    x = joined(
      shaped(graph.apply('Transpose', [attended], { perm: [0, 2, 1, 3] }), batch.length, length, hidden),
      x,
      `${name}.attention.output`,
    );
    const inner = `${name}.intermediate.dense`;
    x = joined(graph.apply('BiasGelu', [product(x, inner), bias(inner)], {}, FUSED), x, `${name}.output`);
  }
  return graph.encode(x, FLOAT);
}

export async function open(device) {
  const wait = waitFor(device);
  // Its kernels count on zeroed workgroup memory, and give NaN without it.
  await offerAdapter({
    name: device.name,
    toggles: device.toggles.filter((toggle) => toggle !== 'disable_workgroup_init'),
  });
  // V8 would optimise its WebAssembly for a minute, on the cores that a CPU driver needs. Its host code is no bottleneck there.
  if (device.cpu) setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering');
  // Its WebAssembly memory is shared, which Dawn's binding for Node does not read from.
  const { writeBuffer } = GPUQueue.prototype;
  GPUQueue.prototype.writeBuffer = function (buffer, offset, /** @type {any} */ data, ...range) {
    return writeBuffer.call(
      this,
      buffer,
      offset,
      data.buffer instanceof SharedArrayBuffer ? data.slice() : data,
      ...range,
    );
  };
  const ort = await import('onnxruntime-web/webgpu');
  const binary = createRequire(import.meta.url).resolve('onnxruntime-web/ort-wasm-simd-threaded.asyncify.wasm');
  Object.assign(ort.env.wasm, { wasmBinary: readFileSync(binary), numThreads: 1 });
  const start = (model, options) =>
    wait(
      ort.InferenceSession.create(model, {
        executionProviders: ['webgpu'],
        graphOptimizationLevel: 'all',
        logSeverityLevel: 3,
        ...options,
      }),
    );

  // It takes its adapter with its first session.
  const first = new Graph();
  await start(first.encode(first.apply('Relu', [first.take('x', FLOAT, [1])]), FLOAT));

  async function matmul({ form, shapes, values, precision, repeats }) {
    const [type, dataType, Values] = /** @type {const} */ ({
      f16: [FLOAT16, 'float16', Float16Array],
      f32: [FLOAT, 'float32', Float32Array],
    })[precision];
    const graph = new Graph();
    const operands = ['a', 'b'].map((name, i) => graph.take(name, type, shapes[i]));
    // This is faster than its Gemm with transposed operands.
    const output = graph.apply(
      'MatMul',
      operands.map((x, i) => (form[i] === 't' ? graph.apply('Transpose', [x]) : x)),
    );
    const session = await start(graph.encode(output, type), { preferredOutputLocation: 'gpu-buffer' });
    const gpu = await ort.env.webgpu.device;
    const [a, b] = values.map((list, i) => {
      const bytes = bytesOf(Values.from(list));
      const buffer = gpu.createBuffer({
        size: 16 * Math.ceil(bytes.length / 16),
        usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC,
        mappedAtCreation: true,
      });
      new Uint8Array(buffer.getMappedRange()).set(bytes);
      buffer.unmap();
      return ort.Tensor.fromGpuBuffer(buffer, { dataType, dims: shapes[i] });
    });
    const product = async () => (await session.run({ a, b }))[output];
    return {
      result: async () =>
        new Values(/** @type {Float32Array} */ (await wait((await wait(product())).getData(true))).buffer),
      async run() {
        for (let i = 0; i < repeats; i++) (await wait(product())).dispose();
        await wait(gpu.queue.onSubmittedWorkDone());
      },
      async dispose() {
        for (const { gpuBuffer } of [a, b]) gpuBuffer.destroy();
        await session.release();
      },
    };
  }

  async function inference(task) {
    const { weights, ids } = await readModel(task);
    const session = await start(roberta(task, weights));
    const feeds = { ids: new ort.Tensor('int32', ids, [task.batch.length, task.batch[0].length]) };
    const run = async () => Object.values(await wait(session.run(feeds)))[0].data;
    return { result: run, run, dispose: () => session.release() };
  }

  return [
    {
      name: 'onnxruntime',
      padded: false,
      takes: (contest, precision) => contest === 'matmul' || precision === 'f32',
      matmul,
      inference,
    },
  ];
}
