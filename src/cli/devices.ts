import { Command } from 'commander';
import type { Device } from '../gpu/device';
import { findAdapters, pickAdapter } from '../node/dawn';
import { openDevice } from '../node/device';
import { formatTable } from './format';
import { deviceOption } from './options';
import { note, print, printJson } from './shell';

export function describeDevice(device: Device) {
  const { name, driver, toggles, cpu, kernels, bindingLimit } = device;
  return {
    name,
    driver,
    toggles,
    cpu,
    f16: device.supports('f16'),
    precision: device.resolve('auto'),
    bindingLimit,
    kernels,
  };
}

export const devicesCommand = new Command('devices')
  .description('list the adapters, and the kernels chosen for each')
  .addOption(deviceOption())
  .option('--json', 'print JSON')
  .action(async (options: { device?: string; json?: boolean }) => {
    const names = await findAdapters(options.device === 'cpu', note);
    const chosen = names.indexOf(pickAdapter(names, options.device));
    const adapters = [];
    for (const [index, name] of names.entries()) {
      const device = await openDevice({ device: String(names.indexOf(name)), onNote: note });
      adapters.push({ index, chosen: index === chosen, ...describeDevice(device) });
      device.destroy();
    }
    if (options.json) return void (await printJson(adapters));
    const rows = adapters.map(({ index, chosen, name, driver, cpu, precision, kernels }) => [
      `${index}${chosen ? '*' : ''}`,
      name,
      driver,
      cpu ? 'CPU' : 'GPU',
      kernels.matmul,
      precision,
      kernels.subgroup ? String(kernels.lanes) : 'unused',
    ]);
    await print(formatTable([['', 'adapter', 'driver', 'kind', 'matmul', 'precision', 'subgroups'], ...rows]));
  });
