import { BOOLEAN, check, checkOptions, INDEX, OBJECT, rule } from '../arguments';
import { gradientOf, record } from '../autograd/tape';
import { FLOATS, type Tensor, tensor } from '../autograd/tensor';
import { ceilDiv, range } from '../numbers';
import { assertShapes, launch, launchRows, rowsIn, type Span, spansOf, vectorFor } from './launch';

/** No table has this row, and the kernels skip it. */
const NO_ROW = 2 ** 31;

export interface Lookup {
  table: Tensor;
  ids: readonly (number | null)[];
  /** Lets an id be null, which adds nothing. */
  sparse?: boolean;
  /** This row gets no gradient. */
  paddingId?: number;
}

export const IDS = rule('an array of indices', (ids) => Array.isArray(ids) || ArrayBuffer.isView(ids));
const LOOKUP = { table: FLOATS, ids: IDS, sparse: BOOLEAN, paddingId: INDEX };

/** Refuses an index that a kernel would read out of range, or that a typed array would turn into 0. */
export function assertIndices(op: string, indices: readonly number[], count: number): void {
  const at = indices.findIndex((index) => !(Number.isInteger(index) && index >= 0 && index < count));
  if (at >= 0) throw new RangeError(`${op}: ${indices[at]} at position ${at} is not an index from 0 to ${count - 1}`);
}

/** The rows that looked up one id. `end` is where the next of them goes. */
interface Run {
  id: number;
  length: number;
  end: number;
}

/** The `members` of kernels/embedding/backward.wgsl, for a span of the ids. */
function groupRows({ ids, paddingId }: Lookup, { first, count }: Span): { members: Uint32Array; firstRun: number } {
  // A counting sort, with the ids in the order that they first appear.
  const runs = new Map<number, Run>();
  const runOf = new Array<Run | undefined>(count);
  let rows = 0;
  for (let row = 0; row < count; row++) {
    const id = ids[first + row];
    if (id === null || id === paddingId) continue;
    let run = runs.get(id);
    if (!run) {
      run = { id, length: 0, end: 0 };
      runs.set(id, run);
    }
    run.length++;
    runOf[row] = run;
    rows++;
  }
  const members = new Uint32Array(rows + 3 * runs.size);
  let [entry, start] = [rows, 0];
  for (const run of runs.values()) {
    run.end = start;
    members[entry++] = run.id;
    members[entry++] = start;
    start += run.length;
    members[entry++] = start;
  }
  for (let row = 0; row < count; row++) {
    const run = runOf[row];
    if (run) members[run.end++] = row;
  }
  return { members, firstRun: rows };
}

/** In a table with no more rows than this, such as that of the segments, an id's run is most of the batch. */
const FEW_ROWS = 16;
/** The invocations that share any other run, on a GPU. */
const RUN_LANES = 4;

function scatter(lookup: Lookup, dy: Tensor): void {
  const { device, width, shape } = lookup.table;
  const { grad, accumulate } = gradientOf(lookup.table);
  if (!accumulate) grad.clear();
  const { threads: THREADS, columnLanes } = device.kernels;
  const COLUMN_LANES = columnLanes > 1 && shape[0] <= FEW_ROWS ? THREADS : Math.min(columnLanes, RUN_LANES);
  const VEC = vectorFor(width);
  for (const span of spansOf(device, lookup.ids.length, [dy])) {
    const { members, firstRun } = groupRows(lookup, span);
    const runs = (members.length - firstRun) / 3;
    if (!runs) continue;
    const tensors = { dy: rowsIn(dy, span), members: tensor(device, members, [members.length], 'u32') };
    for (const window of spansOf(device, shape[0], [grad])) {
      launch(device, 'embedding/backward', runs * ceilDiv(width / VEC, THREADS / COLUMN_LANES), {
        settings: { THREADS, COLUMN_LANES, VEC },
        tensors: { dtable: rowsIn(grad, window), ...tensors },
        shape: dy.shape,
        params: { width: width / VEC, first_run: firstRun, table_first: window.first, table_rows: window.count },
        bytes: 4 * width * (span.count + 2 * runs),
      });
    }
  }
}

/** How many the lookup kernel takes at once. */
const TABLES = 3;

function gather(y: Tensor, lookups: Lookup[], accumulate: boolean): void {
  const { device, shape, width } = y;
  const packed = new Uint32Array(4 * shape[0]);
  lookups.forEach(({ ids }, table) => {
    for (let row = 0; row < ids.length; row++) packed[4 * row + table] = ids[row] ?? NO_ROW;
  });
  const rows = { y, ids: tensor(device, packed, [shape[0], 4], 'u32') };
  const spans = lookups.map(({ table }) => spansOf(device, table.shape[0], [table]));
  for (let turn = 0; spans.some(({ length }) => turn < length); turn++) {
    const windows = range(4).map((table): Span | undefined => spans[table]?.[turn]);
    const [table0, table1, table2] = windows.map((span, i) => span && rowsIn(lookups[i].table, span));
    launchRows('embedding/lookup', width, rows, {
      tensors: { table0, table1, table2 },
      params: {
        table_first: windows.map((span) => span?.first ?? 0),
        table_rows: windows.map((span) => span?.count ?? 0),
        accumulate: accumulate || turn > 0,
      },
      bytes: (1 + lookups.length) * y.bytes,
    });
  }
}

/** The sum of the rows that each lookup picks from its table. */
export function embedding(...lookups: Lookup[]): Tensor {
  check('embedding', 'a lookup, { table, ids },', lookups[0], OBJECT);
  for (const lookup of lookups) {
    checkOptions('embedding', lookup, LOOKUP);
    check('embedding', 'table', lookup.table, FLOATS);
    check('embedding', 'ids', lookup.ids, IDS);
  }
  const [leader, length] = [lookups[0].table, lookups[0].ids.length];
  const { width } = leader;
  const y = leader.like([length, width]);
  for (const { table, ids, sparse } of lookups) {
    const agrees = table.shape.length === 2 && table.width === width && ids.length === length;
    assertShapes('embedding', agrees, `each lookup needs ${length} ids and a matrix ${width} wide`, { table });
    assertIndices('embedding', (sparse ? ids.map((id) => (id === null ? 0 : id)) : ids) as number[], table.shape[0]);
  }
  for (let first = 0; first < lookups.length; first += TABLES)
    gather(y, lookups.slice(first, first + TABLES), first > 0);
  return record(
    y,
    lookups.map(({ table }) => table),
    (dy) => {
      for (const lookup of lookups) if (lookup.table.requiresGrad) scatter(lookup, dy);
    },
  );
}

/** These rows of x or, if none are named, x itself. */
export const selectRows = (x: Tensor, rows?: readonly number[]): Tensor =>
  rows ? embedding({ table: x, ids: rows }) : x;
