// The trials of hard use that are too slow for `npm test`, on the tiny models. A few minutes on two cores.
//
//   npm run build && node test/endurance.mjs [PART_OF_A_NAME]

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cort, openDevice, openRun, Random } from '../dist/index.js';

const scratch = mkdtempSync(join(tmpdir(), 'versus-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
const at = (name) => join(scratch, name);
const PEAK = 'data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))';

function versus(...args) {
  const start = performance.now();
  const { status, stderr } = spawnSync(process.execPath, ['--import', PEAK, 'dist/cli.js', ...args], {
    encoding: 'utf8',
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  assert.equal(status, 0, stderr);
  return { seconds: (performance.now() - start) / 1000, MiB: /peak (\d+)/.exec(stderr)[1] / 1024 };
}

const training = (out) => [
  'train',
  'cort',
  '--model',
  'weights/reference/bert',
  '--data',
  'sample',
  '--out',
  out,
  '--epochs',
  '4',
  '--set',
  'checkpointMinutes=0',
  '--resume',
];
const assertUnbroken = (out) => {
  for (const file of ['model.safetensors', 'log.jsonl'])
    assert.ok(readFileSync(join(out, file)).equals(readFileSync(join(at('cort'), file))), file);
};
versus(...training(at('cort')));

const SENTENCES = ['Go is faster than Ruby.', 'Hello there.', 'It rained all day.', 'We like it.'];
function reviews(count) {
  const rows = Array.from(
    { length: count },
    (_, i) => `${SENTENCES[i % 4]},${i % 4 ? ',' : 'Go,Ruby'},${['better', 'worse'][i % 2]}`,
  );
  writeFileSync(at(`${count}.csv`), ['sentence,target1,target2,label', ...rows].join('\n'));
  return at(`${count}.csv`);
}

const TRIALS = {
  async 'kill -9 at 20 random moments'() {
    const [random, out] = [new Random('kill'), at('killed')];
    const saving = () => existsSync(out) && readdirSync(out).filter((file) => /^checkpoint.*partial$/.test(file));
    let midSave = 0;
    for (let kill = 0; kill < 20; kill++) {
      const stale = String(saving());
      const child = spawn(process.execPath, ['dist/cli.js', ...training(out)], { stdio: 'ignore' });
      const closed = once(child, 'close');
      // Start-up takes far longer than a step, so the random wait begins with the first save.
      while (child.exitCode === null && !(saving().length && String(saving()) !== stale)) await sleep(1);
      await sleep(kill % 2 && random.below(150));
      child.kill('SIGKILL');
      assert.equal((await closed)[1], 'SIGKILL');
      midSave += saving().length;
    }
    versus(...training(out));
    assertUnbroken(out);
    return `the same bits; ${midSave} kills were in the middle of a save`;
  },

  'a full disk'() {
    const [disk, out] = [at('disk'), at('rescued')];
    mkdirSync(disk);
    // Room for one checkpoint, but not for the next beside it.
    const script = `mount -t tmpfs -o size=600k none "$0" || exit 77; "$@"; status=$?; cp -r "$0/run" '${out}'; exit $status`;
    const { status, stderr } = spawnSync(
      'unshare',
      ['-rm', 'sh', '-c', script, disk, process.execPath, 'dist/cli.js', ...training(join(disk, 'run'))],
      { encoding: 'utf8' },
    );
    if (!existsSync(out)) return 'SKIPPED: this user cannot mount a small file system';
    assert.equal(status, 1);
    assert.match(stderr, /The disk is full.*--resume/);
    assert.ok(existsSync(join(out, 'checkpoint.safetensors')));
    versus(...training(out));
    assertUnbroken(out);
    return 'one message, and then the same bits';
  },

  'ten times the data'() {
    const [few, many] = [1000, 10_000].map((count) =>
      versus(
        'train',
        'cort',
        '--model',
        'weights/reference/bert',
        '--train',
        reviews(count),
        '--out',
        at(`run-${count}`),
        '--epochs',
        '1',
        '--batch-size',
        '64',
      ),
    );
    assert.ok(many.MiB < 1.3 * few.MiB);
    return `${few.seconds.toFixed(0)} s and ${few.MiB.toFixed(0)} MiB, then ${many.seconds.toFixed(0)} s and ${many.MiB.toFixed(0)} MiB`;
  },

  async '10,000 library calls'() {
    const device = await openDevice();
    const predictor = await (await openRun(at('cort'), cort)).load(device);
    const MiB = [];
    for (let call = 1; call <= 10_000; call++) {
      await predictor.predict([{ sentence: `Go ${'is '.repeat(call % 20)}${call} times faster.`, target1: 'Go' }]);
      if (call % 2500 === 0) MiB.push(Math.round(process.memoryUsage.rss() / 2 ** 20));
    }
    device.destroy();
    assert.ok(MiB[3] < 1.15 * MiB[0], String(MiB));
    return `${MiB.join(', ')} MiB after each quarter`;
  },

  'analyze on 100,000 sentences'() {
    const file = reviews(4);
    versus(
      'train',
      'gcre',
      '--model',
      'weights/reference/gpt2',
      '--train',
      file,
      '--valid',
      file,
      '--out',
      at('gcre'),
      '--epochs',
      '40',
      '--lr',
      '0.01',
      '--set',
      'maxOutput=16',
      '--set',
      'prompt=',
      '--set',
      'decoding=likely',
    );
    const [few, many] = [1000, 100_000].map((count) =>
      versus('analyze', reviews(count), '--cort', at('cort'), '--gcre', at('gcre'), '--format', 'jsonl'),
    );
    const figures = `${few.MiB.toFixed(0)} MiB for 1,000, and ${many.MiB.toFixed(0)} MiB for 100,000 in ${many.seconds.toFixed(0)} s`;
    assert.ok(many.MiB < 1.2 * few.MiB, figures);
    return figures;
  },
};

for (const [name, trial] of Object.entries(TRIALS).filter(([name]) => name.includes(process.argv[2] ?? ''))) {
  try {
    console.log(`ok   ${name}: ${await trial()}`);
  } catch (error) {
    console.log(`FAIL ${name}: ${error.message}`);
    process.exitCode = 1;
  }
}
