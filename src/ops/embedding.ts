import { BOOLEAN, check, checkOptions, INDEX, OBJECT, rule } from '../arguments';
import { gradientOf, record } from '../autograd/tape';
import { FLOATS, type Tensor, tensor } from '../autograd/tensor';
import { ceilDiv } from '../numbers';
import { assertShapes, launch, launchRows, spansOf, vectorFor } from './launch';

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

function scatter({ table, ids, paddingId }: Lookup, dy: Tensor): void {
  const { device, width } = table;
  const { grad, accumulate } = gradientOf(table);
  if (!accumulate) grad.clear();
  const [THREADS, VEC] = [device.kernels.lanes, vectorFor(width)];
  for (const { first, count } of spansOf(device, ids.length, [dy])) {
    // Sorted by id, each id's rows are a run. Both fit one number, and a typed array sorts those quickly.
    const keys = new Float64Array(count).map((_, row) => (ids[first + row] ?? NO_ROW) * count + row).sort();
    const [runs, members]: number[][] = [[], []];
    for (const key of keys) {
      const id = Math.floor(key / count);
      if (id === paddingId || id === NO_ROW) continue;
      if (runs.at(-3) !== id) runs.push(id, members.length, 0);
      runs[runs.length - 1] = members.push(key % count);
    }
    if (!members.length) continue;
    const indices = (values: number[]) => tensor(device, values, [values.length], 'u32');
    const tensors = { dy: dy.rows(first, count), runs: indices(runs), members: indices(members) };
    for (const window of spansOf(device, table.shape[0], [grad])) {
      launch(device, 'embedding/backward', (runs.length / 3) * ceilDiv(width / VEC, THREADS), {
        settings: { THREADS, VEC },
        tensors: { dtable: grad.rows(window.first, window.count), ...tensors },
        shape: dy.shape,
        params: { width: width / VEC, table_first: window.first, table_rows: window.count },
        bytes: 4 * width * (count + (2 * runs.length) / 3),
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
