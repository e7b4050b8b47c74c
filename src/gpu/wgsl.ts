// Reads and rewrites WGSL as text, which must have no comments. Rewrites keep every line's number, for error messages.

/** As in `array<f32, 4>(`, whose commas part no arguments. */
const TEMPLATE_LIST = /(?<=\w)<[\w\s,<>]*>(?=\()/y;

/** Replaces each call whose callee matches the regular expression `callee`. Calls within its arguments come first. */
export function replaceCalls(code: string, callee: string, replace: (name: string, args: string[]) => string): string {
  const call = new RegExp(`(?<![\\w.])(${callee})\\s*\\(`, 'g');
  let [rewritten, done] = ['', 0];
  for (let match = call.exec(code); match; match = call.exec(code)) {
    const args: string[] = [];
    let [start, end] = [call.lastIndex, call.lastIndex];
    for (let depth = 1; depth && end < code.length; end++) {
      TEMPLATE_LIST.lastIndex = end;
      if (TEMPLATE_LIST.test(code)) end = TEMPLATE_LIST.lastIndex;
      depth += Number(code[end] === '(') - Number(code[end] === ')');
      if (depth > 1 || (depth === 1 && code[end] !== ',')) continue;
      args.push(replaceCalls(code.slice(start, end), callee, replace));
      start = end + 1;
    }
    rewritten += code.slice(done, match.index) + replace(match[1], args);
    done = call.lastIndex = end;
  }
  return rewritten + code.slice(done);
}

/** Follows aliases. */
export function resolveType(code: string, type: string): string {
  const aliased = /^\w+$/.test(type) && new RegExp(`\\balias ${type}\\s*=\\s*(.+?);`).exec(code)?.[1];
  return aliased ? resolveType(code, aliased) : type;
}

export interface Element {
  scalar: string;
  /** 1 for a scalar. */
  components: number;
}

const SHORTHANDS: Record<string, string> = { f: 'f32', h: 'f16', u: 'u32', i: 'i32' };

/** Undefined unless the type is a scalar or a vector. */
export function elementOf(type: string): Element | undefined {
  const [, plain, components = 1, shorthand, scalar] = /^(?:([fui]\d\d)|vec(\d)(?:(\w)|<(\w+)>))$/.exec(type) ?? [];
  const named = plain ?? scalar ?? SHORTHANDS[shorthand];
  return named ? { scalar: named, components: Number(components) } : undefined;
}

/** The elements of the module's array of this name. */
export function arrayElement(code: string, name: string): Element | undefined {
  const type = new RegExp(`\\bvar<[^>]+>\\s*${name}\\s*:\\s*array<(\\w+(?:<\\w+>)?)`).exec(code)?.[1];
  return type ? elementOf(resolveType(code, type)) : undefined;
}

export const vectorType = (scalar: string, components: number): string =>
  components > 1 ? `vec${components}<${scalar}>` : scalar;

/** Passes every conversion to f16 through `wrap`, and appends what `define` gives for each number of components. */
export function rewriteHalfConversions(
  code: string,
  wrap: (components: number, value: string) => string,
  define: (components: number) => string,
): string {
  const used = new Set<number>();
  const rewrite = (statements: string) =>
    replaceCalls(statements, 'f16|vec[234](?:h|<f16>)', (type, args) => {
      // With no argument or several, a constructor converts nothing.
      if (args.length > 1 || !args[0].trim()) return `${type}(${args})`;
      const components = elementOf(type)?.components ?? 1;
      used.add(components);
      return wrap(components, args[0]);
    });
  // A constant cannot call a function.
  const parts = code.split(/(\bconst\b[^;]*;)/).map((part, i) => (i % 2 ? part : rewrite(part)));
  return parts.join('') + [...used].map(define).join('');
}
