import { join } from 'node:path';
import type { Host } from '../papers/host';
import { openDataset } from './datasets';
import { diskStore } from './disk';
import { modelFolder } from './hub';
import type { Note } from './note';
import { openRun, withRunFolder } from './runs';

/** Keeps the papers' runs in the folder `out`. */
export const papersHost = (out: string, note: Note): Host => ({
  dataset: (name, split, task) => openDataset(name, split, { task, note }),
  model: (name) => modelFolder(name, note),
  store: (run) => diskStore(join(out, run)),
  whileTraining: (store, work) => withRunFolder(store.name, true, work),
  load: async (store, device, given) => (await openRun(store)).load(device, given),
});
