import { test } from 'uvu';
import { RunError } from '../../src/errors';
import { findMesa } from '../../src/node/mesa';

/** Mesa's GPU drivers, and a `test` that is skipped, loudly, if they cannot be had. */
export async function withMesa(what) {
  try {
    return { mesa: await findMesa(process.env.VERSUS_MESA_DIR, () => {}), ifMesa: test };
  } catch (error) {
    if (!(error instanceof RunError)) throw error;
    console.log(`!!! SKIPPED ${what}: ${error.message.replaceAll('\n', ' ')}`);
    return { ifMesa: test.skip };
  }
}
