// The child process of inspect.ts. It runs on a driver that compiles and validates, and executes nothing.

import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { matchBenchmarks } from '../bench/benchmark';
import { hottestLoop, type Listing } from '../bench/inspect/listing';
import { benchmarkSubjects, fileSubjects, type Subject } from '../bench/inspect/subjects';
import { TARGETS } from '../bench/inspect/targets';
import { InputError, RunError } from '../errors';
import { readText } from '../formats/files';
import { Device } from '../gpu/device';
import { locate } from '../gpu/pipelines';
import { groupBy } from '../numbers';
import { benchmarkGroups } from './benchmarks';
import { adapterNames, requestAdapter } from './dawn';
import { openFile } from './disk';
import type { Job, Message } from './inspect';
import { printingTo } from './native';

const NOTHING = '@compute @workgroup_size(1) fn main() {}';

const send = (message: Message) => new Promise((sent) => process.send?.(message, undefined, undefined, sent));

async function subjectsOf(device: Device, job: Job): Promise<Subject[]> {
  if (!job.files) {
    const { benchmarks, filter } = matchBenchmarks(benchmarkGroups(), job.filter, job);
    return benchmarkSubjects(device, benchmarks, { ...job, filter });
  }
  const subjects: Subject[] = [];
  for (const file of job.files)
    subjects.push(...fileSubjects(device, basename(file), await readText(await openFile(file)), job.settings));
  return subjects;
}

/** Returns what the driver printed. */
async function compile({ gpu }: Device, { code, lines, layout, entryPoint, name, kernel }: Subject, job: Job) {
  const log = join(job.scratch, 'compiler.log');
  for (const filter of ['internal', 'validation'] as const) gpu.pushErrorScope(filter);
  printingTo(log, () =>
    gpu.createComputePipeline({
      layout: layout ? gpu.createPipelineLayout({ bindGroupLayouts: [layout] }) : 'auto',
      compute: { module: gpu.createShaderModule({ code }), entryPoint },
    }),
  );
  const error = (await Promise.all([gpu.popErrorScope(), gpu.popErrorScope()])).find(Boolean);
  const Refusal = job.files ? InputError : RunError;
  if (error)
    throw new Refusal(`${name} (${kernel}) does not compile for ${job.target}: ${locate(error.message, lines)}`);
  return readFileSync(log, 'utf8');
}

async function inspect(job: Job): Promise<void> {
  const { compiler } = TARGETS[job.target];
  const [name] = await adapterNames();
  if (!name) throw new RunError(`This Mesa offers no ${job.target} adapter that Dawn accepts.`);
  // Benchmarks run with empty shaders, only to tell which pipelines they use.
  const device = await Device.request(await requestAdapter(name, true), { name: job.target, translate: () => NOTHING });
  // What is read back is junk, on which decoding would stop.
  const download = device.download.bind(device);
  device.download = async (...range) => new ArrayBuffer((await download(...range)).byteLength);
  const subjects = await subjectsOf(device, job);
  const pipelines = groupBy(subjects, ({ code, entryPoint }) => `${entryPoint} ${code}`);
  await send({ driver: device.driver, count: pipelines.length });
  const listings = new Map<Subject, Listing>();
  for (const same of pipelines) {
    const [{ name, kernel }] = same;
    await send({ compiling: `${name} (${kernel})` });
    const printed = await compile(device, same[0], job);
    if (job.check) continue;
    const listing = compiler.parse(printed);
    if (!listing) throw new RunError(`This Mesa printed nothing that versus can read for ${name} (${kernel}).`);
    for (const subject of same) listings.set(subject, listing);
  }
  for (const subject of subjects) {
    const { name, precision, variant, kernel, settings } = subject;
    const listing = listings.get(subject);
    if (!listing) continue;
    const loop = hottestLoop(listing, compiler);
    const result = { name, precision, variant, kernel, ...listing.resources, loop, settings };
    await send({ result, machineCode: listing.machineCode });
  }
}

process.once('message', async (job: Job) => {
  await inspect(job).catch((error: Error) => {
    const expected = error instanceof InputError || error instanceof RunError;
    return send({ error: expected ? error.message : String(error.stack), input: error instanceof InputError });
  });
  process.exit(0);
});
