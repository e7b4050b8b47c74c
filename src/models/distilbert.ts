// DistilBERT: BERT under other names, with no segments and no dropout after attention.

import { z } from 'zod';
import { BERT_TOKENS } from './bert';
import { activation, layerCount, noPrunedHeads, only, rate, size, withAliases } from './config';
import { encoder } from './encoder';

const Config = z
  .object({
    vocab_size: size.default(30522),
    max_position_embeddings: size.default(512),
    n_layers: layerCount.default(6),
    n_heads: size.default(12),
    dim: size.default(768),
    hidden_dim: size.default(3072),
    activation: activation.default('gelu'),
    dropout: rate.default(0.1),
    attention_dropout: rate.default(0.1),
    seq_classif_dropout: rate.default(0.2),
    pad_token_id: z.int().nonnegative().nullable().default(0),
    tie_word_embeddings: z.boolean().default(true),
    is_causal: only(false),
    pruned_heads: noPrunedHeads,
  })
  .refine((config) => config.dim % config.n_heads === 0, { path: ['n_heads'], error: 'It must divide dim' });

const ALIASES = { hidden_size: 'dim', num_attention_heads: 'n_heads', num_hidden_layers: 'n_layers' };

export const distilbert = withAliases(ALIASES, Config).transform((config) =>
  encoder({
    classes: { start: 'DistilBert', withHead: 'ForMaskedLM' },
    prefix: 'distilbert',
    names: {
      blocks: 'transformer.layer',
      attention: 'attention',
      qkv: ['q', 'k', 'v'].map((part) => `attention.${part}_lin`),
      attentionOutput: 'attention.out_lin',
      attentionNorm: 'sa_layer_norm',
      feedForward: 'ffn',
      intermediate: 'ffn.lin1',
      output: 'ffn.lin2',
      outputNorm: 'output_layer_norm',
    },
    sizes: {
      vocabulary: config.vocab_size,
      positions: config.max_position_embeddings,
      segments: 0,
      hidden: config.dim,
      inner: config.hidden_dim,
      layers: config.n_layers,
      heads: config.n_heads,
    },
    activation: config.activation,
    eps: 1e-12,
    dropouts: { weights: config.attention_dropout, attended: 0, hidden: config.dropout },
    paddingId: config.pad_token_id ?? undefined,
    framing: { specialTokens: BERT_TOKENS, secondType: 0 },
    head: {
      dense: 'vocab_transform',
      norm: 'vocab_layer_norm',
      bias: 'vocab_projector.bias',
      decoder: 'vocab_projector.weight',
      activation: config.activation,
      tied: config.tie_word_embeddings,
    },
    classifier: {
      dense: { name: 'pre_classifier', activation: 'relu' },
      output: 'classifier',
      dropouts: [0, config.seq_classif_dropout],
    },
  }),
);
