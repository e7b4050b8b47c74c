// HTTP with retries. A file appears under its name only once it is whole and has passed its checks.

import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { RunError } from '../errors';
import { writeAtomically } from './disk';

const ATTEMPTS = 4;
const MAX_PAUSE_MS = 30_000;

/** A failure that another attempt may not have. */
class Passing extends Error {
  constructor(
    message: string,
    readonly pauseMs?: number,
  ) {
    super(message);
  }
}

function interrupted(error: unknown): Passing {
  const { message, cause } = error as Error;
  return new Passing(cause instanceof Error ? cause.message || message : message);
}

function proxyFor(scheme: string): string | undefined {
  const names = [`${scheme}_proxy`, 'all_proxy'].flatMap((name) => [name, name.toUpperCase()]);
  const proxy = names.map((name) => process.env[name]).find(Boolean);
  return proxy && (proxy.includes('://') ? proxy : `http://${proxy}`);
}

/** Node's own fetch ignores the proxy variables. */
async function send(url: string, init: RequestInit): Promise<Response> {
  const [httpProxy, httpsProxy] = ['http', 'https'].map(proxyFor);
  if (!httpProxy && !httpsProxy) return fetch(url, init);
  const undici = await import('undici');
  const dispatcher = new undici.EnvHttpProxyAgent({ httpProxy, httpsProxy, proxyTunnel: false });
  return undici.fetch(url, { ...(init as object), dispatcher }) as unknown as Response;
}

/** Calls `use` with the response, again after a pause if the connection breaks or the server is busy. */
export async function request<Result>(
  url: string,
  init: RequestInit,
  use: (response: Response) => Promise<Result>,
  attempts = ATTEMPTS,
): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await send(url, init).catch((error) => Promise.reject(interrupted(error)));
      if (response.status !== 429 && response.status < 500) return await use(response);
      await response.body?.cancel();
      throw new Passing(`HTTP ${response.status}`, 1000 * Number(response.headers.get('retry-after') ?? Number.NaN));
    } catch (error) {
      if (!(error instanceof Passing)) throw error;
      if (attempt === attempts)
        throw new RunError(`Could not download ${url} (${error.message}). Check the connection, and try again.`);
      const { pauseMs = Number.NaN } = error;
      await sleep(Math.min(pauseMs >= 0 ? pauseMs : 250 * 2 ** attempt, MAX_PAUSE_MS));
    }
  }
}

export interface Expected {
  sha256?: string;
  size?: number;
  /** The ending of the file's name until it is whole. */
  ending?: string;
}

async function* checked(body: AsyncIterable<Uint8Array>, { sha256, size }: Expected): AsyncGenerator<Uint8Array> {
  const hash = createHash('sha256');
  let received = 0;
  try {
    for await (const chunk of body) {
      hash.update(chunk);
      received += chunk.length;
      yield chunk;
    }
  } catch (error) {
    throw interrupted(error);
  }
  if (size !== undefined && received !== size) throw new Passing(`it had ${received} bytes, not ${size}`);
  if (sha256 && hash.digest('hex') !== sha256) throw new Passing('its SHA-256 is not the expected one');
}

/** fetch drops an authorization header when a redirect leads to another host. */
export function download(
  url: string,
  path: string,
  expected: Expected,
  headers: Record<string, string> = {},
): Promise<void> {
  return request(url, { headers }, ({ ok, status, body, headers: received }) => {
    if (!ok || !body) throw new RunError(`Could not download ${url} (HTTP ${status}).`);
    // Only a hash can vouch for a file that is sent as a web page.
    if (!expected.sha256 && received.get('content-type')?.startsWith('text/html'))
      throw new RunError(
        `Could not download ${url}: a web page came in its place. Sign in to the network, and try again.`,
      );
    return writeAtomically(path, checked(body as unknown as AsyncIterable<Uint8Array>, expected), expected.ending);
  });
}
