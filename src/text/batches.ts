/** Cuts items, in order, into runs of at most `maxTokens` tokens. An item longer than that gets a run of its own. */
export function* splitByTokens<Item>(
  items: Iterable<Item>,
  tokensOf: (item: Item) => number,
  maxTokens: number,
): Generator<Item[]> {
  let run: Item[] = [];
  let tokens = 0;
  for (const item of items) {
    if (run.length && tokens + tokensOf(item) > maxTokens) {
      yield run;
      [run, tokens] = [[], 0];
    }
    run.push(item);
    tokens += tokensOf(item);
  }
  if (run.length) yield run;
}
