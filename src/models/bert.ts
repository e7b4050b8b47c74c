// BERT and RoBERTa, which differ in their heads, their special tokens and how they number positions. XLM-RoBERTa is RoBERTa
// with another tokenizer.

import { z } from 'zod';
import { activation, layerCount, noPrunedHeads, only, rate, size } from './config';
import { type EncoderDesign, encoder } from './encoder';

const Config = z
  .object({
    model_type: z.enum(['bert', 'roberta', 'xlm-roberta']),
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
    classifier_dropout: rate.nullish(),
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

const NAMES = {
  blocks: 'encoder.layer',
  attention: 'attention',
  qkv: ['query', 'key', 'value'].map((part) => `attention.self.${part}`),
  attentionOutput: 'attention.output.dense',
  attentionNorm: 'attention.output.LayerNorm',
  feedForward: 'output',
  intermediate: 'intermediate.dense',
  output: 'output.dense',
  outputNorm: 'output.LayerNorm',
};

export const BERT_TOKENS = { cls_token: '[CLS]', sep_token: '[SEP]', mask_token: '[MASK]' };

type Flavour = Omit<EncoderDesign, 'sizes' | 'activation' | 'eps' | 'dropouts' | 'names'>;

const bertFlavour = (config: Config, dropout: number): Flavour => ({
  classes: { start: 'Bert', withHead: 'ForMaskedLM' },
  prefix: 'bert',
  paddingId: 0,
  framing: { specialTokens: BERT_TOKENS, secondType: Number(config.type_vocab_size > 1) },
  head: {
    dense: 'cls.predictions.transform.dense',
    norm: 'cls.predictions.transform.LayerNorm',
    bias: 'cls.predictions.bias',
    decoder: 'cls.predictions.decoder.weight',
    activation: config.hidden_act,
    tied: config.tie_word_embeddings,
  },
  classifier: {
    dense: { name: 'bert.pooler.dense', activation: 'tanh' },
    output: 'classifier',
    dropouts: [0, dropout],
  },
});

const robertaFlavour = (config: Config, dropout: number): Flavour => ({
  classes: { start: config.model_type === 'roberta' ? 'Roberta' : 'XLMRoberta', withHead: 'ForMaskedLM' },
  prefix: 'roberta',
  paddingId: 1,
  countsFromPadding: true,
  framing: { specialTokens: { cls_token: '<s>', sep_token: '</s>', mask_token: '<mask>' }, secondType: 0 },
  head: {
    dense: 'lm_head.dense',
    norm: 'lm_head.layer_norm',
    bias: 'lm_head.bias',
    decoder: 'lm_head.decoder.weight',
    // Whatever hidden_act is.
    activation: 'gelu',
    tied: config.tie_word_embeddings,
  },
  classifier: {
    dense: { name: 'classifier.dense', activation: 'tanh' },
    output: 'classifier.out_proj',
    dropouts: [dropout, dropout],
  },
});

export const bert = Config.transform((config) => {
  const { hidden_dropout_prob: hidden, pad_token_id: padding } = config;
  const flavour = (config.model_type === 'bert' ? bertFlavour : robertaFlavour)(
    config,
    config.classifier_dropout ?? hidden,
  );
  return encoder({
    ...flavour,
    names: NAMES,
    sizes: {
      vocabulary: config.vocab_size,
      positions: config.max_position_embeddings,
      segments: config.type_vocab_size,
      hidden: config.hidden_size,
      inner: config.intermediate_size,
      layers: config.num_hidden_layers,
      heads: config.num_attention_heads,
    },
    activation: config.hidden_act,
    eps: config.layer_norm_eps,
    dropouts: { weights: config.attention_probs_dropout_prob, attended: hidden, hidden },
    paddingId: padding === undefined ? flavour.paddingId : (padding ?? undefined),
  });
});
