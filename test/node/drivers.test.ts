import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { RunError } from '../../src/errors';
import { findAdapters, hardwareVendor, pickAdapter } from '../../src/node/dawn';
import { ensureLavapipe } from '../../src/node/lavapipe';
import { cachePath } from '../../src/node/paths';
import { tryTensorCores } from '../../src/node/trial';
import { assertRejects } from '../support/assert';
import { newFolder, withFields } from '../support/suite';

const [adapter] = await findAdapters(false, () => {});
const onLinux = process.platform === 'linux' ? test : test.skip;
const onLavapipe = adapter.startsWith('llvmpipe') ? test : test.skip;

function folderWith(files) {
  const folder = newFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content, { mode: 0o755 });
  }
  return folder;
}

test('an adapter is picked by kind, number or name', () => {
  const names = ['llvmpipe (LLVM 23)', 'NVIDIA H100', 'NVIDIA H100'];
  assert.equal(
    [undefined, 'cpu', '0', 'h100'].map((wanted) => pickAdapter(names, wanted)),
    [names[1], names[0], names[0], names[1]],
  );
  assert.throws(() => pickAdapter(names, 'radeon'), /No adapter matches "radeon".*1 \(NVIDIA H100\)/);
  assert.throws(() => pickAdapter(names, '2'), /have one name/);
});

test('a GPU is recognised without Vulkan, and a virtual display is not one', () => {
  const card = (vendor) => ({ 'dev/dri/renderD128': '', 'sys/class/drm/renderD128/device/vendor': `${vendor}\n` });
  const machines = [{ 'dev/nvidia3': '' }, card('0x1002'), card('0x1af4'), { 'dev/nvidiactl': '' }];
  assert.equal(
    machines.map((files) => hardwareVendor(folderWith(files))),
    ['NVIDIA', 'AMD', undefined, undefined],
  );
});

const withInstallers = (scripts, work) =>
  withFields(process.env, { PATH: folderWith(scripts), VERSUS_CACHE_DIR: newFolder() }, work);

onLinux('with no installer, or one that fails, the message says what to do and nothing is left behind', async () => {
  const failures = [
    [{}, /micromamba, mamba or conda on PATH/],
    [{ mamba: '#!/bin/sh\necho no network >&2; exit 1' }, /mamba could not install lavapipe: no network/],
  ];
  for (const [scripts, message] of failures) {
    await withInstallers(scripts, async () => {
      await assertRejects(() => ensureLavapipe(() => {}), message, RunError);
      assert.equal(readdirSync(cachePath()), []);
    });
  }
});

onLinux('conda installs the driver once, from conda-forge', () => {
  const conda = `#!/bin/sh
    PATH=/usr/bin:/bin
    case "$*" in *--channel\\ conda-forge*mesa-lavapipe*) ;; *) exit 1 ;; esac
    mkdir -p "$5/lib" "$5/share/vulkan/icd.d" && touch "$5/lib/libvulkan.so.1" "$5/share/vulkan/icd.d/lvp.json"`;
  return withInstallers({ conda }, async () => {
    const notes = [];
    for (const _ of [1, 2])
      assert.is(
        (await ensureLavapipe((text) => notes.push(text))).manifest,
        cachePath('lavapipe/share/vulkan/icd.d/lvp.json'),
      );
    assert.is(notes.length, 1);
    assert.match(notes[0], /Installing lavapipe.*with conda/);
  });
});

/** lavapipe's subgroup matrices are right at 256 bits, and crash at 512. */
async function trialAt(width) {
  const notes = [];
  const folder = newFolder();
  const trial = () => tryTensorCores('llvmpipe', width, (text) => notes.push(text), folder);
  const verdicts = await withFields(process.env, { LP_NATIVE_VECTOR_WIDTH: width }, async () => [
    await trial(),
    await trial(),
  ]);
  assert.equal(verdicts[1], verdicts[0]);
  return { ...verdicts[0], notes };
}

onLavapipe('tensor cores that work pass their trial', async () => {
  const { sound, speedup, notes } = await trialAt('256');
  assert.ok(sound && speedup > 0, notes.join());
});

onLavapipe('tensor cores that fail are dropped with one message', async () => {
  const { sound, speedup, notes } = await trialAt('512');
  assert.equal([sound, speedup, notes.length], [false, 0, 1]);
  assert.match(notes[0], /failed their check.*(SIG|differs)/);
});

test.run();
