// Writes the generated WGSL of a device's kernels to a folder.

import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Pipeline, sourceOf } from '../gpu/pipelines';

/** The file is named by its code, so that many processes can share a folder. */
export function saveSource(folder: string, pipeline: Pipeline): void {
  const digest = createHash('sha256').update(pipeline.code).digest('hex').slice(0, 8);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, `${pipeline.kernel.replace(/\W/g, '-')}-${digest}.wgsl`), sourceOf(pipeline));
}
