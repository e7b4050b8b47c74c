import type { Tokenizer } from './tokenizer';

/** Turns the tokens after a prompt into text as they come. A character whose bytes are not all there yet is held back. */
export class Detokenizer {
  /** The tokens before, since a token's spelling may depend on whether it comes first. */
  private context: number[];
  private waiting: number[] = [];

  constructor(
    private readonly tokenizer: Tokenizer,
    prompt: readonly number[],
  ) {
    this.context = [...prompt];
  }

  push(id: number): string {
    this.waiting.push(id);
    const text = this.rest();
    if (!text || text.endsWith('\ufffd')) return '';
    [this.context, this.waiting] = [this.waiting, []];
    return text;
  }

  /** What is being held back. */
  rest(): string {
    const { tokenizer, context, waiting } = this;
    return tokenizer.decode([...context, ...waiting]).slice(tokenizer.decode(context).length);
  }
}
