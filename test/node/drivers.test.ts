import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { RunError } from '../../src/errors';
import { bringForward, findAdapters, pickAdapter, unusableGpu } from '../../src/node/adapters';
import { hardwareVendor, pciIds } from '../../src/node/cards';
import { loadFailure } from '../../src/node/dawn';
import { ensureLavapipe } from '../../src/node/lavapipe';
import { cachePath } from '../../src/node/paths';
import { tryTensorCores } from '../../src/node/trial';
import { gpuRest, waitFor } from '../../src/node/wait';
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

test('"RTX 3060" is not the Ti, and Dawn is made to open the one that was meant', async () => {
  const names = ['NVIDIA GeForce RTX 3060 Ti', 'NVIDIA GeForce RTX 3060'];
  assert.equal(
    ['rtx 3060', '3060 ti'].map((wanted) => pickAdapter(names, wanted)),
    names.toReversed(),
  );
  const card = (slot, device, kind = '0x030000') =>
    Object.entries({ class: kind, vendor: '0x10de', device }).map(([file, id]) => [
      `sys/bus/pci/devices/${slot}/${file}`,
      id,
    ]);
  const root = folderWith(
    Object.fromEntries([...card(1, '0x2486'), ...card(2, '0x228b', '0x040300'), ...card(3, '0x2503')]),
  );
  const listed = async () => (process.env.VK_LOADER_DEVICE_SELECT === '0x10de:0x2503' ? names.toReversed() : names);
  await withFields(process.env, { VK_LOADER_DEVICE_SELECT: undefined, MESA_VK_DEVICE_SELECT: undefined }, async () => {
    await bringForward(names[1], names, () => pciIds(root), listed);
    assert.is(process.env.MESA_VK_DEVICE_SELECT, '10de:2503');
    await assertRejects(() => bringForward(names[1], names, () => []), /would open .* Ti in place of/);
  });
});

test('a GPU is recognised without Vulkan, and a virtual display is not one', () => {
  const card = (file, text) => ({ 'dev/dri/renderD128': '', [`sys/class/drm/renderD128/device/${file}`]: `${text}\n` });
  const machines = [
    [{ 'dev/nvidia3': '' }, 'NVIDIA'],
    [card('vendor', '0x1002'), 'AMD'],
    [card('uevent', 'DRIVER=asahi\nOF_NAME=gpu'), 'Apple'],
    [{ 'dev/dxg': '' }, 'WSL2'],
    [card('vendor', '0x1af4'), undefined],
    [{ 'dev/nvidiactl': '' }, undefined],
  ];
  for (const [files, vendor] of machines) assert.is(hardwareVendor(folderWith(files)), vendor);
  assert.match(unusableGpu('WSL2').message, /WSL2.*on Windows itself.*--device cpu/);
});

test("when Dawn's library does not load, the message names what it needs", () => {
  const failure = (platform, arch = 'x64', code = 'ERR_DLOPEN_FAILED') =>
    loadFailure({ code, message: "version `GLIBC_2.34' not found" }, platform, arch).message;
  assert.match(failure('linux'), /GLIBC_2.34' not found.*GLIBCXX_3.4.30.*container/);
  assert.match(failure('darwin', 'arm64'), /macOS 15/);
  assert.match(failure('win32', 'arm64'), /Visual C\+\+.*arm64/);
  assert.match(failure('linux', 'riscv64'), /built only for/);
  assert.match(failure('linux', 'x64', 'ERR_MODULE_NOT_FOUND'), /npm install/);
});

test('a short wait for a GPU never rests, and a long one polls seldom and ends at most a hundredth late', async () => {
  assert.equal([0, 1, 4].map(gpuRest), [0, 0, 0]);
  assert.ok([300, 5000].every((waited) => gpuRest(waited) > 0 && gpuRest(waited) <= waited / 100));
  let [polls, done] = [0, false];
  const poll = () => {
    if (performance.now() > restsFrom) polls++;
    if (!done) setImmediate(poll);
  };
  const restsFrom = performance.now() + 250;
  poll();
  assert.is(await waitFor({ cpu: false })(sleep(600, 'result')), 'result');
  done = true;
  // With no rest, there would be tens of thousands.
  assert.ok(polls < 200, `${polls} polls`);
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
  const trial = () => tryTensorCores('llvmpipe', width, (text) => notes.push(text), { folder });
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
  assert.match(notes[0], /failed their check.*(SIG|off by)/);
});

onLavapipe('a trial that runs out of time is no verdict, and is not kept', async () => {
  const [folder, notes] = [newFolder(), []];
  const { sound } = await tryTensorCores('llvmpipe', 'any', (text) => notes.push(text), { folder, timeoutMs: 1 });
  assert.equal([sound, readdirSync(folder)], [false, []]);
  assert.match(notes[0], /could not be checked.*out of time/);
});

test.run();
