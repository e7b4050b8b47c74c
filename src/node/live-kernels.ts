// In a checkout, kernels are read from their files and not from the build, so that an edit is never run stale.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import sources from 'versus:kernels';
import { packagePath } from './paths';

const folder = packagePath('kernels');
for (const file of existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [])
  if (file.endsWith('.wgsl'))
    sources[file.slice(0, -'.wgsl'.length).replaceAll('\\', '/')] = readFileSync(join(folder, file), 'utf8');
