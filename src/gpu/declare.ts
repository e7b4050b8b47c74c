// Declares in WGSL what a launch gives a kernel, so that the kernel itself needs no template:
//
//   THREADS                          a setting in capitals that is a number or a boolean is a constant
//   @tensor x;                       load_x(i) gives a `Vec`, whatever x's storage type; has_x says if x was given
//   @tensor(read_write) y;           store_y(i, value) too
//
// `@scalars` is `@tensor` with an f32 in place of the `Vec`. A tensor that is absent loads zeros and stores nothing. One that is named in the
// setting SCALARS loads one value into every component.

import type { Line, Settings } from './template';
import { vectorType } from './wgsl';

export const TENSOR_DECLARATION = /^\s*@(?:tensor|scalars)(\(read_write\))? (\w+);/;

function accessorsOf(name: string, writes: boolean, value: string, settings: Settings): string[] {
  const type = settings[name];
  const components = value === 'f32' || String(settings.SCALARS).split(' ').includes(name) ? 1 : Number(settings.VEC);
  const stored = vectorType(String(type), components);
  return [
    `const has_${name} = ${Boolean(type)};`,
    type ? `@bind var<storage, ${writes ? 'read_write' : 'read'}> ${name}: array<${stored}>;` : '',
    `fn load_${name}(i: u32) -> ${value} { return ${value}(${type ? `${vectorType('f32', components)}(${name}[i])` : ''}); }`,
    writes ? `fn store_${name}(i: u32, value: ${value}) { ${type ? `${name}[i] = ${stored}(value);` : ''} }` : '',
  ];
}

export function declare(lines: Line[], settings: Settings): Line[] {
  const declared = lines.flatMap((line) => {
    const [, writes, name] = TENSOR_DECLARATION.exec(line.text) ?? [];
    return name
      ? accessorsOf(name, Boolean(writes), line.text.includes('@scalars') ? 'f32' : 'Vec', settings).map((text) => ({
          ...line,
          text,
        }))
      : line;
  });
  const code = declared.map(({ text }) => text.split('//')[0]).join('\n');
  const constants = Object.entries(settings).filter(
    ([name, value]) =>
      /^[A-Z][A-Z\d_]*$/.test(name) &&
      (typeof value === 'number' || typeof value === 'boolean') &&
      new RegExp(`\\b${name}\\b`).test(code) &&
      !new RegExp(`\\b(const|override|alias|fn|struct|var(<.*>)?) ${name}\\b`).test(code),
  );
  return [
    ...declared,
    ...constants.map(([name, value]) => ({ text: `const ${name} = ${value};`, origin: 'the settings' })),
  ];
}
