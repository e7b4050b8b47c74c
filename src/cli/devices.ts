import { Command } from 'commander';
import { isCpuName } from '../gpu/adapter';
import type { Device } from '../gpu/device';
import { findAdapters, pickAdapter } from '../node/adapters';
import { openDevice } from '../node/device';
import { formatTable } from './format';
import { type AdapterOptions, deviceOption, emulateOption } from './options';
import { note, print, printJson } from './shell';

export function describeDevice(device: Device) {
  const { name, driver, toggles, cpu, emulates, kernels, bindingLimit } = device;
  return {
    name,
    driver,
    toggles,
    cpu,
    emulates,
    f16: device.supports('f16'),
    precision: device.resolve('auto'),
    bindingLimit,
    kernels,
  };
}

export const devicesCommand = new Command('devices')
  .description('list the adapters, and the kernels chosen for each')
  .addOption(deviceOption())
  .addOption(emulateOption())
  .option('--json', 'print JSON')
  .action(async (options: AdapterOptions & { json?: boolean }) => {
    const { emulate = '' } = options;
    const wanted = options.device?.toLowerCase() || (emulate && 'cpu');
    const names = await findAdapters(wanted === 'cpu', note);
    const chosen = names.indexOf(pickAdapter(names, wanted));
    const adapters = [];
    for (const [index, name] of names.entries()) {
      const device = await openDevice({ device: name, emulate: isCpuName(name) ? emulate : '', onNote: note });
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
