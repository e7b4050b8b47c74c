// The run-time parameters of one submit's dispatches, side by side in a uniform buffer.

import { check, rule } from '../arguments';
import { PARAM_BYTES, type Pipeline } from './pipelines';

export type Params = Record<string, number | boolean | readonly number[]>;

const FOUR = rule('four numbers', (value: number[]) => value?.length === 4);
const FLOAT = rule('a number', (value) => typeof value === 'number');
const WORD = rule(
  'a boolean, or a whole number below 2³²',
  (value) => typeof value === 'boolean' || (typeof value === 'number' && value === value >>> 0),
);

export class ParamBuffer {
  readonly buffer: GPUBuffer;
  readonly bytes: ArrayBuffer;
  private readonly words: Uint32Array;
  private readonly floats: Float32Array;

  constructor(gpu: GPUDevice, dispatches: number) {
    this.bytes = new ArrayBuffer(dispatches * PARAM_BYTES);
    this.words = new Uint32Array(this.bytes);
    this.floats = new Float32Array(this.bytes);
    const usage = 0x40 | 0x08; // uniform, copy destination
    this.buffer = gpu.createBuffer({ label: 'parameters', size: this.bytes.byteLength, usage });
  }

  /** `offset` is in bytes. */
  write(offset: number, pipeline: Pipeline, params: Params, groups: number): void {
    let at = offset / 4;
    for (const { name, type } of pipeline.params) {
      const given = name === 'groups' ? groups : params[name];
      if (type === 'u32') {
        if (!WORD.holds(given as never)) check(pipeline.kernel, name, given, WORD);
        this.words[at++] = Number(given);
      } else if (type === 'f32') {
        check(pipeline.kernel, name, given, FLOAT);
        this.floats[at++] = given as number;
      } else {
        check(pipeline.kernel, name, given, FOUR);
        const target = type === 'vec4f' ? this.floats : this.words;
        for (const value of given as number[]) target[at++] = value;
      }
    }
  }
}
