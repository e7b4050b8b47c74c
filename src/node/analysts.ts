// The models that `analyze` needs.

import type { Analysts } from '../analyze/analyze';
import { Calibration } from '../analyze/score';
import { checkOptions, TEXT } from '../arguments';
import { readJson } from '../formats/files';
import type { Device } from '../gpu/device';
import { classify } from '../tasks/classify';
import { cort } from '../tasks/cort/task';
import { GcreSettings } from '../tasks/gcre/settings';
import { gcre } from '../tasks/gcre/task';
import { checkGiven, type Given } from '../train/settings';
import { openFile } from './disk';
import type { Note } from './note';
import { packagePath } from './paths';
import { openRun, shippedRun } from './runs';

/** Under a calibration the extractor passes on even its doubts, and the whole answer's score decides. */
const DOUBTFUL = 0.05;
/** Larger batches are no faster, and take more memory. */
const MAX_TOKENS = 2048;

/** Each folder is one that `train` wrote, and by default the shipped adapter's. */
export async function openAnalysts(folders: { cort?: string; gcre?: string } = {}, note?: Note) {
  checkOptions('openAnalysts', folders, { cort: TEXT, gcre: TEXT });
  const classifier = await openRun(folders.cort ?? shippedRun('cort'), cort, note);
  const extractor = await openRun(folders.gcre ?? shippedRun('gcre'), gcre, note);
  // The filter has the shipped extractor's idea of a comparison, and the calibration was fitted to all three.
  const filter = folders.gcre ? undefined : await openRun(shippedRun('filter'), classify, note);
  const fitted =
    folders.gcre || folders.cort
      ? undefined
      : await readJson(await openFile(packagePath('weights', 'calibration.json')), Calibration);
  // Only a filter's relations all have spans.
  const decoding = extractor.settings.decoding === 'free' ? 'filter' : undefined;
  return {
    /** `given` may have `precision`, `maxTokens`, and the `threshold` that an answer's probability must reach. */
    async load(device: Device, given: Given = {}) {
      const { threshold, ...runtime } = { maxTokens: MAX_TOKENS, ...checkGiven(GcreSettings, given) } as Given & {
        threshold?: number;
      };
      return {
        cort: await classifier.load(device, runtime),
        gcre: await extractor.load(device, {
          ...runtime,
          threshold: fitted ? DOUBTFUL : threshold,
          decoding: threshold === undefined ? decoding : 'likely',
        }),
        filter: await filter?.load(device, runtime),
        calibration: fitted,
        // GCRE-GPT's relations have no scores, and have met the threshold in its search.
        threshold: extractor.settings.method === 'spans' ? (threshold ?? fitted?.threshold) : undefined,
      } satisfies Analysts;
    },
  };
}
