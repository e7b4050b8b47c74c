import { classificationScores, share } from '../../train/metrics';
import type { Task } from '../../train/task';
import { type CortPrediction, cortModel } from './model';
import { type CortExample, prompter } from './prompt';
import { review } from './review';
import { type CortRow, OPINIONS, readCortRows, renamed, swapped } from './rows';
import { CortSettings, cortDefaults } from './settings';

function score(rows: CortRow[], predictions: CortPrediction[]) {
  const gold = rows.flatMap(({ label }) => label ?? []);
  if (gold.length < rows.length) throw new RangeError('CORT needs a label on every row that it is scored on');
  return {
    ...classificationScores(
      OPINIONS,
      gold,
      predictions.map(({ label }) => label ?? 'none'),
    ),
    ...(predictions[0]?.channelsAgree !== undefined && {
      channelAgreement: share(predictions, ({ channelsAgree }) => Boolean(channelsAgree)),
    }),
    rows: rows.length,
    truncated: predictions.filter(({ truncated }) => truncated).length,
  };
}

export const cort: Task<CortSettings, CortRow, CortExample, CortPrediction> = {
  name: 'cort',
  schema: CortSettings,
  defaults: cortDefaults,
  read: readCortRows,
  augment: (rows, { swap }) => (swap ? rows.filter(({ label }) => label !== 'same').map(swapped) : []),
  vary: (row, { rename }, random) => (random.happens(rename) ? renamed(row) : row),
  build: (parameters, architecture, tokenizer, settings) => ({
    encode: prompter(architecture, tokenizer, settings),
    ...cortModel(
      parameters,
      architecture,
      settings,
      OPINIONS.map((opinion) => tokenizer.encode(` ${opinion}`)),
    ),
  }),
  review,
  score,
  selectBy: 'macroF1',
};
