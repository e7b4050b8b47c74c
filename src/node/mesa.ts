// Mesa's GPU drivers, with the no-op DRM shims on which they compile for cards that are not there.

import { execFile, type ForkOptions } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { InputError, RunError } from '../errors';
import { installOnce } from './install';
import type { Note } from './note';
import { cachePath } from './paths';

const run = promisify(execFile);

/** The last has the race detector. */
const PACKAGES = ['mesa-vulkan-drivers', 'mesa-drm-shim', 'libvulkan1', 'vulkan-validationlayers'];
const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';
const TRIPLET = `${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;

const ANOTHER_WAY =
  "Or give --mesa a folder that has Mesa 26.2 or later with its DRM shims: the prefix of a build with -Dtools=drm-shim, or Debian sid's " +
  `${PACKAGES.slice(0, 3).join(', ')} and their dependencies, unpacked.`;

export interface Mesa {
  libraries: string;
  /** Holds the manifests of drivers and layers. */
  vulkan: string;
}

function mesaIn(root: string): Mesa | undefined {
  const find = (folders: string[], holds: RegExp) =>
    ['usr', '']
      .flatMap((prefix) => folders.map((folder) => resolve(root, prefix, folder)))
      .find((folder) => existsSync(folder) && readdirSync(folder).some((file) => holds.test(file)));
  const libraries = find([`lib/${TRIPLET}`, 'lib64', 'lib'], /_noop_drm_shim\.so$/);
  const vulkan = find(['share/vulkan'], /^icd\.d$/);
  return libraries && vulkan ? { libraries, vulkan } : undefined;
}

/** apt keeps all its state under `root`. It is told that nothing is installed, so it fetches every dependency, glibc too. */
async function unpackDebian(root: string): Promise<void> {
  const state = join(root, 'apt');
  for (const folder of ['lists/partial', 'archives/partial', 'sources.list.d'])
    await mkdir(join(state, folder), { recursive: true });
  const { stdout } = await run('apt-get', ['indextargets', '--no-release-info', '--format', '$(REPO_URI)']);
  const [mirror = 'http://deb.debian.org/debian/'] = /^\S+\/debian\/$/m.exec(stdout) ?? [];
  await writeFile(join(state, 'sources.list'), `deb [signed-by=${KEYRING}] ${mirror} sid main\n`);
  await writeFile(join(state, 'status'), '');
  // The system's own settings stay in force, for their proxies, but not the hooks that clean or refresh its caches.
  const settings = `
    Dir::State "${state}"; Dir::State::status "${state}/status"; Dir::Cache "${state}"; Dir::Log "${state}";
    Dir::Etc::sourcelist "${state}/sources.list"; Dir::Etc::sourceparts "${state}/sources.list.d";
    Dir::Etc::preferences "${state}/status"; Dir::Etc::preferencesparts "${state}/sources.list.d";
    Debug::NoLocking "true"; APT::Install-Recommends "false"; APT::Update::Error-Mode "any"; Acquire::Languages "none";
    #clear APT::Update::Pre-Invoke; #clear APT::Update::Post-Invoke; #clear APT::Update::Post-Invoke-Success;
    #clear APT::Default-Release;`;
  await writeFile(join(state, 'apt.conf'), settings.replaceAll('; ', ';\n'));
  const apt = (...words: string[]) => run('apt-get', ['-qq', '--config-file', join(state, 'apt.conf'), ...words]);
  await apt('update');
  await apt('install', '--download-only', ...PACKAGES);
  for (const file of readdirSync(join(state, 'archives')).filter((name) => name.endsWith('.deb')))
    await run('dpkg-deb', ['--extract', join(state, 'archives', file), root]);
  await rm(state, { recursive: true });
}

/** Without a folder, Debian's packages are unpacked into the cache, once. */
export async function findMesa(folder: string | undefined, note: Note): Promise<Mesa> {
  if (process.platform !== 'linux')
    throw new RunError("Mesa's compilers run without a GPU only on Linux. Use a container, such as node:26-bookworm.");
  const root =
    folder ??
    (await installOnce(cachePath('mesa'), async (staging) => {
      const hasApt = await run('apt-get', ['--version']).then(Boolean, () => false);
      if (!hasApt || !existsSync(KEYRING))
        throw new RunError(`To fetch Mesa's drivers, versus needs apt and debian-archive-keyring. ${ANOTHER_WAY}`);
      note(`Unpacking Mesa's drivers from Debian sid, about 400 MB, into ${cachePath('mesa')}.`);
      await unpackDebian(staging).catch(({ stderr, message }) => {
        throw new RunError(`apt could not fetch Mesa: ${(stderr || message).trim().slice(-600)}\n${ANOTHER_WAY}`);
      });
    }));
  const mesa = mesaIn(root);
  if (!mesa) throw new InputError(`${root} has no Vulkan drivers with DRM shims. Leave out --mesa. ${ANOTHER_WAY}`);
  return mesa;
}

/** How to fork a process that sees only one of Mesa's drivers, such as `radeon`, on one of its shims if it needs one. */
export function forkOptions({ libraries, vulkan }: Mesa, driver: string, shim?: string): ForkOptions {
  const manifest = readdirSync(join(vulkan, 'icd.d')).find((file) => file.startsWith(`${driver}_icd`));
  const preload = shim && join(libraries, `lib${shim}_noop_drm_shim.so`);
  if (!manifest || (preload && !existsSync(preload)))
    throw new InputError(`The Mesa in ${libraries} lacks the ${driver} driver or its shim.`);
  const env = { ...process.env, VK_DRIVER_FILES: join(vulkan, 'icd.d', manifest) };
  // Libraries that came with their own glibc need its loader.
  const loader = readdirSync(libraries).find((file) => file.startsWith('ld-linux'));
  if (!loader) return { execArgv: [], env: { ...env, LD_LIBRARY_PATH: libraries, LD_PRELOAD: preload } };
  const execArgv = ['--library-path', libraries, ...(preload ? ['--preload', preload] : []), process.execPath];
  return { execPath: join(libraries, loader), execArgv, env };
}
