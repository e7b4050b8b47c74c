import { offsetsOf, range, sum as total } from '../../numbers';
import { crfLoss, viterbi } from '../../ops/crf';
import { type Case, memoised } from '../case';
import { add, constant, logSoftmax, mul, type Scalar, sub, sum } from '../scalar';

const logSumExp = (scores: Scalar[]) => sub(scores[0], logSoftmax(scores)(0));

const inputsOf = (lengths: readonly number[], tags: number) => [
  { shape: [total(lengths), tags], f32: true },
  { shape: [tags + 1, tags + 1], f32: true },
];

export function crfCase(lengths: readonly number[], edge: number): Case {
  const starts = offsetsOf(lengths);
  const tags = range(total(lengths)).map((word) => (word * word + 1) % edge);
  return {
    name: `crfLoss over ${lengths}, ${edge} tags`,
    inputs: inputsOf(lengths, edge),
    run: (emissions, transitions) => crfLoss(emissions, transitions, lengths, tags),
    want: (emissions, transitions) => () => () => {
      const losses = lengths.map((length, i) => {
        const words = range(length).map((word) => starts[i] + word);
        const toward = (alpha: Scalar[] | undefined, next: number) =>
          alpha
            ? logSumExp(alpha.map((score, tag) => add(score, transitions.at(tag, next))))
            : transitions.at(edge, next);
        let alpha: Scalar[] | undefined;
        for (const word of words) alpha = emissions.row(word).map((score, tag) => add(score, toward(alpha, tag)));
        const path = [edge, ...words.map((word) => tags[word]), edge];
        const steps = path.slice(1).map((tag, step) => transitions.at(path[step], tag));
        return sub(toward(alpha, edge), sum([...steps, ...words.map((word) => emissions.at(word, tags[word]))]));
      });
      return mul(sum(losses), 1 / tags.length);
    },
  };
}

export function viterbiCase(lengths: readonly number[], edge: number): Case {
  const starts = offsetsOf(lengths);
  return {
    name: `viterbi over ${lengths}, ${edge} tags`,
    inputs: inputsOf(lengths, edge),
    forwardOnly: true,
    run: (emissions, transitions) => viterbi(emissions, transitions, lengths),
    want: (emissions, transitions) => {
      const pathOf = memoised((sequence) => {
        const toward = (paths: { tags: number[]; score: number }[], next: number, emission = 0) =>
          paths
            .map(({ tags, score }) => ({
              tags: [...tags, next],
              score: score + transitions.at(tags[tags.length - 1], next).value + emission,
            }))
            .reduce((best, other) => (other.score > best.score ? other : best));
        let paths = [{ tags: [edge], score: 0 }];
        for (const word of range(lengths[sequence]))
          paths = emissions.row(starts[sequence] + word).map(({ value }, tag) => toward(paths, tag, value));
        return toward(paths, edge).tags.slice(1);
      });
      return () => (word) => {
        const sequence = starts.findLastIndex((start) => start <= word);
        return constant(pathOf(sequence)[word - starts[sequence]]);
      };
    },
  };
}
