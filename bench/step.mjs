// Times CORT's training step on CompSent-19, beside the matmul rate at the same model's shapes.
//
//   npm run build && node bench/step.mjs [MODEL] [STEPS]

import * as versus from '../dist/index.js';

const [model = 'FacebookAI/roberta-base', steps = 8] = process.argv.slice(2);
const BATCH = 16;
const sum = (values) => values.reduce((total, value) => total + value, 0);

const { cort } = versus;
const rows = await cort.read(await versus.openDataset('compsent-19', 'train'), { labelled: true });
const checkpoint = await versus.openCheckpoint(versus.modelFolder(model));
const settings = cort.schema.parse(cort.defaults(model, checkpoint.architecture));
const device = await versus.openDevice();
const precision = device.resolve('auto');
const parameters = new versus.Parameters(device, { precision, trainable: true });
const task = cort.build(parameters, checkpoint.architecture, await versus.Tokenizer.load(checkpoint.folder), settings);
const random = new versus.Random('step');
await versus.loadWeights(parameters, checkpoint, task.initialize(random));
const optimizer = new versus.AdamW(parameters);

const examples = random.shuffled(rows).map(task.encode);
const batches = Array.from({ length: Number(steps) }, (_, i) => examples.slice(i * BATCH, (i + 1) * BATCH));
const run = async () => {
  for (const batch of batches)
    await versus.takeStep(optimizer, batch, (part) => task.loss(part, random), settings.lr, settings.maxTokens);
};

// The first pass warms up, the second counts the work, and the third is timed with nothing in its way.
await run();
const samples = await versus.profile(device, run);
const start = performance.now();
await run();
const ms = performance.now() - start;
const peakMiB = process.resourceUsage().maxRSS / 1024;

const products = [];
for (const form of versus.FORMS) {
  for (const shape of versus.modelShapes(form)) products.push(await versus.benchMatmul(device, form, shape, precision));
}
const matmulRate =
  sum(products.map((product) => product.gflops * product.ms)) / sum(products.map((product) => product.ms));
const stepRate = sum(samples.filter(({ kernel }) => kernel.startsWith('matmul/')).map(({ flops }) => flops)) / ms / 1e6;
const tokens = sum(batches.flat().map((example) => example.tokens));

const kernels = [...new Set(samples.map(({ kernel }) => kernel))].map((kernel) => {
  const own = sum(samples.filter((sample) => sample.kernel === kernel).map((sample) => sample.ms));
  return {
    kernel,
    ms: +(own / batches.length).toFixed(1),
    percent: +((100 * own) / sum(samples.map((sample) => sample.ms))).toFixed(1),
  };
});
console.table(kernels.sort((a, b) => b.ms - a.ms));
console.log(`${model} on ${device.name}, ${precision}, ${Math.round(tokens / batches.length)} tokens a step`);
console.log(
  `${(ms / batches.length).toFixed(0)} ms a step, ${((1000 * tokens) / ms).toFixed(0)} tokens/s, peak ${peakMiB.toFixed(0)} MiB resident`,
);
console.log(
  `${stepRate.toFixed(1)} GFLOP/s in the step, ${((100 * stepRate) / matmulRate).toFixed(0)}% of matmul's ${matmulRate.toFixed(1)}`,
);
device.destroy();
