/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From config.json and generation_config.json to a StenoWhisperConfig.
 */
#include "models/whisper/config.h"

#include "graph/graph.h"
#include "models/whisper/languages.h"

#define MAX_LAYERS 128
#define MAX_WIDTH (STENO_MAX_HEADS * STENO_HEAD_SIZE)
#define MAX_HIDDEN (16 * MAX_WIDTH)
#define MIN_TEXT_POSITIONS 32
#define MAX_TEXT_POSITIONS 4096
#define MAX_SPECIAL_SPAN 128

/* OpenAI's vocabularies: English only, multilingual, and large-v3's with one more language. */
#define ENGLISH_VOCABULARY 51864
#define LARGE_V3_VOCABULARY 51866
#define ENGLISH_END 50256
#define MULTILINGUAL_END 50257
#define N_TIMESTAMPS 1501

static gboolean
read_numbers (StenoWhisperConfig *config, const StenoConfigFile *file, GError **error)
{
  guint n_positions;
  const StenoConfigNumber numbers[] = {
    { "num_mel_bins", &config->n_mels, 80, 128, 80 },
    { "d_model", &config->width, 1, MAX_WIDTH },
    { "encoder_layers", &config->encoder.n_layers, 1, MAX_LAYERS },
    { "encoder_attention_heads", &config->encoder.n_heads, 1, STENO_MAX_HEADS },
    { "encoder_ffn_dim", &config->encoder.n_hidden, 1, MAX_HIDDEN },
    { "decoder_layers", &config->decoder.n_layers, 1, MAX_LAYERS },
    { "decoder_attention_heads", &config->decoder.n_heads, 1, STENO_MAX_HEADS },
    { "decoder_ffn_dim", &config->decoder.n_hidden, 1, MAX_HIDDEN },
    { "vocab_size", &config->n_vocabulary, 1, STENO_MAX_TOKENS },
    { "max_target_positions", &config->n_text_positions, MIN_TEXT_POSITIONS, MAX_TEXT_POSITIONS,
        448 },
    { "max_source_positions", &n_positions, STENO_WHISPER_N_POSITIONS, STENO_WHISPER_N_POSITIONS,
        STENO_WHISPER_N_POSITIONS },
  };

  if (!steno_config_file_read_numbers (file, file->root, numbers, G_N_ELEMENTS (numbers), error))
    return FALSE;
  return config->n_mels == 80 || config->n_mels == 128 ||
      steno_model_file_fail (
          error, file->path, STENO_REMEDY_OTHER_MODEL, "num_mel_bins must be 80 or 128");
}

static gboolean
check_heads (guint width, guint n_heads, const gchar *path, GError **error)
{
  return (width % n_heads == 0 && width / n_heads <= STENO_HEAD_SIZE) ||
      steno_model_file_fail (error, path, STENO_REMEDY_OTHER_MODEL,
          "d_model %u does not split into %u attention heads of at most %d", width, n_heads,
          STENO_HEAD_SIZE);
}

gboolean
steno_whisper_config_read_sizes (StenoWhisperConfig *config, const gchar *folder, GError **error)
{
  g_auto (StenoConfigFile) file = { 0 };

  return steno_config_file_load (&file, folder, error) &&
      steno_config_file_expect (&file, file.root, "activation_function", "gelu", error) &&
      read_numbers (config, &file, error) &&
      check_heads (config->width, config->encoder.n_heads, file.path, error) &&
      check_heads (config->width, config->decoder.n_heads, file.path, error);
}

typedef struct {
  const StenoTokenizer *tokenizer;
  JsonNode *generation; /* or NULL */
  JsonNode *model;
} Sources;

static JsonNode *
find_setting (const Sources *sources, const gchar *name)
{
  JsonNode *node = steno_json_get_member (sources->generation, name);

  return node ? node : steno_json_get_member (sources->model, name);
}

/* The tokenizer comes first, since fine-tuned checkpoints often keep a stale id in a setting. */
static guint
find_special (const Sources *sources, StenoSpecial special, JsonNode *setting, guint fallback)
{
  guint token = steno_tokenizer_get_special (sources->tokenizer, special);

  if (token == STENO_NO_TOKEN && !steno_json_get_uint (setting, STENO_MAX_TOKENS, &token))
    token = fallback;
  return token;
}

/* Every Whisper vocabulary ends: end, start, the languages, translate, transcribe, start of a
 * language model, previous, no speech, no timestamps, the timestamps. */
static void
read_specials (StenoWhisperConfig *config, const Sources *sources, guint usual_end)
{
  JsonNode *tasks = find_setting (sources, "task_to_id");

  config->end =
      find_special (sources, STENO_SPECIAL_END, find_setting (sources, "eos_token_id"), usual_end);
  config->start = find_special (sources, STENO_SPECIAL_START,
      find_setting (sources, "decoder_start_token_id"), config->end + 1);
  config->no_timestamps = find_special (sources, STENO_SPECIAL_NO_TIMESTAMPS,
      find_setting (sources, "no_timestamps_token_id"), config->n_vocabulary - N_TIMESTAMPS - 1);
  config->no_speech = config->no_timestamps - 1;
  config->previous = find_special (sources, STENO_SPECIAL_PREVIOUS,
      find_setting (sources, "prev_sot_token_id"), config->no_timestamps - 2);
  config->transcribe = find_special (sources, STENO_SPECIAL_TRANSCRIBE,
      steno_json_get_member (tasks, "transcribe"), config->no_timestamps - 4);
}

static gboolean
specials_are_ordered (const StenoWhisperConfig *config)
{
  return config->end < config->start && config->start < config->transcribe &&
      config->transcribe < config->previous && config->previous < config->no_speech &&
      config->no_speech < config->no_timestamps && config->no_timestamps < config->n_vocabulary &&
      config->no_timestamps - config->end < MAX_SPECIAL_SPAN;
}

/* The English and the multilingual tokenizer fit each other's weights, and give nonsense. So do
 * large-v3's and its predecessors', whose token for transcribing is its token for translating. */
static gboolean
tokenizer_is_foreign (const StenoWhisperConfig *config, const Sources *sources, guint usual_end)
{
  const guint usual_last = config->n_vocabulary - N_TIMESTAMPS - 1;
  /* Only large-v3 has 128 bands, so they tell where the settings do not. */
  guint stated_last = config->n_mels == 128 && config->n_vocabulary == LARGE_V3_VOCABULARY
      ? usual_last
      : STENO_NO_TOKEN;
  guint stated_end = STENO_NO_TOKEN;

  steno_json_get_uint (
      steno_json_get_member (sources->model, "eos_token_id"), STENO_MAX_TOKENS, &stated_end);
  steno_json_get_uint (
      find_setting (sources, "no_timestamps_token_id"), STENO_MAX_TOKENS, &stated_last);
  return config->n_vocabulary >= ENGLISH_VOCABULARY &&
      config->n_vocabulary <= LARGE_V3_VOCABULARY &&
      ((stated_end == usual_end && config->end != usual_end) ||
          (stated_last == usual_last && config->no_timestamps != usual_last));
}

static gboolean
read_tokens (
    StenoWhisperConfig *config, const Sources *sources, const gchar *folder, GError **error)
{
  guint usual_end = config->n_vocabulary == ENGLISH_VOCABULARY ? ENGLISH_END : MULTILINGUAL_END;

  read_specials (config, sources, usual_end);
  if (!specials_are_ordered (config) || tokenizer_is_foreign (config, sources, usual_end) ||
      steno_tokenizer_get_n_text_tokens (sources->tokenizer) > config->end)
    return steno_model_file_fail (error, folder, STENO_REMEDY_MISMATCH,
        "the tokenizer (end of text %u, start %u, no timestamps %u) does not fit the Whisper "
        "vocabulary of %u tokens in config.json",
        config->end, config->start, config->no_timestamps, config->n_vocabulary);

  /* An English-only model has the language tokens too, but was never trained on them. */
  if (config->end != ENGLISH_END &&
      !steno_json_is_false (find_setting (sources, "is_multilingual")) &&
      config->transcribe > config->start + 2)
    config->n_languages = MIN (config->transcribe - config->start - 2, STENO_WHISPER_N_LANGUAGES);
  config->n_added_tokens =
      config->n_vocabulary - MIN (config->n_vocabulary, config->no_timestamps + N_TIMESTAMPS + 1);
  return TRUE;
}

/* Fine-tuning spoils the detection of languages. config.json has no say: OpenAI's own forces
 * English. */
static gint
find_own_language (const StenoWhisperConfig *config, JsonNode *generation)
{
  const gchar *name = steno_json_get_string (steno_json_get_member (generation, "language"));
  JsonNode *forced =
      steno_json_get_element (steno_json_get_member (generation, "forced_decoder_ids"), 0);
  g_autofree gchar *tag = g_strdelimit (g_strdup (name ? name : ""), "<|>", ' ');
  gint language;
  guint token;

  if (steno_whisper_language_parse (config, tag, &language, NULL) &&
      language != STENO_LANGUAGE_AUTO)
    return language;
  if (steno_json_get_uint (
          steno_json_get_element (forced, 1), config->start + config->n_languages, &token) &&
      token > config->start)
    return (gint) (token - config->start - 1);
  return STENO_LANGUAGE_AUTO;
}

/* The end of text is never suppressed, so that decoding can always stop. */
static gboolean
read_suppressed (StenoWhisperConfig *config, JsonNode *list)
{
  config->suppressed = g_array_new (FALSE, FALSE, sizeof (guint));
  for (guint i = 0; i < steno_json_get_length (list); i++) {
    JsonNode *node = steno_json_get_element (list, i);
    guint token;

    if (!steno_json_is_whole (node))
      return FALSE;
    if (steno_json_get_uint (node, config->n_vocabulary - 1, &token) && token != config->end)
      g_array_append_val (config->suppressed, token);
  }
  return TRUE;
}

static gboolean
add_alignment_head (StenoWhisperConfig *config, JsonNode *pair)
{
  guint layer;
  guint head;

  if (!steno_json_get_uint (
          steno_json_get_element (pair, 0), config->decoder.n_layers - 1, &layer) ||
      !steno_json_get_uint (steno_json_get_element (pair, 1), config->decoder.n_heads - 1, &head))
    return FALSE;
  config->alignment_heads[layer] |= (guint64) 1 << head;
  return TRUE;
}

/* A distilled checkpoint may keep its teacher's list. One absent head discredits them all, and
 * every head of the decoder's upper half takes their place. */
static void
read_alignment_heads (StenoWhisperConfig *config, JsonNode *list)
{
  guint n_layers = config->decoder.n_layers;
  gboolean usable = steno_json_get_length (list) > 0;

  config->alignment_heads = g_new0 (guint64, n_layers);
  for (guint i = 0; usable && i < steno_json_get_length (list); i++)
    usable = add_alignment_head (config, steno_json_get_element (list, i));
  for (guint layer = 0; !usable && layer < n_layers; layer++)
    config->alignment_heads[layer] =
        layer < n_layers / 2 ? 0 : G_MAXUINT64 >> (64 - config->decoder.n_heads);
}

gboolean
steno_whisper_config_read_decoding (StenoWhisperConfig *config, const gchar *folder,
    const StenoTokenizer *tokenizer, GError **error)
{
  g_autofree gchar *model_path = g_build_filename (folder, STENO_CONFIG_FILE, NULL);
  g_autofree gchar *generation_path = g_build_filename (folder, STENO_GENERATION_FILE, NULL);
  g_autoptr (JsonNode) model = steno_json_load (model_path, error);
  g_autoptr (JsonNode) generation = NULL;
  Sources sources = { .tokenizer = tokenizer, .model = model };

  if (!model)
    return FALSE;
  if (steno_model_file_exists (folder, STENO_GENERATION_FILE)) {
    sources.generation = generation = steno_json_load (generation_path, error);
    if (!generation)
      return FALSE;
  }
  if (!read_tokens (config, &sources, folder, error))
    return FALSE;
  if (!read_suppressed (config, find_setting (&sources, "suppress_tokens")))
    return steno_model_file_fail (error,
        steno_json_get_member (generation, "suppress_tokens") ? generation_path : model_path,
        STENO_REMEDY_DAMAGED, "suppress_tokens must be a list of token ids");
  config->own_language = find_own_language (config, generation);
  read_alignment_heads (config, find_setting (&sources, "alignment_heads"));
  return TRUE;
}

void
steno_whisper_config_clear (StenoWhisperConfig *config)
{
  g_clear_pointer (&config->suppressed, g_array_unref);
  g_clear_pointer (&config->alignment_heads, g_free);
}
