/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The words that a line should not end on. Other languages are broken by punctuation and pauses.
 */
#include "gst/text/phrases.h"

#include <string.h>
#include <unicode/uchar.h>

/* In lower case, each between spaces. English counts always, since a translation into it carries
 * the language that was spoken. */
static const struct {
  const gchar *language;
  const gchar *weak;
  const gchar *leaning;
} lists[] = {
  { .language = "en",
      .weak = " a an the about above across after against along among around as at before behind "
              "below beside between beyond by despite during for from in inside into near of on "
              "onto over per since than through to toward towards under until upon via with within "
              "without and or but nor because if although unless whether my your our their its his "
              "mr. mrs. ms. dr. prof. ",
      .leaning = " i we he she they i'm i've i'll i'd we're we've we'll you're they're it's that's "
                 "there's am is are was were be been has have had will would can could shall "
                 "should may might must not very that which who whose when where while so this "
                 "past these those some any each every her no " },
  { .language = "de",
      .weak = " der die das den dem des ein eine einen einem einer eines am an auf aus bei beim "
              "durch für gegen im in ins mit nach ohne seit über um unter vom von vor während "
              "wegen zu zum zur zwischen und oder aber dass weil wenn ob als mein meine seine "
              "ihre unser unsere ",
      .leaning = " ich du er wir sehr diese dieser dieses kein keine wie " },
  { .language = "es",
      .weak = " el la los las un una unos unas a al ante con contra de del desde en entre hacia "
              "hasta para por según sin sobre y e o u pero ni que porque si mi mis tu tus su sus "
              "sr. sra. ",
      .leaning = " se me te le les lo nos no muy es ha han este esta como cuando " },
  { .language = "fr",
      .weak = " le la les un une des du au aux à avec chez contre dans de depuis en entre par "
              "pendant pour sans sous sur vers et ou mais ni que si mon ma mes ton ta tes son sa "
              "ses notre nos votre vos leur leurs m. ",
      .leaning = " je tu il elle on ils elles ne se ce cet cette ces qui très est a ont " },
  { .language = "it",
      .weak = " il lo la i gli le un uno una a ad al alla ai con da dal dalla di del della dei "
              "delle in nel nella per su sul sulla tra fra e ed o ma che se ",
      .leaning = " non si mi ti ci è ha questo questa molto " },
  { .language = "nl",
      .weak = " de het een aan bij door in met naar om op over te tegen tot tussen uit van voor "
              "zonder en of maar omdat als mijn onze hun ",
      .leaning = " ik jij hij wij we dat die deze geen " },
  { .language = "pl",
      .weak = " bez dla do ku na nad o od po pod przed przez przy u w we z za ze a i ale lub oraz "
              "że ",
      .leaning = " nie ten ta który która które " },
  { .language = "pt",
      .weak = " o a os as um uma ao à aos com da das de do dos em entre na nas no nos para pela "
              "pelo por sem sobre e ou mas que se meu minha seu sua ",
      .leaning = " eu ele ela não é este esta muito " },
  { .language = "ru",
      .weak = " без в во для до за из к ко между на над о об от перед по под при про с со у через "
              "а и или но что если ",
      .leaning = " я мы он она они не этот эта очень который " },
};

static gboolean
is_closing_mark (gunichar character)
{
  return u_hasBinaryProperty ((UChar32) character, UCHAR_QUOTATION_MARK) ||
      u_charType ((UChar32) character) == U_END_PUNCTUATION;
}

static StenoEnding
read_punctuation (const gchar *word)
{
  const gchar *last = g_utf8_find_prev_char (word, word + strlen (word));

  while (last != NULL && is_closing_mark (g_utf8_get_char (last)))
    last = g_utf8_find_prev_char (word, last);

  UChar32 mark = last ? (UChar32) g_utf8_get_char (last) : 0;

  if (u_hasBinaryProperty (mark, UCHAR_S_TERM))
    return STENO_ENDING_SENTENCE;
  return u_hasBinaryProperty (mark, UCHAR_TERMINAL_PUNCTUATION) || mark == U'…' || mark == U'—'
      ? STENO_ENDING_CLAUSE
      : STENO_ENDING_PLAIN;
}

static gboolean
applies (const gchar *list_language, const gchar *language)
{
  return language == NULL || g_str_equal (language, "und") || g_str_equal (list_language, "en") ||
      (g_str_has_prefix (language, list_language) && !g_ascii_isalpha (language[2]));
}

StenoEnding
steno_phrase_get_ending (const gchar *word, const gchar *language)
{
  StenoEnding ending = read_punctuation (word);

  while (*word != '\0' && g_unichar_ispunct (g_utf8_get_char (word)))
    word = g_utf8_next_char (word);

  g_autofree gchar *lower = g_utf8_strdown (word, -1);
  g_autofree gchar *key = g_strconcat (" ", lower, " ", NULL);

  for (gsize i = 0; i < G_N_ELEMENTS (lists); i++) {
    if (!applies (lists[i].language, language))
      continue;
    /* A word of a language that is only possible must not outweigh a sure one. */
    gboolean is_sure = i == 0 || (language != NULL && !g_str_equal (language, "und"));

    if (strstr (lists[i].weak, key) != NULL)
      ending = MAX (ending, is_sure ? STENO_ENDING_WEAK : STENO_ENDING_LEANING);
    else if (is_sure && strstr (lists[i].leaning, key) != NULL)
      ending = MAX (ending, STENO_ENDING_LEANING);
  }
  return ending;
}
