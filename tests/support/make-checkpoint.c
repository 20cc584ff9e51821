/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * make-checkpoint SHAPE FOLDER [OPTION...] writes a Whisper checkpoint with random weights.
 */
#include "generator.h"

#define SUMMARY "SHAPE is mini, tiny, base, small, medium, large-v3 or turbo. Options change it."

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

int
main (int argc, char **argv)
{
  StenoTestCheckpoint c;
  g_autofree gchar *type = NULL;
  const GOptionEntry entries[] = {
    { "seed", 0, 0, G_OPTION_ARG_INT, &c.seed, "The weights' seed", "N" },
    { "type", 0, 0, G_OPTION_ARG_STRING, &type, "f32, f16 or bf16", "TYPE" },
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
  g_autoptr (GOptionContext) context = g_option_context_new ("SHAPE FOLDER");
  g_autofree gchar *help = NULL;

  g_option_context_set_summary (context, SUMMARY);
  g_option_context_add_main_entries (context, entries, NULL);
  if (argc > 2 && steno_test_checkpoint_init (&c, argv[1]) &&
      g_option_context_parse (context, &argc, &argv, NULL) && argc == 3 &&
      parse_type (type, &c.type)) {
    steno_test_checkpoint_write (&c, argv[2]);
    return 0;
  }
  help = g_option_context_get_help (context, TRUE, NULL);
  g_printerr ("%s", help);
  return 2;
}
