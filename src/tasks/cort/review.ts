// The classifier answers whatever it is asked, and with confidence. Some rows ask nothing, or answer themselves.

import { findLoosely, mentions } from '../../text/phrases';
import type { CortPrediction } from './model';
import type { CortRow } from './rows';

const NO_ANSWER = { label: null, score: null, probabilities: null, channelsAgree: undefined };
const SAME = { label: 'same', score: 1, probabilities: { better: 0, worse: 0, same: 1 } } as const;

export function review({ sentence, target1, target2 }: CortRow, prediction: CortPrediction): CortPrediction {
  const targets = [target1, target2].flatMap((target) => target?.trim() || []);
  const targetMissing = !targets.length || targets.some((target) => !findLoosely(sentence, target));
  if (!sentence.trim()) return { ...prediction, ...NO_ANSWER, targetMissing };
  // Two mentions of one name, as of "the lens", may be of two things.
  const [, again] = mentions(sentence, targets[0] ?? '');
  const identical =
    targets.length === 2 && targets[0].toLowerCase() === targets[1].toLowerCase() && again === undefined;
  return { ...prediction, ...(identical ? SAME : {}), targetMissing };
}
