// The child process of trial.ts. It prints a verdict, or fails if it cannot reach one.

import { trial } from '../bench/trial';
import { isCpuName } from '../gpu/adapter';
import { Device } from '../gpu/device';
import { findAdapters } from './adapters';
import { requestAdapter } from './dawn';

try {
  const name = process.argv[2];
  await findAdapters(isCpuName(name), () => {});
  console.log(JSON.stringify(await trial(await Device.request(await requestAdapter(name, true)))));
  process.exit(0);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
