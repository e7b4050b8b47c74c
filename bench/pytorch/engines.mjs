// PyTorch with transformers, in a process for each mode. PYTHON names an interpreter that has them.

import { spawn } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

async function start(device, compiled) {
  const script = fileURLToPath(new URL('contests.py', import.meta.url));
  const scratch = mkdtempSync(join(tmpdir(), 'versus-'));
  process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
  const env = { ...process.env, HF_HUB_OFFLINE: '1' };
  const python = spawn(process.env.PYTHON ?? 'python3', [script, device.cpu ? 'cpu' : 'cuda', scratch], {
    env,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  for (const emitter of [python, python.stdin]) emitter.on('error', () => {});
  const replies = createInterface(python.stdout)[Symbol.asyncIterator]();
  const ask = async (request) => {
    python.stdin.write(`${JSON.stringify(request)}\n`);
    const { value } = await replies.next();
    const reply = JSON.parse(value ?? '{"error": "Python ended"}');
    if (reply.error) throw new Error(reply.error);
    return reply;
  };
  const { version } = await ask({ do: 'version' });
  console.error(`PyTorch: ${version}`);

  const enter =
    (contest) =>
    async ({ form, shapes, values = [], repeats, precision, folder, batch, labels, newTokens }) => {
      for (const [i, list] of values.entries()) writeFileSync(join(scratch, `operand${i}`), list);
      await ask({ do: 'enter', contest, compiled, form, shapes, repeats, precision, folder, batch, labels, newTokens });
      return {
        result: async () =>
          (await ask({ do: 'result' })) &&
          new Float32Array(new Uint8Array(readFileSync(join(scratch, 'result'))).buffer),
        run: () => ask({ do: 'run' }),
        peakMiB: async () => (await ask({ do: 'memory' })).MiB,
        dispose: () => ask({ do: 'leave' }),
      };
    };
  const contests = compiled ? ['step'] : ['matmul', 'attention', 'step', 'families', 'inference', 'decode'];
  return {
    name: compiled ? 'torch.compile' : 'pytorch',
    // Compiling takes minutes, so on a GPU it is spent on the precision that people train in.
    takes: (_, precision) => !compiled || precision === device.resolve('auto'),
    ...Object.fromEntries(contests.map((contest) => [contest, enter(contest)])),
  };
}

export const open = (device, { compile }) =>
  Promise.all([false, ...(compile ? [true] : [])].map((compiled) => start(device, compiled)));
