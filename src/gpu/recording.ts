// Commands that were recorded without being run, to be replayed on other memory.

import type { Memory, Region, Storage } from './memory';
import type { Params } from './params';

export interface Command {
  regions: Region[];
  /** A dispatch's, which may be changed between replays. */
  params?: Params;
  run(regions: Region[]): void;
}

/** A region, as a part of one of a frame's. */
interface Place {
  slot: number;
  offset: number;
  bytes: number;
}

/** The memory of one replay: its inputs, then what the commands use besides. Scratch memory is allocated when it is first used. */
export type Frame = (Region | undefined)[];

export class Recording {
  private readonly steps: { command: Command; places: Place[]; frees: number[] }[];
  private readonly slots = new Map<Storage, number>();
  /** By slot, after the inputs. */
  private readonly storages: Storage[];
  private readonly results: Place[];

  /**
   * Each replay has `inputs` of its own. Storage that has been released by now is scratch memory, which a replay holds from its
   * first use to its last, or for good if it has one of the `results`. All replays share the rest.
   */
  constructor(
    private readonly memory: Memory,
    commands: Command[],
    private readonly inputs: Frame,
    results: Region[],
  ) {
    this.steps = commands.map((command) => ({ command, places: command.regions.map(this.placeOf, this), frees: [] }));
    this.results = results.map(this.placeOf, this);
    const scratch = new Set([...this.slots].filter(([{ released }]) => released).map(([, slot]) => slot));
    for (const { slot } of this.results) scratch.delete(slot);
    for (const { places, frees } of this.steps.toReversed())
      for (const { slot } of places) if (scratch.delete(slot)) frees.push(slot);
    this.storages = [...this.slots.keys()];
  }

  /** Runs the commands from `first` up to `end`. */
  replay(frame: Frame, first: number, end = this.steps.length): void {
    for (let i = first; i < end; i++) {
      const { command, places, frees } = this.steps[i];
      command.run(places.map((place) => this.regionOf(frame, place)));
      for (const slot of frees) frame[slot]?.storage.release();
    }
  }

  resultsOf(frame: Frame): Region[] {
    return this.results.map((place) => this.regionOf(frame, place));
  }

  private placeOf({ storage, offset, bytes }: Region): Place {
    const { inputs, slots } = this;
    const slot = inputs.findIndex(
      (input) => input?.storage === storage && offset >= input.offset && offset < input.offset + input.bytes,
    );
    if (slot >= 0) return { slot, offset: offset - (inputs[slot] as Region).offset, bytes };
    if (!slots.has(storage)) slots.set(storage, inputs.length + slots.size);
    return { slot: slots.get(storage) as number, offset, bytes };
  }

  private regionOf(frame: Frame, { slot, offset, bytes }: Place): Region {
    let base = frame[slot];
    if (!base) {
      const recorded = this.storages[slot - this.inputs.length];
      base = { storage: recorded.released ? this.memory.allocate(recorded.bytes) : recorded, offset: 0, bytes };
      frame[slot] = base;
    }
    return { storage: base.storage, offset: base.offset + offset, bytes };
  }
}
