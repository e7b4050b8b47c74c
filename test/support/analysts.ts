// Rules that stand in for the models of analyze, so that the right answers are known.

import { extracted } from '../../src/tasks/gcre/format';

export const all = (items) => Array.fromAsync(items);

export const RULES = {
  gcre: {
    predict: async (rows) =>
      rows.map(({ sentence }) => ({
        relations: [...sentence.matchAll(/(\S+) (?:beats|trails|matches) (\S+) in (\w+)/dg)].map(({ indices }) =>
          extracted(sentence, ...indices.slice(1)),
        ),
      })),
  },
  cort: {
    predict: async (rows) =>
      rows.map(({ sentence, target1 }) => ({
        label: sentence.includes(`${target1} beats`)
          ? 'better'
          : sentence.includes(`${target1} trails`)
            ? 'worse'
            : 'same',
        score: 0.75,
      })),
  },
};
