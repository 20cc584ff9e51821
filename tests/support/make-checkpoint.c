/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * make-checkpoint SHAPE FOLDER [OPTION...] writes a checkpoint with random weights.
 */
#include "generator.h"
#include "parakeet.h"

#define SUMMARY                                                                                    \
  "SHAPE is mini, tiny, base, small, medium, large-v3 or turbo for Whisper, and parakeet-mini,\n"  \
  "parakeet-mini-64 or parakeet for Parakeet. Options change it; each family has its own."

static gboolean
parse_type (const gchar *name, StenoTestType *type)
{
  static const gchar *const names[] = { "f32", "f16", "bf16" };

  for (guint i = 0; name && i < G_N_ELEMENTS (names); i++) {
    if (g_str_equal (name, names[i])) {
      *type = (StenoTestType) i;
      return TRUE;
    }
  }
  return !name;
}

/* Prints the help unless the shape @is_known and the rest is a folder and options. */
static gboolean
parse (int argc, char **argv, gboolean is_known, const GOptionEntry *entries, StenoTestType *type)
{
  g_autoptr (GOptionContext) context = g_option_context_new ("SHAPE FOLDER");
  g_autofree gchar *type_name = NULL, *help = NULL;
  const GOptionEntry common[] = {
    { "type", 0, 0, G_OPTION_ARG_STRING, &type_name, "f32, f16 or bf16", "TYPE" },
    { NULL },
  };

  g_option_context_set_summary (context, SUMMARY);
  g_option_context_add_main_entries (context, common, NULL);
  g_option_context_add_main_entries (context, entries, NULL);
  if (is_known && g_option_context_parse (context, &argc, &argv, NULL) && argc == 3 &&
      parse_type (type_name, type))
    return TRUE;
  help = g_option_context_get_help (context, TRUE, NULL);
  g_printerr ("%s", help);
  return FALSE;
}

static gboolean
make_parakeet (int argc, char **argv)
{
  StenoTestParakeet p;
  const GOptionEntry entries[] = {
    { "seed", 0, 0, G_OPTION_ARG_INT, &p.seed, "The weights' seed", "N" },
    { "shards", 0, 0, G_OPTION_ARG_INT, &p.n_shards, "Files of weights", "N" },
    { "mels", 0, 0, G_OPTION_ARG_INT, &p.n_mels, "A multiple of 8", "N" },
    { "width", 0, 0, G_OPTION_ARG_INT, &p.width, "The encoder's hidden_size", "N" },
    { "heads", 0, 0, G_OPTION_ARG_INT, &p.n_heads, "Attention heads", "N" },
    { "encoder-layers", 0, 0, G_OPTION_ARG_INT, &p.n_layers, "Conformer blocks", "N" },
    { "decoder-layers", 0, 0, G_OPTION_ARG_INT, &p.n_lstm_layers, "LSTM layers", "N" },
    { "tokens", 0, 0, G_OPTION_ARG_INT, &p.n_tokens, "With blank; 257 or more", "N" },
    { NULL },
  };

  if (!parse (argc, argv, argc > 2 && steno_test_parakeet_init (&p, argv[1]), entries, &p.type))
    return FALSE;
  steno_test_parakeet_write (&p, argv[2]);
  return TRUE;
}

static gboolean
make_whisper (int argc, char **argv)
{
  StenoTestCheckpoint c;
  const GOptionEntry entries[] = {
    { "seed", 0, 0, G_OPTION_ARG_INT, &c.seed, "The weights' seed", "N" },
    { "shards", 0, 0, G_OPTION_ARG_INT, &c.n_shards, "Files of weights", "N" },
    { "mels", 0, 0, G_OPTION_ARG_INT, &c.n_mels, "80 or 128", "N" },
    { "width", 0, 0, G_OPTION_ARG_INT, &c.width, "d_model", "N" },
    { "heads", 0, 0, G_OPTION_ARG_INT, &c.n_heads, "Attention heads", "N" },
    { "encoder-layers", 0, 0, G_OPTION_ARG_INT, &c.n_encoder_layers, "Encoder layers", "N" },
    { "decoder-layers", 0, 0, G_OPTION_ARG_INT, &c.n_decoder_layers, "Decoder layers", "N" },
    { "text-tokens", 0, 0, G_OPTION_ARG_INT, &c.n_text_tokens, "256 or more; 0 as OpenAI", "N" },
    { "text-positions", 0, 0, G_OPTION_ARG_INT, &c.n_text_positions, "Decoder positions", "N" },
    { "languages", 0, 0, G_OPTION_ARG_INT, &c.n_languages, "99 or 100", "N" },
    { "english-only", 0, 0, G_OPTION_ARG_NONE, &c.english_only, "As the .en models" },
    { "untied", 0, 0, G_OPTION_ARG_NONE, &c.untied, "Add proj_out.weight" },
    { "no-alignment-heads", 0, 0, G_OPTION_ARG_NONE, &c.no_alignment_heads, "Leave them out" },
    { "no-tokenizer-json", 0, 0, G_OPTION_ARG_NONE, &c.no_tokenizer_json, "Write vocab.json" },
    { "no-generation-config", 0, 0, G_OPTION_ARG_NONE, &c.no_generation_config, "Leave it out" },
    { NULL },
  };

  if (!parse (argc, argv, argc > 2 && steno_test_checkpoint_init (&c, argv[1]), entries, &c.type))
    return FALSE;
  steno_test_checkpoint_write (&c, argv[2]);
  return TRUE;
}

int
main (int argc, char **argv)
{
  const gboolean is_parakeet = argc > 1 && g_str_has_prefix (argv[1], "parakeet");

  return (is_parakeet ? make_parakeet : make_whisper) (argc, argv) ? 0 : 2;
}
