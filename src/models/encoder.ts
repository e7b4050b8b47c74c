// The post-norm encoder that BERT, RoBERTa, XLM-RoBERTa and DistilBERT share. Each gives it a design.

import type { Tensor } from '../autograd/tensor';
import { linear, norm } from '../nn/layers';
import type { Parameters } from '../nn/parameters';
import { joined, range } from '../numbers';
import { attention } from '../ops/attention/attention';
import { packSequences, type Sequences } from '../ops/attention/sequences';
import { dropout } from '../ops/combine';
import { embedding, selectRows } from '../ops/embedding';
import type { Activation } from '../ops/gelu';
import { matmul } from '../ops/matmul/matmul';
import { type Block, observed, stackOf } from './blocks';
import { assertTied } from './config';
import type { Architecture, Backbone, Model } from './model';

export interface EncoderDesign extends Pick<Architecture, 'classes' | 'prefix' | 'framing' | 'classifier'> {
  sizes: Record<'vocabulary' | 'positions' | 'segments' | 'hidden' | 'inner' | 'layers' | 'heads', number>;
  activation: Activation;
  eps: number;
  /** `attended` is on the attention's output, and `hidden` on the embeddings and the feed-forward's output. */
  dropouts: Record<'weights' | 'attended' | 'hidden', number>;
  paddingId?: number;
  /** RoBERTa counts the tokens that are not padding, from just after the padding id. */
  countsFromPadding?: boolean;
  /** The names of the list of blocks, and of the modules within one. */
  names: { qkv: string[] } & Record<
    | 'blocks'
    | 'attention'
    | 'attentionOutput'
    | 'attentionNorm'
    | 'feedForward'
    | 'intermediate'
    | 'output'
    | 'outputNorm',
    string
  >;
  /** The masked-LM head. `decoder` is the matrix that is tied to the embeddings. */
  head: { activation: Activation; tied: boolean } & Record<'dense' | 'norm' | 'bias' | 'decoder', string>;
}

function positionsOf({ countsFromPadding, paddingId = 1 }: EncoderDesign, ids: readonly number[]): number[] {
  if (!countsFromPadding) return range(ids.length);
  let position = paddingId;
  return ids.map((id) => (id === paddingId ? paddingId : ++position));
}

function block(parameters: Parameters, name: string, design: EncoderDesign): Block<Sequences> {
  const { names, eps, dropouts, activation } = design;
  const { hidden, inner, heads } = design.sizes;
  const named = (part: string) => `${name}.${part}`;
  const qkv = linear(parameters, names.qkv.map(named), hidden, hidden);
  const attentionOutput = linear(parameters, named(names.attentionOutput), hidden, hidden);
  const attentionNorm = norm(parameters, named(names.attentionNorm), hidden, eps);
  const intermediate = linear(parameters, named(names.intermediate), hidden, inner);
  const output = linear(parameters, named(names.output), inner, hidden);
  const outputNorm = norm(parameters, named(names.outputNorm), hidden, eps);

  return (input, sequences, options) => {
    const { random, rows } = options;
    const mixed = attention(qkv(input), sequences, { heads, dropout: random?.dropout(dropouts.weights) }); // [tokens, hidden]
    const x = attentionNorm(attentionOutput(selectRows(mixed, rows)), {
      residual: selectRows(input, rows),
      dropout: random?.dropout(dropouts.attended),
      half: 'copy',
    });
    observed(options, named(names.attention), x);
    const y = outputNorm(output(intermediate(x, { activation })), {
      residual: x,
      dropout: random?.dropout(dropouts.hidden),
      half: 'copy',
    });
    return observed(options, named(names.feedForward), y);
  };
}

function build(parameters: Parameters, design: EncoderDesign, freezeWords?: boolean): Model {
  const { prefix, sizes, eps, paddingId, head } = design;
  const { hidden } = sizes;
  const table = (name: string, rows: number, frozen?: boolean) =>
    parameters.add(`${prefix}.embeddings.${name}_embeddings.weight`, [rows, hidden], 'embedding', { frozen });
  const tokenEmbeddings = table('word', sizes.vocabulary, freezeWords);
  const positions = table('position', sizes.positions);
  const types = sizes.segments ? table('token_type', sizes.segments) : undefined;
  const embeddingNorm = norm(parameters, `${prefix}.embeddings.LayerNorm`, hidden, eps);
  const stack = stackOf(parameters, sizes.layers, (i) =>
    block(parameters, `${prefix}.${design.names.blocks}.${i}`, design),
  );

  const backbone: Backbone = (batch, options = {}) => {
    const sequences = packSequences(
      parameters.device,
      batch.map(({ ids }) => ids.length),
    );
    const embedded = embedding(
      { table: tokenEmbeddings, ids: joined(batch.map(({ ids }) => ids)), paddingId },
      ...(types ? [{ table: types, ids: joined(batch.map(({ ids, types }) => types ?? ids.map(() => 0))) }] : []),
      {
        table: positions,
        ids: joined(batch.map(({ ids, positions }) => positions ?? positionsOf(design, ids))),
        paddingId: design.countsFromPadding ? paddingId : undefined,
      },
    );
    const drawn = options.random?.dropout(design.dropouts.hidden);
    const x = observed(options, `${prefix}.embeddings`, embeddingNorm(embedded, { half: drawn ? undefined : 'copy' }));
    return stack(dropout(x, drawn), sequences, options);
  };

  const addTransform = () => {
    assertTied({ tie_word_embeddings: head.tied });
    const dense = linear(parameters, head.dense, hidden, hidden);
    const headNorm = norm(parameters, head.norm, hidden, eps);
    return (states: Tensor) => headNorm(dense(states, { activation: head.activation }));
  };
  const addHead = () => {
    const transform = addTransform();
    const bias = parameters.add(head.bias, [sizes.vocabulary], 'bias');
    return (states: Tensor) => matmul(transform(states), tokenEmbeddings, { form: 'nt', bias, dtype: 'f32' });
  };
  return { backbone, addHead, maskedLm: { embeddings: tokenEmbeddings, addTransform } };
}

export function encoder(design: EncoderDesign): Architecture {
  const { classes, prefix, framing, classifier, sizes, head } = design;
  return {
    classes,
    prefix,
    framing,
    classifier,
    hiddenSize: sizes.hidden,
    layers: sizes.layers,
    vocabularySize: sizes.vocabulary,
    maxLength: sizes.positions - positionsOf(design, [-1])[0],
    kind: 'encoder',
    linearForm: 'nt',
    tied: [head.decoder, 'embeddings.word_embeddings.weight'],
    headWeight: head.tied ? `${head.dense}.weight` : undefined,
    positions: (ids) => positionsOf(design, ids),
    build(parameters, { dropout: rate, freezeWords } = {}) {
      const dropouts = rate === undefined ? design.dropouts : { weights: rate, attended: rate, hidden: rate };
      return build(parameters, { ...design, dropouts }, freezeWords);
    },
  };
}
