// A run's training loss and validation score against its steps, as SVG.

import { ceilDiv, range, sum } from '../numbers';
import { escapeMarkup } from '../text/markup';
import { bestOf, type Criterion, type Validation } from './selection';

export const CURVES = 'curves.svg';

const [WIDTH, PANEL, LEFT, RIGHT, TOP, BOTTOM] = [720, 240, 64, 24, 36, 28];
/** A longer run's losses are drawn as means of neighbouring steps. */
const MOST_POINTS = 200;

type Point = [step: number, value: number];

/** Round numbers that cover the range. */
function ticksOf(low: number, high: number): number[] {
  const span = high - low || Math.abs(high) || 1;
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const step = power * ([1, 2, 5].find((factor) => span / (power * factor) <= 5) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return range(Math.max(2, last - first + 1)).map((i) => Number(((first + i) * step).toPrecision(12)));
}

function panel(index: number, title: string, colour: string, given: Point[], steps: number, marked?: Point): string {
  const points = given.filter(([, value]) => Number.isFinite(value));
  const values = points.length ? points.map(([, value]) => value) : [0];
  const ticks = ticksOf(
    values.reduce((a, b) => Math.min(a, b)),
    values.reduce((a, b) => Math.max(a, b)),
  );
  const x = (step: number) => (LEFT + (step / steps) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const y = (value: number) =>
    (PANEL - BOTTOM - ((value - ticks[0]) / (ticks[ticks.length - 1] - ticks[0])) * (PANEL - TOP - BOTTOM)).toFixed(1);
  const dot = ([step, value]: Point, radius: number) =>
    `<circle cx="${x(step)}" cy="${y(value)}" r="${radius}" fill="${colour}"/>`;
  return [
    `<g transform="translate(0 ${index * PANEL})">`,
    `<text x="${LEFT}" y="22" font-weight="bold">${escapeMarkup(title)}</text>`,
    ...ticks.map(
      (tick) =>
        `<path d="M${LEFT} ${y(tick)}H${WIDTH - RIGHT}" stroke="#e2e2e2"/><text x="${LEFT - 8}" y="${y(tick)}" dy="4" text-anchor="end">${tick}</text>`,
    ),
    ...ticksOf(0, steps)
      .filter((step) => Number.isInteger(step) && step <= steps)
      .map((step) => `<text x="${x(step)}" y="${PANEL - 10}" text-anchor="middle">${step || 'step 0'}</text>`),
    `<polyline points="${points.map(([step, value]) => `${x(step)},${y(value)}`).join(' ')}" fill="none" stroke="${colour}" stroke-width="1.5"/>`,
    ...(points.length <= 50 ? points.map((point) => dot(point, 2.5)) : []),
    ...(marked && Number.isFinite(marked[1]) ? [dot(marked, 5)] : []),
    '</g>',
  ].join('\n');
}

/** `losses` has one for each step so far. */
export function drawCurves(losses: number[], validations: Validation[], criterion: Criterion): string {
  const steps = losses.length;
  const every = ceilDiv(steps, MOST_POINTS);
  const means = range(ceilDiv(steps, every)).map((i): Point => {
    const some = losses.slice(i * every, (i + 1) * every);
    return [i * every + some.length, sum(some) / some.length];
  });
  const pointOf = ({ step, scores }: Validation): Point => [step, Number(scores[criterion.selectBy])];
  const best = pointOf(bestOf(validations, criterion));
  const kept = `Validation ${criterion.selectBy}: ${best[1].toFixed(3)} at step ${best[0]}, which is kept`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${2 * PANEL}" font-family="sans-serif" font-size="12" fill="#333">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    panel(0, every > 1 ? `Training loss, in means of ${every} steps` : 'Training loss', '#2563eb', means, steps),
    panel(1, kept, '#c2410c', validations.map(pointOf), steps, best),
    '</svg>\n',
  ].join('\n');
}
