// For the peers, whose own package.json hides the project's `imports`.

export { adapterOf, createInstance, waitFor } from '#internals';
export { openFile, readSafetensors } from '#library';
