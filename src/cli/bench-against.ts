// `bench --against`.

import type { Benchmark } from '../bench/benchmark';
import { race, type Verdict } from '../bench/race';
import { InputError } from '../errors';
import type { Device } from '../gpu/device';
import { openRival } from '../node/rival';
import { type PlanOptions, planOf, turnsOf, withVariant } from './bench-plan';
import { describeDevice } from './devices';
import { figure, formatTable } from './format';
import { note, print, printJson, withDevice } from './shell';

export interface AgainstOptions extends PlanOptions {
  rounds: number;
  json?: boolean;
}

const tableOf = (results: Verdict[]) =>
  formatTable([
    ['name', 'shape', 'variant', 'old ms', 'new ms', 'new/old', '95% interval', ''],
    ...results.map(({ name, shape, variant, oldMs, ms, ratio, interval, verdict }) => [
      ...[name, shape, variant, figure(oldMs), figure(ms), ratio.toFixed(2)],
      ...[interval.map((end) => end.toFixed(2)).join(' to '), verdict],
    ]),
  ]);

const hasCompiled = ({ pipelines }: Device, kernel: string) =>
  pipelines.compiled.some(({ lines }) => lines.some(({ origin }) => origin.includes(`/${kernel}.wgsl:`)));

export async function benchAgainst(wanted: string, against: string, options: AgainstOptions): Promise<void> {
  const { jobs, filter } = await planOf(wanted, options);
  const rival = await openRival(against, note);
  await withDevice(options, async (device) => {
    const old = await rival.open({ device: options.device, emulate: options.emulate });
    const results: Verdict[] = [];
    try {
      if (old.name !== device.name) throw new InputError(`${against} runs on ${old.name}, and not on ${device.name}.`);
      for (const job of jobs) {
        const twin = rival.benchmarks.find(({ names }) => names[0] === job.benchmark.names[0]);
        note(twin ? `Racing ${job.benchmark.names.join(', ')}` : `${against} has no ${job.benchmark.names[0]}.`);
        for (const { shape, variant } of twin ? turnsOf(job, device) : []) {
          const side = (on: Device, benchmark: Benchmark) => () =>
            withVariant(on, variant, options, (context) => benchmark.run(context, shape));
          const verdicts = await race(side(old, twin as Benchmark), side(device, job.benchmark), options.rounds);
          results.push(...verdicts.filter(({ name }) => name.includes(filter)));
        }
        for (const { pool } of [old, device]) pool.trim();
      }
      if (rival.replaces && !hasCompiled(old, rival.replaces))
        throw new InputError(
          `These benchmarks do not use kernels/${rival.replaces}.wgsl here. Choose others, or a --variant or --emulate that does.`,
        );
    } finally {
      old.destroy();
    }
    if (!results.length) throw new InputError(`${against} has none of these benchmarks.`);
    await (options.json
      ? printJson({ against, commit: BUILD_COMMIT, device: describeDevice(device), results })
      : print(tableOf(results)));
    process.exitCode = Number(results.some(({ verdict }) => verdict === 'slower'));
  });
}
