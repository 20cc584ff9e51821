/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the tests of models share.
 */
#pragma once

#include "generator.h"
#include "models/whisper/checkpoint.h"
#include "support.h"

void add_bad_input_tests (void);
void add_cache_file_tests (void);
void add_checkpoint_tests (void);
void add_fuzz_tests (void);
void add_hub_cache_tests (void);
void add_hub_protocol_tests (void);
void add_name_tests (void);
void add_parakeet_tests (void);
void add_stream_tests (void);
void add_tokenizer_tests (void);

/* The bytes that the engine may still write before the disk is full; negative for no end. */
extern gssize disk_room_bytes;
/* Makes the engine's symlink() fail as on exFAT. */
extern gboolean disk_lacks_links;

StenoTestCheckpoint mini_shape (void);
StenoTestFolder *write_checkpoint (const StenoTestCheckpoint *shape);
StenoWhisperCheckpoint *open_checkpoint (const gchar *folder);

GString *read_file (const gchar *folder, const gchar *name);
/* Replaces each @old_text, of which there must be one. In a safetensors file it edits the header.
 */
void edit_file (
    const gchar *folder, const gchar *name, const gchar *old_text, const gchar *new_text);
void remove_file (const gchar *folder, const gchar *name);
/* The paths that match @pattern in @folder, as a shell would find them. */
GStrv find_files (const gchar *folder, const gchar *pattern);
guint count_files (const gchar *folder, const gchar *pattern);

/* Checks the code, and that the message matches the glob @pattern. Then clears @error. */
void expect_error (GError **error, StenoError code, const gchar *pattern);
