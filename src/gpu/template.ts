// Expands a kernel's template into plain WGSL. Expressions are JavaScript over the settings.
//
//   {{expression}}                 a value
//   #let name = expression         a new setting
//   #if … #else … #end
//   #for name in count-or-list … #end
//   #include "family/file"

export type Settings = Record<string, string | number | boolean | undefined>;

export interface Line {
  text: string;
  /** `kernels/family/file.wgsl:line`, so that a compile error can point at the source. */
  origin: string;
}

function flatten(sources: Record<string, string>, name: string): Line[] {
  if (!(name in sources)) throw new Error(`There is no kernel named ${name}`);
  const file = name.endsWith('.wgsl') ? name : `kernels/${name}.wgsl`;
  return sources[name].split(/\r?\n/).flatMap((text, index) => {
    const included = /^\s*#include "(.+)"/.exec(text);
    return included ? flatten(sources, included[1]) : { text, origin: `${file}:${index + 1}` };
  });
}

function statement({ text, origin }: Line): string {
  const [, directive, rest] = /^\s*#(\w+)\s*(.*)/.exec(text) ?? [];
  switch (directive) {
    case undefined: {
      const pieces = text.split(/\{\{(.+?)\}\}/).map((piece, i) => (i % 2 ? `(${piece})` : JSON.stringify(piece)));
      return `$lines.push({ text: ${pieces.join(' + ')}, origin: ${JSON.stringify(origin)} });`;
    }
    case 'let':
      return `const ${rest};`;
    case 'if':
      return `if (${rest}) {`;
    case 'else':
      return '} else {';
    case 'for':
      return `for (const ${rest.replace(' in ', ' of $each(')})) {`;
    case 'end':
      return '}';
    default:
      throw new Error(`${origin}: unknown directive #${directive}`);
  }
}

const each = (items: number | unknown[]) => (Array.isArray(items) ? items : Array(items).keys());

export function expand(sources: Record<string, string>, name: string, settings: Settings): Line[] {
  const body = flatten(sources, name).map(statement).join('\n');
  const lines: Line[] = [];
  try {
    new Function('$lines', '$each', ...Object.keys(settings), body)(lines, each, ...Object.values(settings));
  } catch (cause) {
    throw new Error(`Template of ${name}, after ${lines.at(-1)?.origin ?? 'its start'}: ${cause}`, { cause });
  }
  return lines;
}
