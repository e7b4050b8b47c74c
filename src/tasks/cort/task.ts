import { classificationScores, share } from '../../train/metrics';
import type { Task } from '../../train/task';
import { type CortPrediction, cortModel } from './model';
import { type CortExample, prompter } from './prompt';
import { type CortRow, OPINIONS, readCortRows, renamed } from './rows';
import { CortSettings, cortDefaults } from './settings';

function score(rows: CortRow[], predictions: CortPrediction[]) {
  const gold = rows.flatMap(({ label }) => label ?? []);
  if (gold.length < rows.length) throw new RangeError('CORT needs a label on every row that it is scored on');
  return {
    ...classificationScores(
      OPINIONS,
      gold,
      predictions.map(({ label }) => label),
    ),
    channelAgreement: share(predictions, ({ channelsAgree }) => channelsAgree),
    rows: rows.length,
    truncated: predictions.filter(({ truncated }) => truncated).length,
  };
}

export const cort: Task<CortSettings, CortRow, CortExample, CortPrediction> = {
  name: 'cort',
  schema: CortSettings,
  defaults: cortDefaults,
  read: readCortRows,
  vary: (row, { rename }, random) => (random.uint32() < rename * 2 ** 32 ? renamed(row) : row),
  build: (parameters, architecture, tokenizer, settings) => ({
    encode: prompter(architecture, tokenizer),
    ...cortModel(parameters, architecture, settings),
  }),
  score,
  selectBy: 'macroF1',
};
