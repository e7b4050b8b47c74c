import type { ByteSource, Folder, Store } from '../formats/files';
import type { Device } from '../gpu/device';
import type { Predictor } from '../train/predictor';
import type { Given } from '../train/settings';
import type { Split } from '../train/split';

/** Where reproducing a table gets its data sets and models, and keeps its runs. */
export interface Host {
  dataset(name: string, split: Split, task: string): Promise<ByteSource>;
  model(name: string): Folder;
  /** A run's folder, for reading and for its predictions. */
  store(run: string): Store;
  /** Lends the same folder for training, to one process at a time. */
  whileTraining(store: Store, work: (store: Store) => Promise<unknown>): Promise<unknown>;
  load(store: Store, device: Device, given: Given): Promise<Predictor>;
}
