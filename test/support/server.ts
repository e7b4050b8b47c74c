import { once } from 'node:events';
import { createServer } from 'node:http';

/** Serves `answer(request, response, earlierRequests)` on loopback while `work` runs. */
export async function withServer(answer, work) {
  const requests = [];
  const server = createServer((request, response) => {
    answer(request, response, [...requests]);
    requests.push(request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    return await work(`http://127.0.0.1:${server.address().port}`, requests);
  } finally {
    server.closeAllConnections();
    server.close();
  }
}
