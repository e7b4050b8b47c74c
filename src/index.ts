// The library for Node. Importing it starts nothing: Dawn loads with the first `openDevice`.

export * from './browser';
export { openAnalysts } from './node/analysts';
export { openDataset } from './node/datasets';
export { type DeviceOptions, openDevice } from './node/device';
export { diskStore, openFile } from './node/disk';
export { modelFolder } from './node/hub';
export { openRun, withRunFolder } from './node/runs';
