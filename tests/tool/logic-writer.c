/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Each format's exact text, for one speaker and for two, and the names of languages.
 */
#include "logic.h"

#include "gst/tool/formats/writer.h"
#include "gst/tool/languages.h"

#include <json-glib/json-glib.h>

#define MS GST_MSECOND

static const gchar *const speakers[] = { "Agent", "<Caller>", NULL };

/* An utterance whose words take 400 ms each. */
static void
say (StenoWriter *writer, guint source, const gchar *text, guint start_ms, GString *out)
{
  g_autoptr (StenoPassage) passage = steno_passage_new (source);
  g_auto (GStrv) words = g_strsplit (text, " ", -1);

  for (guint i = 0; words[i]; i++) {
    passage->settled = (start_ms + 400 * (i + 1)) * MS;
    steno_words_append (passage->words,
        &(StenoTimedWord){ .text = words[i],
            .start = passage->settled - 400 * MS,
            .end = passage->settled,
            .confidence = 0.5,
            .space_before = TRUE });
  }
  passage->json = g_strdup_printf ("{\"at\":%u}", start_ms);
  passage->language = g_intern_string (source == 0 ? "en" : "de");
  passage->ends_utterance = TRUE;
  steno_writer_add (writer, passage, out);
}

/* The first speaker's words all come before the second's, as when one channel is ahead. */
static gchar *
write_call (StenoFormat format, gboolean has_speakers)
{
  g_autoptr (StenoWriter) writer =
      steno_writer_new (format, &STENO_DEFAULT_SUBTITLE_STYLE, has_speakers ? speakers : NULL);
  GString *out = g_string_new (NULL);

  say (writer, 0, "R&D <desk>.", 290, out);
  say (writer, 0, "Good bye.", 3600000, out);
  if (has_speakers)
    say (writer, 1, "Guten Tag.", 1200, out);
  steno_writer_finish (writer, out);
  return g_string_free (out, FALSE);
}

static void
assert_call (StenoFormat format, gboolean has_speakers, const gchar *expected)
{
  g_autofree gchar *text = write_call (format, has_speakers);

  g_assert_cmpstr (text, ==, expected);
}

static void
test_one_speaker (void)
{
  assert_call (STENO_FORMAT_TEXT, FALSE, "R&D <desk>.\nGood bye.\n");
  assert_call (STENO_FORMAT_TSV, FALSE,
      "start\tend\ttext\n290\t1090\tR&D <desk>.\n3600000\t3600800\tGood bye.\n");
  assert_call (STENO_FORMAT_SRT, FALSE,
      "1\n00:00:00,290 --> 00:00:01,290\nR&D ‹desk›.\n\n"
      "2\n01:00:00,000 --> 01:00:01,000\nGood bye.\n\n");
}

static void
test_two_speakers (void)
{
  assert_call (
      STENO_FORMAT_TEXT, TRUE, "Agent: R&D <desk>.\n<Caller>: Guten Tag.\nAgent: Good bye.\n");
  assert_call (STENO_FORMAT_JSON_LINES, TRUE, "{\"at\":290}\n{\"at\":1200}\n{\"at\":3600000}\n");
  assert_call (STENO_FORMAT_TSV, TRUE,
      "start\tend\ttext\tspeaker\n290\t1090\tR&D <desk>.\tAgent\n"
      "1200\t2000\tGuten Tag.\t<Caller>\n3600000\t3600800\tGood bye.\tAgent\n");
  assert_call (STENO_FORMAT_SRT, TRUE,
      "1\n00:00:00,290 --> 00:00:01,116\nAgent: R&D ‹desk›.\n\n"
      "2\n00:00:01,200 --> 00:00:02,200\n‹Caller›: Guten Tag.\n\n"
      "3\n01:00:00,000 --> 01:00:01,000\nAgent: Good bye.\n\n");
  assert_call (STENO_FORMAT_VTT, TRUE,
      "WEBVTT\n\n1\n00:00:00.290 --> 00:00:01.116\n<v Agent>R&amp;D &lt;desk&gt;.\n\n"
      "2\n00:00:01.200 --> 00:00:02.200\n<v &lt;Caller&gt;>Guten Tag.\n\n"
      "3\n01:00:00.000 --> 01:00:01.000\n<v Agent>Good bye.\n\n");
}

static void
test_document (void)
{
  g_autofree gchar *text = write_call (STENO_FORMAT_JSON, TRUE);
  g_autoptr (JsonNode) root = json_from_string (text, NULL);
  JsonObject *document = json_node_get_object (root);

  g_assert_cmpstr (
      json_object_get_string_member (document, "text"), ==, " R&D <desk>. Guten Tag. Good bye.");
  g_assert_cmpstr (json_object_get_string_member (document, "language"), ==, "en");
  /* zlib makes 18 bytes of these 10. */
  g_assert_nonnull (strstr (text,
      "{\"id\":1,\"seek\":0,\"start\":1.200,\"end\":2.000,\"text\":\" Guten Tag.\",\"tokens\":[],"
      "\"temperature\":0.0,\"avg_logprob\":-0.6931,\"compression_ratio\":0.5556,"
      "\"no_speech_prob\":0.0,\"speaker\":\"<Caller>\",\"words\":["
      "{\"word\":\" Guten\",\"start\":1.200,\"end\":1.600,\"probability\":0.5000},"));
}

/* Live, one speaker's silence must not hold the other's words back. */
static void
test_silence_releases (void)
{
  g_autoptr (StenoWriter) writer =
      steno_writer_new (STENO_FORMAT_TEXT, &STENO_DEFAULT_SUBTITLE_STYLE, speakers);
  g_autoptr (StenoPassage) silence = steno_passage_new (1);
  g_autoptr (GString) out = g_string_new (NULL);

  say (writer, 0, "Hello.", 1000, out);
  g_assert_cmpstr (out->str, ==, "");
  silence->settled = 1000 * MS;
  steno_writer_add (writer, silence, out);
  g_assert_cmpstr (out->str, ==, "Agent: Hello.\n");
}

static void
test_language_names (void)
{
  static const gchar *const codes[][2] = { { "German", "de" }, { "DEUTSCH", "de" },
    { "français", "fr" }, { "Haitian Creole", "ht" }, { "cantonese", "yue" }, { "Bengali", "bn" },
    { "Hebrew", "he" }, { "Indonesian", "id" }, { "pt-BR", "pt-BR" }, { "ga", "ga" },
    { "auto", "auto" }, { "und", "und" }, { "elvish", "elvish" } };
  g_autofree gchar *name = steno_language_get_name ("de");

  for (gsize i = 0; i < G_N_ELEMENTS (codes); i++) {
    g_autofree gchar *code = steno_language_get_code (codes[i][0]);

    g_assert_cmpstr (code, ==, codes[i][1]);
  }
  g_assert_cmpstr (name, ==, "german");
}

void
add_writer_tests (void)
{
  g_test_add_func ("/writer/one-speaker", test_one_speaker);
  g_test_add_func ("/writer/two-speakers", test_two_speakers);
  g_test_add_func ("/writer/document", test_document);
  g_test_add_func ("/writer/silence-releases", test_silence_releases);
  g_test_add_func ("/languages/names", test_language_names);
}
