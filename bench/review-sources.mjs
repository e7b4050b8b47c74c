// The sentences that the models of `analyze` learn from, by source and split. The cards in weights/ credit each source.

import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { asTyped, openPinned, readTable, sentenceKey } from '#internals';
import { openDataset, openFile, Random } from '#library';

const COMPSENT_19 = {
  url: 'https://raw.githubusercontent.com/uhh-lt/comparative/642c332200fba544b8eb889358e4cc5cb908b65e/Classification/code/data/data.csv',
  path: 'compsent-19/data.csv',
  sha256: '2343b37d5f8e117e8c4eb8671d3bc5e9310304f47f3c660bfb55ff06150de65c',
};
const COMPARELY = {
  url: 'https://raw.githubusercontent.com/uhh-lt/compuge/f2a4df8c9cdfb173fb086ed9526fb7b3e8dfdfa9/CompUGE-Research/Raw%20Datasets/Chekalina-OAI/train.tsv',
  path: 'comparely/train.tsv',
  sha256: 'fe6d7818cefb6e44640dd3558ef79d18d400924b419d9ccd8a19143e1525aa0f',
};

const COLUMNS = {
  sentence: { names: ['sentence'] },
  target1: { names: ['object_a', 'target1'] },
  target2: { names: ['object_b', 'target2'] },
  aspect: { names: ['aspect'], optional: true },
  label: { names: ['most_frequent_label', 'label'] },
};

const rowsOf = async (source) =>
  (await readTable(await source, COLUMNS)).map(({ cells }) => ({ ...cells, label: cells.label.toLowerCase() }));
const named = (name, split) => rowsOf(openDataset(name, split, { note: console.error }));

/** A number below 100 that depends only on the sentence. */
export const lotOf = ({ sentence }) => new Random('lot', sentenceKey(sentence)).below(100);

/** Our own sentences, of which 6 in 100 are for validation. */
async function written() {
  const folder = fileURLToPath(new URL('../weights/reviews', import.meta.url));
  const files = readdirSync(folder)
    .filter((file) => file.endsWith('.tsv'))
    .sort();
  const rows = (await Promise.all(files.map((file) => rowsOf(openFile(`${folder}/${file}`))))).flat();
  return { train: rows.filter((row) => lotOf(row) >= 6), valid: rows.filter((row) => lotOf(row) < 6) };
}

/** As people type it, and with targets that have no determiner, as in our own sentences. */
async function camera() {
  const bare = (target) => asTyped(target).replace(/^(the|an?|my|our|your) /i, '');
  return (await named('camera', 'train')).map(({ sentence, target1, target2, aspect, label }) => ({
    sentence: asTyped(sentence),
    target1: bare(target1),
    target2: bare(target2),
    aspect: bare(aspect),
    label,
  }));
}

/** It pairs nothing and prefers nothing, so only sentences of the form "A … than B" are taken. */
async function comparely() {
  const source = await openPinned(COMPARELY, console.error);
  const text = new TextDecoder().decode(await source.read(0, source.size)).replaceAll('\r', '');
  return text.split('\n\n').flatMap((block) => {
    const tokens = block.split('\n').map((line) => line.split('\t'));
    const phrases = (role) =>
      tokens.flatMap(([, tag], at) => {
        if (tag !== `B-${role}`) return [];
        const end = tokens.findIndex(([, next], i) => i > at && next !== `I-${role}`);
        return {
          at,
          text: asTyped(
            tokens
              .slice(at, end < 0 ? undefined : end)
              .map(([word]) => word)
              .join(' '),
          ),
        };
      });
    const [objects, aspects, thans] = [
      phrases('Object'),
      phrases('Aspect'),
      tokens.flatMap(([word], at) => (word === 'than' ? at : [])),
    ];
    if (objects.length !== 2 || thans.length !== 1 || objects[0].at > thans[0] || objects[1].at < thans[0]) return [];
    const sentence = asTyped(tokens.map(([word]) => word).join(' '));
    return { sentence, target1: objects[0].text, target2: objects[1].text, aspect: aspects[0]?.text ?? '', label: '' };
  });
}

export async function reviewSources() {
  const own = await written();
  const compsent = { train: await named('compsent-19', 'train'), valid: await named('compsent-19', 'valid') };
  const all = await rowsOf(openPinned(COMPSENT_19, console.error));
  const none = new Random('none').shuffled(all.filter(({ label }) => label === 'none'));
  // As in the whole corpus, there are three of these for each row with a winner.
  const noneValid = none.splice(0, 3 * compsent.valid.length);
  const later = [
    own.valid,
    compsent.valid,
    noneValid,
    await named('compsent-19', 'test'),
    await named('camera', 'valid'),
    await named('camera', 'test'),
  ];
  const held = new Set(later.flat().map(({ sentence }) => sentenceKey(asTyped(sentence))));
  // A sentence comes from the first source that has it.
  const unseen = (rows) => {
    const kept = rows.filter(({ sentence }) => !held.has(sentenceKey(asTyped(sentence))));
    for (const { sentence } of kept) held.add(sentenceKey(asTyped(sentence)));
    return kept;
  };
  return {
    train: {
      own: unseen(own.train),
      compsent: unseen(compsent.train),
      none: unseen(none),
      camera: unseen(await camera()),
      comparely: unseen(await comparely()),
    },
    valid: { own: own.valid, compsent: compsent.valid, none: noneValid },
  };
}
