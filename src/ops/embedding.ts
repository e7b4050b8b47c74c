import { BOOLEAN, check, checkOptions, INDEX, OBJECT, rule } from '../arguments';
import { gradientOf, record } from '../autograd/tape';
import { FLOATS, type Tensor, tensor } from '../autograd/tensor';
import { ceilDiv } from '../numbers';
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

/** The `members` of kernels/embedding/backward.wgsl, for a span of the ids. */
function groupRows({ ids, paddingId }: Lookup, { first, count }: Span): { members: Uint32Array; firstRun: number } {
  // Sorted by id, each id's rows are a run. Both fit one number, and a typed array sorts those quickly.
  const keys = new Float64Array(count);
  let rows = 0;
  for (let row = 0; row < count; row++) {
    const id = ids[first + row];
    if (id !== null && id !== paddingId) keys[rows++] = id * count + row;
  }
  keys.subarray(0, rows).sort();
  const members = new Uint32Array(4 * rows);
  let end = rows;
  for (let at = 0; at < rows; at++) {
    const id = Math.floor(keys[at] / count);
    members[at] = keys[at] - id * count;
    if (!at || members[end - 3] !== id) {
      members[end] = id;
      members[end + 1] = at;
      end += 3;
    }
    members[end - 1] = at + 1;
  }
  return { members: members.subarray(0, end), firstRun: rows };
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

/** The sum of the rows that each lookup picks from its table. */
export function embedding(...lookups: Lookup[]): Tensor {
  check('embedding', 'a lookup, { table, ids },', lookups[0], OBJECT);
  for (const lookup of lookups) {
    checkOptions('embedding', lookup, LOOKUP);
    check('embedding', 'table', lookup.table, FLOATS);
    check('embedding', 'ids', lookup.ids, IDS);
  }
  const [leader, length] = [lookups[0].table, lookups[0].ids.length];
  const { device, width } = leader;
  const y = leader.like([length, width]);
  lookups.forEach(({ table, ids, sparse }, index) => {
    const agrees = table.shape.length === 2 && table.width === width && ids.length === length;
    assertShapes('embedding', agrees, `each lookup needs ${length} ids and a matrix ${width} wide`, { table });
    const withNullsAs = (id: number) => (sparse ? ids.map((given) => (given === null ? id : given)) : ids) as number[];
    assertIndices('embedding', withNullsAs(0), table.shape[0]);
    if (sparse && !index) y.clear();
    const rows = { y, ids: tensor(device, withNullsAs(NO_ROW), [length], 'u32') };
    for (const { first, count } of spansOf(device, table.shape[0], [table])) {
      launchRows('embedding/lookup', width, rows, {
        tensors: { table: table.rows(first, count) },
        params: { table_first: first, table_rows: count, accumulate: index > 0 },
        bytes: 2 * y.bytes,
      });
    }
  });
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
