// Reads Python pickles as data. The only names that a pickle may use are those in `globals`, which are our own
// functions: nothing in the file is ever run. The opcodes are those of Python's pickletools, up to protocol 4.

export interface Unpickler {
  /** By `module.name`. A function may be called with the pickle's arguments; anything else is just a value. */
  globals: Map<string, unknown>;
  /** Gives a value to a reference to something outside the pickle. */
  persistent(id: unknown): unknown;
}

export class PickleError extends Error {}

class Machine {
  readonly stack: unknown[] = [];
  readonly marks: number[] = [];
  readonly memo = new Map<number, unknown>();
  private readonly view: DataView;

  constructor(
    private readonly bytes: Uint8Array,
    public offset: number,
    readonly rules: Unpickler,
  ) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  take(length: number): Uint8Array {
    if (this.offset + length > this.bytes.length) throw new PickleError('it ends too early');
    this.offset += length;
    return this.bytes.subarray(this.offset - length, this.offset);
  }

  unsigned(length: number): number {
    return this.take(length).reduceRight((value, byte) => 256 * value + byte, 0);
  }

  signed(length: number): number {
    const value = this.take(length).reduceRight((total, byte) => 256n * total + BigInt(byte), 0n);
    return Number(BigInt.asIntN(8 * length, value));
  }

  float(): number {
    this.take(8);
    return this.view.getFloat64(this.offset - 8);
  }

  text(length: number): string {
    return new TextDecoder().decode(this.take(length));
  }

  line(): string {
    const end = this.bytes.indexOf(0x0a, this.offset);
    return this.text(end < 0 ? this.bytes.length : end + 1 - this.offset).slice(0, -1);
  }

  pop(count: number): unknown[] {
    if (count < 0 || count > this.stack.length) throw new PickleError('its stack runs out');
    return this.stack.splice(this.stack.length - count);
  }

  sinceMark(): unknown[] {
    return this.pop(this.stack.length - (this.marks.pop() ?? Number.POSITIVE_INFINITY));
  }

  global([module, name]: unknown[]): unknown {
    const key = [module, name].map((part) => (typeof part === 'string' ? part : '?')).join('.');
    if (!this.rules.globals.has(key))
      throw new PickleError(`it uses ${key.slice(0, 80)}, which is not a tensor constructor`);
    return this.rules.globals.get(key);
  }

  call([callee, args]: unknown[]): unknown {
    if (typeof callee !== 'function' || !Array.isArray(args))
      throw new PickleError('it calls something that is not a constructor');
    return callee(args);
  }

  append(items: unknown[]): void {
    const list = this.stack.at(-1);
    if (!Array.isArray(list)) throw new PickleError('it appends to something that is not a list');
    for (const item of items) list.push(item);
  }

  assign(items: unknown[]): void {
    const dict = this.stack.at(-1);
    if (!(dict instanceof Map)) throw new PickleError('it assigns to something that is not a dict');
    for (let i = 0; i < items.length; i += 2) dict.set(items[i], items[i + 1]);
  }
}

/** Opcodes that push a value. Tuples and lists become arrays, and dicts become maps. */
const VALUES: Record<string, (m: Machine) => unknown> = {
  N: () => null,
  '\x88': () => true,
  '\x89': () => false,
  K: (m) => m.unsigned(1),
  M: (m) => m.unsigned(2),
  J: (m) => m.signed(4),
  '\x8a': (m) => m.signed(m.unsigned(1)), // LONG1
  G: (m) => m.float(),
  U: (m) => m.text(m.unsigned(1)), // Python 2's strings
  T: (m) => m.text(m.unsigned(4)),
  '\x8c': (m) => m.text(m.unsigned(1)),
  X: (m) => m.text(m.unsigned(4)),
  ')': () => [],
  '\x85': (m) => m.pop(1),
  '\x86': (m) => m.pop(2),
  '\x87': (m) => m.pop(3),
  t: (m) => m.sinceMark(),
  ']': () => [],
  '}': () => new Map(),
  h: (m) => m.memo.get(m.unsigned(1)),
  j: (m) => m.memo.get(m.unsigned(4)),
  c: (m) => m.global([m.line(), m.line()]),
  '\x93': (m) => m.global(m.pop(2)),
  R: (m) => m.call(m.pop(2)),
  Q: (m) => m.rules.persistent(m.pop(1)[0]),
};

const EFFECTS: Record<string, (m: Machine) => unknown> = {
  '\x80': (m) => m.take(1), // PROTO
  '\x95': (m) => m.take(8), // FRAME
  '(': (m) => m.marks.push(m.stack.length),
  q: (m) => m.memo.set(m.unsigned(1), m.stack.at(-1)),
  r: (m) => m.memo.set(m.unsigned(4), m.stack.at(-1)),
  '\x94': (m) => m.memo.set(m.memo.size, m.stack.at(-1)),
  a: (m) => m.append(m.pop(1)),
  e: (m) => m.append(m.sinceMark()),
  s: (m) => m.assign(m.pop(2)),
  u: (m) => m.assign(m.sinceMark()),
  b: (m) => m.pop(1), // BUILD: an object's attributes, which hold no weights
};

/** Reads one pickle from `offset`, and says where it ends. */
export function unpickle(bytes: Uint8Array, offset: number, rules: Unpickler): { value: unknown; end: number } {
  const machine = new Machine(bytes, offset, rules);
  for (;;) {
    const code = machine.unsigned(1);
    const opcode = String.fromCharCode(code);
    if (opcode === '.') return { value: machine.pop(1)[0], end: machine.offset };
    if (opcode in VALUES) machine.stack.push(VALUES[opcode](machine));
    else if (opcode in EFFECTS) EFFECTS[opcode](machine);
    else throw new PickleError(`it has the pickle opcode 0x${code.toString(16)}, which no weights file needs`);
  }
}
