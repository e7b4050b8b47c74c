// The two models that `analyze` needs.

import { checkOptions, TEXT } from '../arguments';
import type { Device } from '../gpu/device';
import { cort } from '../tasks/cort/task';
import { gcre } from '../tasks/gcre/task';
import type { Given } from '../train/settings';
import type { Note } from './note';
import { openRun, shippedRun } from './runs';

/** Each folder is one that `train` wrote, and by default the shipped adapter's. */
export async function openAnalysts(folders: { cort?: string; gcre?: string } = {}, note?: Note) {
  checkOptions('openAnalysts', folders, { cort: TEXT, gcre: TEXT });
  const classifier = await openRun(folders.cort ?? shippedRun('cort'), cort, note);
  const extractor = await openRun(folders.gcre ?? shippedRun('gcre'), gcre, note);
  // Only a filter's relations all have spans.
  const decoding = extractor.settings.decoding === 'free' ? 'filter' : undefined;
  return {
    /** `given` may have `precision`, `maxTokens`, and the `threshold` that a relation's probability must reach. */
    load: async (device: Device, { threshold, ...given }: Given = {}) => ({
      cort: await classifier.load(device, given),
      gcre: await extractor.load(device, {
        ...given,
        threshold,
        decoding: threshold === undefined ? decoding : 'likely',
      }),
    }),
  };
}
