// Verifies a reference checkpoint, takes training steps, and times a kernel. Serve the repository's root after a build.

import * as versus from '../../dist/browser.js';

const say = (text) => document.getElementById('log').append(`${text}\n`);

async function verifyReference(device, folder) {
  const reference = await versus.readSafetensors(await folder.open('reference.safetensors'));
  const { passed, tensors } = await versus.verify(device, await versus.openCheckpoint(folder), reference);
  say(`${tensors.length} tensors ${passed ? 'match' : 'do not all match'} PyTorch's.`);
}

async function train(device, folder) {
  const { cort } = versus;
  const checkpoint = await versus.openCheckpoint(folder);
  const settings = cort.schema.parse({ lr: 1e-3 });
  const predictor = await versus.Predictor.declare(device, cort, checkpoint, settings, { trainable: true });
  await predictor.initialize();
  const { model, parameters } = predictor;
  const optimizer = new versus.AdamW(parameters);
  const batch = [
    model.encode({ sentence: 'Go is faster than Ruby.', target1: 'Go', target2: 'Ruby', label: 'better' }),
  ];
  for (const step of [1, 2]) {
    const { loss } = await versus.takeStep(optimizer, batch, model.loss, settings.lr, settings.maxTokens);
    say(`Step ${step}: loss ${loss.toFixed(4)}`);
  }
}

async function benchmark(device) {
  for (const form of ['nn', 'nt', 'tn']) {
    const { forward } = await versus.benchCase(device, {
      ...versus.matmulCase(form, [256, 256, 256]),
      forwardOnly: true,
    });
    say(`matmul.${form} 256x256x256: ${forward.gflops.toPrecision(3)} GFLOP/s`);
  }
}

try {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Error('This browser offers no WebGPU adapter.');
  const device = await versus.Device.request(adapter);
  say(
    `Adapter: ${device.name}, with the ${device.kernels.matmul} matmul and ${device.supports('f16') ? '' : 'no '}f16`,
  );
  const folder = versus.urlFolder('../../weights/reference/roberta');
  await verifyReference(device, folder);
  await train(device, folder);
  await benchmark(device);
  say('Done.');
} catch (error) {
  say(`Failed: ${error.message}`);
}
