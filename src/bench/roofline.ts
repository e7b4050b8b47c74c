// Draws results against the adapter's ceilings, on logarithmic axes, as SVG.

import { range } from '../numbers';
import { escapeMarkup } from '../text/markup';
import type { Result } from './benchmark';
import type { Ceilings } from './ceilings';

const PLOT = { left: 70, right: 720, top: 50, bottom: 480 };
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#555555'];
const MARKS = ['m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0', 'm-4-4h8v8h-8z', 'm0-5l5 9h-10z', 'm0-5l5 5l-5 5l-5-5z'];

/** An axis over whole decades that hold these values. */
function axis(values: number[], from: number, to: number) {
  const [low, high] = [Math.floor(Math.log10(Math.min(...values))), Math.floor(Math.log10(Math.max(...values))) + 1];
  const at = (value: number) => (from + ((Math.log10(value) - low) / (high - low)) * (to - from)).toFixed(1);
  return { at, ticks: range(high - low + 1).map((decade) => Number(`1e${low + decade}`)) };
}

const text = (x: number | string, y: number | string, content: unknown, attributes = '') =>
  `<text x="${x}" y="${y}" ${attributes}>${escapeMarkup(String(content))}</text>`;

export function drawRoofline(title: string, ceilings: Ceilings, results: Result[]): string {
  const points = results
    .filter(({ gflops, gbps }) => gflops > 0 && gbps > 0)
    .map((result) => ({ ...result, intensity: result.gflops / result.gbps }));
  const roofs = [ceilings.gflops, ...(ceilings.tensorGflops ? [ceilings.tensorGflops] : [])];
  const { left, right, top, bottom } = PLOT;
  const x = axis(
    [1, ...roofs.map((roof) => roof / ceilings.gbps), ...points.map(({ intensity }) => intensity)],
    left,
    right,
  );
  const [first, last] = [x.ticks[0], x.ticks[x.ticks.length - 1]];
  const y = axis([first * ceilings.gbps, ...roofs, ...points.map(({ gflops }) => gflops)], bottom, top);

  const familyOf = (name: string) => name.split('.')[0];
  const families = [...new Set(points.map(({ name }) => familyOf(name)))];
  const mark = (family: string, place: string, label = '') => {
    const index = families.indexOf(family);
    const [colour, shape] = [COLOURS[index % COLOURS.length], MARKS[Math.floor(index / COLOURS.length) % MARKS.length]];
    return `<path d="M${place}${shape}" fill="${colour}" opacity="0.8"><title>${escapeMarkup(label)}</title></path>`;
  };
  const centred = 'text-anchor="middle"';
  return `${[
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 530" font-family="sans-serif" font-size="12">',
    '<rect width="900" height="530" fill="white"/>',
    text(left, 28, `${title}: copies ${ceilings.gbps.toFixed(1)} GB/s`, 'font-size="15"'),
    ...x.ticks.map(
      (tick) =>
        `<path d="M${x.at(tick)} ${top}V${bottom}" stroke="#ddd"/>${text(x.at(tick), bottom + 16, tick, centred)}`,
    ),
    ...y.ticks.map(
      (tick) =>
        `<path d="M${left} ${y.at(tick)}H${right}" stroke="#ddd"/>${text(left - 6, y.at(tick), tick, 'text-anchor="end" dy="4"')}`,
    ),
    text((left + right) / 2, bottom + 38, 'FLOP per byte', centred),
    text(-(top + bottom) / 2, 18, 'GFLOP/s', `${centred} transform="rotate(-90)"`),
    ...roofs.flatMap((roof) => [
      `<path d="M${left} ${y.at(first * ceilings.gbps)}L${x.at(roof / ceilings.gbps)} ${y.at(roof)}H${x.at(last)}" fill="none" stroke="black" stroke-width="2"/>`,
      text(right - 4, y.at(roof), `${roof.toFixed(0)} GFLOP/s`, 'text-anchor="end" dy="-6"'),
    ]),
    ...points.map(({ name, shape, intensity, gflops }) =>
      mark(familyOf(name), `${x.at(intensity)} ${y.at(gflops)}`, `${name} ${shape}: ${gflops.toPrecision(3)} GFLOP/s`),
    ),
    ...families.map(
      (family, i) => mark(family, `${right + 24} ${top + 6 + 20 * i}`) + text(right + 36, top + 10 + 20 * i, family),
    ),
    '</svg>',
  ].join('\n')}\n`;
}
