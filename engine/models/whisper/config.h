/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From config.json and generation_config.json to a StenoWhisperConfig.
 */
#pragma once

#include "files/config-file.h"
#include "models/whisper/checkpoint.h"

#define STENO_GENERATION_FILE "generation_config.json"

/* Sets the sizes, which need config.json alone. Fails for sizes that cannot be run. */
gboolean steno_whisper_config_read_sizes (
    StenoWhisperConfig *config, const gchar *folder, GError **error);
/* Then sets the rest. */
gboolean steno_whisper_config_read_decoding (StenoWhisperConfig *config, const gchar *folder,
    const StenoTokenizer *tokenizer, GError **error);
void steno_whisper_config_clear (StenoWhisperConfig *config);
