// The special tokens that transformers puts around one text or a pair, and the segment of each.

import { InputError } from '../errors';
import { type Defined, stepsOf } from './definition';
import type { Family, Role } from './options';

/** A text, by its number, or special tokens. */
type Piece = { text?: number; ids?: number[]; type: number };
export type Frames = Record<'single' | 'pair', Piece[]>;

/** A word is a text or a role, with its segment if that is not 0. Other families take theirs from tokenizer.json. */
const FRAMES: Partial<Record<Family, [single: string, pair: string]>> = {
  bert: ['cls A sep', 'cls A sep B:1 sep:1'],
  roberta: ['cls A sep', 'cls A sep sep B sep'],
  'xlm-roberta': ['bos A eos', 'bos A eos eos B eos'],
  xlnet: ['A sep cls:2', 'A sep B:1 sep:1 cls:2'],
};
const PROCESSORS = { BertProcessing: FRAMES.bert, RobertaProcessing: FRAMES.roberta };

type Written = { id: string; type_id: number };
interface TemplateProcessing extends Record<keyof Frames, { SpecialToken?: Written; Sequence?: Written }[]> {
  special_tokens: Record<string, { ids: number[] }>;
}

/** `hasProcessor` is whether there is a tokenizer.json, which then says what goes around a decoder's text. */
export function framesOf(
  name: string,
  { family, definition, options }: Defined,
  hasProcessor: boolean,
  idOf: (role: Role) => number,
): Frames {
  const parsed = (frames: [string, string]): Frames => {
    const [single, pair] = frames.map((frame) =>
      frame.split(' ').flatMap((word): Piece | [] => {
        const [piece, type = 0] = word.split(':');
        if (!piece) return [];
        const text = 'AB'.indexOf(piece);
        return { type: Number(type), ...(text < 0 ? { ids: [idOf(`${piece}_token` as Role)] } : { text }) };
      }),
    );
    return { single, pair };
  };
  const steps = stepsOf(definition.post_processor).filter(({ type }) => type !== 'ByteLevel');
  const known = FRAMES[family] ?? PROCESSORS[steps[0]?.type as keyof typeof PROCESSORS];
  if (known) return parsed(known);

  const [start, end] = [options.add_bos_token ? 'bos' : '', options.add_eos_token ? 'eos' : ''];
  if (steps.length > 1 || steps.some(({ type }) => type !== 'TemplateProcessing'))
    throw new InputError(`${name}: versus does not implement this post_processor in tokenizer.json.`);
  const template = steps[0] as Partial<TemplateProcessing> | undefined;
  if (hasProcessor && (template?.single?.length ?? 1) === 1 && (start || end))
    throw new InputError(
      `${name}: add_bos_token or add_eos_token is true, but tokenizer.json's post_processor adds no such token. Make the two agree.`,
    );
  if (!template) return parsed([`${start} A ${end}`, `${start} A ${end} ${start} B:1 ${end}`]);
  const [single, pair] = [template.single, template.pair].map((pieces = []) =>
    pieces.map(
      ({ SpecialToken: token, Sequence: text }): Piece => ({
        type: (token ?? text)?.type_id ?? 0,
        ...(token ? { ids: template.special_tokens?.[token.id].ids } : { text: Number(text?.id === 'B') }),
      }),
    ),
  );
  return { single, pair };
}

/** Whether transformers passes the segment ids on to the model. */
export const givesSegments = ({ family, options }: Defined): boolean =>
  options.model_input_names?.includes('token_type_ids') ??
  (family === 'bert' && !options.tokenizer_class?.startsWith('DistilBert'));

/** The lengths that transformers' `longest_first` leaves of two texts. */
function fitted([first, second = 0]: number[], room: number): number[] {
  const shorter = Math.min(first, second, room >> 1);
  return first > second ? [room - shorter, shorter] : [shorter, room - shorter];
}

export function frame(frames: Frames, texts: number[][], maxLength: number) {
  const pieces = texts.length > 1 ? frames.pair : frames.single;
  const room = Math.max(0, maxLength - pieces.flatMap(({ ids = [] }) => ids).length);
  const truncated = texts.flat().length > room;
  const lengths = truncated
    ? fitted(
        texts.map(({ length }) => length),
        room,
      )
    : [];
  const parts = pieces.map(({ text = 0, ids }) => ids ?? texts[text].slice(0, lengths[text]));
  return { ids: parts.flat(), types: parts.flatMap((part, i) => part.map(() => pieces[i].type)), truncated };
}
