import { Command, Option } from 'commander';
import { benchMatmul, FORMS, type Measurement, modelShapes, type ProductShape } from '../bench/matmul';
import { InputError } from '../errors';
import type { MatmulVariant } from '../gpu/choice';
import type { Device, Precision } from '../gpu/device';
import { describeDevice } from './devices';
import { deviceOption, formatTable, precisionOption, print, printJson, withDevice } from './shell';

interface Options {
  device?: string;
  precision?: Precision | 'auto';
  shape?: ProductShape;
  variant?: MatmulVariant;
  json?: boolean;
}

const MAX_ELEMENTS = 2 ** 28;

function parseShape(text: string): ProductShape {
  const [m, n, k] = (/^(\d+)x(\d+)x(\d+)$/i.exec(text) ?? []).slice(1).map(Number);
  if (!(m && n && k)) throw new InputError(`--shape takes MxNxK, such as 1100x3072x768, not "${text}".`);
  if (Math.max(m * n, m * k, n * k) > MAX_ELEMENTS)
    throw new InputError(`--shape ${text} is over the limit of ${MAX_ELEMENTS} elements in a matrix.`);
  return [m, n, k];
}

/** Returns the precision to time. */
function chooseVariant(device: Device, { variant, precision = 'auto' }: Options): Precision {
  if (variant && !device.kernels.tiles[variant])
    throw new InputError(`The ${variant} variant is not available on ${device.name}.`);
  if (variant === 'tensor' && precision === 'f32')
    throw new InputError('The tensor variant takes f16. Leave out --precision f32.');
  if (variant) device.kernels.matmul = variant;
  return device.resolve(precision);
}

export const benchCommand = new Command('bench')
  .description('check and time kernels')
  .argument('[filter]', "part of a benchmark's name, such as matmul or matmul.nt", '')
  .option('--shape <MxNxK>', "by default, RoBERTa-base's shapes on 1,100 tokens", parseShape)
  .addOption(
    new Option('--variant <name>', 'by default, the one that training would use').choices([
      'register',
      'tiled',
      'tensor',
    ]),
  )
  .addOption(deviceOption())
  .addOption(precisionOption('auto'))
  .option('--json', 'print JSON')
  .action(async (filter: string, options: Options) => {
    const forms = FORMS.filter((form) => `matmul.${form}`.includes(filter));
    if (!forms.length)
      throw new InputError(
        `No benchmark matches "${filter}". There are ${FORMS.map((form) => `matmul.${form}`).join(', ')}.`,
      );
    await withDevice(options, async (device) => {
      const precision = chooseVariant(device, options);
      const results: Measurement[] = [];
      for (const form of forms) {
        for (const shape of options.shape ? [options.shape] : modelShapes(form))
          results.push(await benchMatmul(device, form, shape, precision));
      }
      if (options.json) return printJson({ device: describeDevice(device), results });
      const rows = results.map((r) => [
        r.name,
        r.shape,
        r.precision,
        r.variant,
        r.ms.toFixed(3),
        r.gflops.toFixed(1),
        r.gbps.toFixed(1),
      ]);
      return print(formatTable([['name', 'shape', 'precision', 'variant', 'ms', 'GFLOP/s', 'GB/s'], ...rows]));
    });
  });
