// BERT and RoBERTa, which differ in their names, their special tokens and how they number positions.

import { z } from 'zod';
import type { Tensor } from '../autograd/tensor';
import { linear, norm } from '../nn/layers';
import type { Parameters } from '../nn/parameters';
import { joined, range } from '../numbers';
import { attention } from '../ops/attention/attention';
import { packSequences, type Sequences } from '../ops/attention/sequences';
import { dropout } from '../ops/combine';
import { embedding, selectRows } from '../ops/embedding';
import { matmul } from '../ops/matmul/matmul';
import { type Block, stackOf } from './blocks';
import { activation, assertTied, layerCount, noPrunedHeads, only, rate, size } from './config';
import type { Architecture, Backbone, Model } from './model';

const FLAVOURS = {
  bert: {
    className: 'BertModel',
    specialTokens: { cls_token: '[CLS]', sep_token: '[SEP]', mask_token: '[MASK]' },
    paddingId: 0,
    head: {
      dense: 'cls.predictions.transform.dense',
      norm: 'cls.predictions.transform.LayerNorm',
      bias: 'cls.predictions.bias',
    },
  },
  roberta: {
    className: 'RobertaModel',
    specialTokens: { cls_token: '<s>', sep_token: '</s>', mask_token: '<mask>' },
    paddingId: 1,
    head: { dense: 'lm_head.dense', norm: 'lm_head.layer_norm', bias: 'lm_head.bias' },
  },
};

const Config = z
  .object({
    model_type: z.enum(['bert', 'roberta']),
    vocab_size: size,
    hidden_size: size,
    num_hidden_layers: layerCount,
    num_attention_heads: size,
    intermediate_size: size,
    max_position_embeddings: size.default(512),
    type_vocab_size: size.default(2),
    hidden_act: activation.default('gelu'),
    hidden_dropout_prob: rate.default(0.1),
    attention_probs_dropout_prob: rate.default(0.1),
    layer_norm_eps: z.number().positive().default(1e-12),
    pad_token_id: z.int().nonnegative().nullish(),
    tie_word_embeddings: z.boolean().default(true),
    position_embedding_type: only('absolute'),
    is_decoder: only(false),
    is_causal: only(false),
    add_cross_attention: only(false),
    pruned_heads: noPrunedHeads,
  })
  .refine((config) => config.hidden_size % config.num_attention_heads === 0, {
    path: ['num_attention_heads'],
    error: 'It must divide hidden_size',
  });
type Config = z.output<typeof Config>;

const paddingOf = ({ pad_token_id, model_type }: Config) =>
  pad_token_id === undefined ? FLAVOURS[model_type].paddingId : (pad_token_id ?? undefined);

/** RoBERTa counts the tokens that are not padding, from just after the padding id. */
function positionsOf(config: Config, ids: readonly number[]): number[] {
  if (config.model_type === 'bert') return range(ids.length);
  const padding = paddingOf(config) ?? 1;
  let position = padding;
  return ids.map((id) => (id === padding ? padding : ++position));
}

function block(parameters: Parameters, name: string, config: Config): Block<Sequences> {
  const { hidden_size: hidden, intermediate_size: inner, layer_norm_eps: eps, num_attention_heads: heads } = config;
  const qkv = linear(
    parameters,
    ['query', 'key', 'value'].map((part) => `${name}.attention.self.${part}`),
    hidden,
    hidden,
  );
  const attentionOutput = linear(parameters, `${name}.attention.output.dense`, hidden, hidden);
  const attentionNorm = norm(parameters, `${name}.attention.output.LayerNorm`, hidden, eps);
  const intermediate = linear(parameters, `${name}.intermediate.dense`, hidden, inner);
  const output = linear(parameters, `${name}.output.dense`, inner, hidden);
  const outputNorm = norm(parameters, `${name}.output.LayerNorm`, hidden, eps);

  return (input, sequences, { random, rows }) => {
    const draw = () => random?.dropout(config.hidden_dropout_prob);
    const mixed = attention(qkv(input), sequences, {
      heads,
      dropout: random?.dropout(config.attention_probs_dropout_prob),
    }); // [tokens, hidden]
    const x = attentionNorm(attentionOutput(selectRows(mixed, rows)), {
      residual: selectRows(input, rows),
      dropout: draw(),
      half: 'copy',
    });
    return outputNorm(output(intermediate(x, { activation: config.hidden_act })), {
      residual: x,
      dropout: draw(),
      half: 'copy',
    });
  };
}

function build(parameters: Parameters, config: Config, freezeWords?: boolean): Model {
  const { device } = parameters;
  const { model_type: prefix, hidden_size: hidden, layer_norm_eps: eps } = config;
  const table = (name: string, rows: number, frozen?: boolean) =>
    parameters.add(`${prefix}.embeddings.${name}_embeddings.weight`, [rows, hidden], 'embedding', { frozen });
  const tokenEmbeddings = table('word', config.vocab_size, freezeWords);
  const positions = table('position', config.max_position_embeddings);
  const types = table('token_type', config.type_vocab_size);
  const embeddingNorm = norm(parameters, `${prefix}.embeddings.LayerNorm`, hidden, eps);
  const stack = stackOf(parameters, config.num_hidden_layers, (i) =>
    block(parameters, `${prefix}.encoder.layer.${i}`, config),
  );
  const paddingId = paddingOf(config);

  const backbone: Backbone = (batch, options = {}) => {
    const sequences = packSequences(
      device,
      batch.map(({ ids }) => ids.length),
    );
    const embedded = embedding(
      { table: tokenEmbeddings, ids: joined(batch.map(({ ids }) => ids)), paddingId },
      { table: types, ids: joined(batch.map(({ ids, types }) => types ?? ids.map(() => 0))) },
      {
        table: positions,
        ids: joined(batch.map(({ ids, positions }) => positions ?? positionsOf(config, ids))),
        paddingId: prefix === 'roberta' ? paddingId : undefined,
      },
    );
    const drawn = options.random?.dropout(config.hidden_dropout_prob);
    const x = dropout(embeddingNorm(embedded, { half: drawn ? undefined : 'copy' }), drawn);
    return stack(x, sequences, options);
  };

  const names = FLAVOURS[prefix].head;
  const addTransform = () => {
    assertTied(config);
    const dense = linear(parameters, names.dense, hidden, hidden);
    const headNorm = norm(parameters, names.norm, hidden, eps);
    // RoBERTa's head ignores hidden_act.
    const activation = prefix === 'bert' ? config.hidden_act : 'gelu';
    return (states: Tensor) => headNorm(dense(states, { activation }));
  };
  const addHead = () => {
    const transform = addTransform();
    const bias = parameters.add(names.bias, [config.vocab_size], 'bias');
    return (states: Tensor) => matmul(transform(states), tokenEmbeddings, { form: 'nt', bias, dtype: 'f32' });
  };
  return { backbone, addHead, maskedLm: { embeddings: tokenEmbeddings, addTransform } };
}

export const bert = Config.transform((config): Architecture => {
  const { className, specialTokens, head } = FLAVOURS[config.model_type];
  return {
    className,
    prefix: config.model_type,
    hiddenSize: config.hidden_size,
    layers: config.num_hidden_layers,
    vocabularySize: config.vocab_size,
    maxLength: config.max_position_embeddings - positionsOf(config, [-1])[0],
    kind: 'encoder',
    linearForm: 'nt',
    framing: { specialTokens, secondType: Number(config.model_type === 'bert' && config.type_vocab_size > 1) },
    tied: [head.bias.replace(/bias$/, 'decoder.weight'), 'embeddings.word_embeddings.weight'],
    maskedLmWeight: config.tie_word_embeddings ? `${head.dense}.weight` : undefined,
    positions: (ids) => positionsOf(config, ids),
    build: (parameters, { dropout, freezeWords } = {}) =>
      build(
        parameters,
        dropout === undefined
          ? config
          : { ...config, hidden_dropout_prob: dropout, attention_probs_dropout_prob: dropout },
        freezeWords,
      ),
  };
});
