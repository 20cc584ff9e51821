/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Times a network's own graphs. Each shape of weight and of cache is generated once and stands in
 * for all of that shape, so that a device which loses has not cost the reading of a whole model.
 */
#include "device/speed.h"

#include "backends/cpu/system.h"
#include "base/cache-file.h"
#include "device/trial.h"

#define CACHE_KIND "speed"
/* So that a measurement taken on a busy machine does not decide for long. */
#define MAX_AGE_US (7 * G_TIME_SPAN_DAY)
#define MAX_RUNS 5
/* A first run that takes this long is not slow because it is the first. */
#define MAX_STAGE_US (2 * G_TIME_SPAN_SECOND)

/* Remembering */

typedef struct {
  StenoSpeed speed;
  gint64 measured_at_us; /* real time */
} Record;

static GHashTable *records;
G_LOCK_DEFINE_STATIC (records);

gchar *
steno_speed_get_key (const StenoCard *card, const StenoDeviceOptions *options,
    const StenoNetwork *network, StenoPrecision precision)
{
  g_autoptr (GChecksum) shapes = g_checksum_new (G_CHECKSUM_SHA256);
  const gboolean is_cpu = card->kind == STENO_BACKEND_CPU;

  for (guint i = 0; i < network->weights.n_items; i++) {
    const StenoWeight *weight = &network->weights.items[i];
    const guint32 shape[] = { weight->role, weight->n_rows, weight->n_cols };

    g_checksum_update (shapes, (const guchar *) shape, sizeof shape);
  }
  g_checksum_update (shapes, card->info.uuid, sizeof card->info.uuid);
  return g_strdup_printf (STENO_VERSION " %s driver=%.*s threads=%u of %u precision=%d %s",
      card->name, (gint) sizeof card->info.driver, card->info.driver,
      is_cpu ? options->n_threads : 0, is_cpu ? steno_cpu_count_usable () : 0, precision,
      g_checksum_get_string (shapes));
}

/* With no driver's version, nobody could tell when a result is out of date. */
static gboolean
is_kept_on_disk (const StenoCard *card)
{
  return card->kind == STENO_BACKEND_CPU || card->info.driver[0] != '\0';
}

static void
keep_in_memory (const gchar *key, const StenoSpeed *speed)
{
  G_LOCK (records);
  if (!records)
    records = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  g_hash_table_insert (records, g_strdup (key), g_memdup2 (speed, sizeof *speed));
  G_UNLOCK (records);
}

gboolean
steno_speed_recall (const StenoCard *card, const gchar *key, StenoSpeed *speed)
{
  g_autoptr (GBytes) saved = NULL;
  const StenoSpeed *known;
  const Record *record;

  G_LOCK (records);
  known = records ? g_hash_table_lookup (records, key) : NULL;
  if (known)
    *speed = *known;
  G_UNLOCK (records);
  if (known || !is_kept_on_disk (card))
    return known != NULL;

  saved = steno_cache_file_load (CACHE_KIND, key);
  if (!saved || g_bytes_get_size (saved) != sizeof *record)
    return FALSE;
  record = g_bytes_get_data (saved, NULL);
  if (record->measured_at_us < g_get_real_time () - MAX_AGE_US ||
      record->measured_at_us > g_get_real_time ())
    return FALSE;
  *speed = record->speed;
  keep_in_memory (key, speed);
  return TRUE;
}

void
steno_speed_forget_all (void)
{
  G_LOCK (records);
  g_clear_pointer (&records, g_hash_table_unref);
  G_UNLOCK (records);
}

/* The generated model */

typedef struct {
  GArray *items;  /* StenoWeight */
  GArray *caches; /* StenoCacheShape */
  StenoWeights weights;
  GPtrArray *graphs; /* a stage; NULL once taken */
} Generated;

static void
share_weight (Generated *model, const StenoGraph *graph, gint *index, gboolean is_bans)
{
  StenoWeight weight;
  guint i = 0;

  if (*index == STENO_NONE)
    return;
  weight = graph->weights->items[*index];
  weight.read = is_bans ? steno_trial_read_bans : steno_trial_read_noise;
  for (; i < model->items->len; i++) {
    const StenoWeight *other = &g_array_index (model->items, StenoWeight, i);

    if (other->role == weight.role && other->n_rows == weight.n_rows &&
        other->n_cols == weight.n_cols && other->read == weight.read)
      break;
  }
  if (i == model->items->len)
    g_array_append_val (model->items, weight);
  *index = (gint) i;
}

static void
share_cache (Generated *model, const StenoGraph *graph, gint *index)
{
  guint i = 0;

  if (*index == STENO_NONE)
    return;
  while (i < model->caches->len &&
      memcmp (&g_array_index (model->caches, StenoCacheShape, i), &graph->caches[*index],
          sizeof *graph->caches) != 0)
    i++;
  if (i == model->caches->len)
    g_array_append_val (model->caches, graph->caches[*index]);
  *index = (gint) i;
}

static void
generate (Generated *model, const StenoNetwork *network)
{
  model->items = g_array_new (FALSE, FALSE, sizeof (StenoWeight));
  model->caches = g_array_new (FALSE, FALSE, sizeof (StenoCacheShape));
  model->graphs = g_ptr_array_new ();
  for (const StenoStage *stage = network->stages; stage < network->stages + network->n_stages;
       stage++) {
    StenoGraph *graph =
        stage->build (network, stage->buckets[0], MIN (stage->buckets[0], stage->max_picks));

    for (guint i = 0; i < graph->ops->len; i++) {
      StenoOp *op = &g_array_index (graph->ops, StenoOp, i);

      share_weight (model, graph, &op->weight, op->code == STENO_OP_PICK);
      share_weight (model, graph, &op->bias, FALSE);
      share_weight (model, graph, &op->positions, FALSE);
      share_cache (model, graph, &op->cache);
    }
    g_ptr_array_add (model->graphs, graph);
  }

  model->weights = (StenoWeights){
    .items = (gconstpointer) model->items->data,
    .n_items = model->items->len,
  };
  for (guint i = 0; i < model->graphs->len; i++) {
    StenoGraph *graph = model->graphs->pdata[i];

    graph->weights = &model->weights;
    graph->caches = (gconstpointer) model->caches->data;
    graph->n_caches = model->caches->len;
  }
}

static void
generated_clear (Generated *model)
{
  for (guint i = 0; i < model->graphs->len; i++)
    g_clear_pointer ((StenoGraph **) &model->graphs->pdata[i], steno_graph_free);
  g_ptr_array_unref (model->graphs);
  g_array_unref (model->caches);
  g_array_unref (model->items);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Generated, generated_clear)

/* Timing */

static gdouble
count_macs (const StenoGraph *graph, const StenoRun *run)
{
  gdouble n_macs = 0;

  for (guint i = 0; i < graph->ops->len; i++) {
    const StenoOp *op = steno_graph_op (graph, i);
    const StenoValue *x = steno_graph_value (graph, op->in[0]);

    if (op->code == STENO_OP_MATMUL)
      n_macs += (gdouble) steno_run_valid_rows (run, x) * x->n_cols *
          graph->weights->items[op->weight].n_rows;
  }
  return n_macs;
}

/* The best of a few runs, or 0 on failure. */
static gint64
time_pass_us (StenoTrial *trial, GError **error)
{
  gint64 best_us = G_MAXINT64, total_us = 0;

  for (guint i = 0; i < MAX_RUNS && total_us < MAX_STAGE_US; i++) {
    gint64 start_us = g_get_monotonic_time (), took_us;

    if (!steno_plan_run (trial->plan, &trial->run, error))
      return 0;
    took_us = g_get_monotonic_time () - start_us + 1;
    best_us = MIN (best_us, took_us);
    total_us += took_us;
  }
  return best_us;
}

gboolean
steno_speed_measure (StenoDevice *device, const StenoNetwork *network, StenoPrecision precision,
    const gchar *key, StenoSpeed *speed, GCancellable *cancellable, GError **error)
{
  g_auto (Generated) model;
  g_auto (StenoTrial) trial = { 0 };
  gdouble n_macs = 1, total_s = 0;

  generate (&model, network);
  if (!steno_trial_init (&trial, device, precision, &model.weights,
          (gconstpointer) model.caches->data, model.caches->len, 1, cancellable, error))
    return FALSE;
  for (guint i = 0; i < model.graphs->len; i++) {
    StenoGraph *graph = g_steal_pointer (&model.graphs->pdata[i]);
    const StenoSegment segment = steno_trial_choose_segment (graph);
    gint64 took_us = 0;

    if (steno_trial_prepare (&trial, graph, &segment, 1, MIN (graph->n_picks, segment.n_rows), 1,
            cancellable, error))
      took_us = time_pass_us (&trial, error);
    if (took_us == 0)
      return FALSE;
    g_debug ("%s takes %" G_GINT64_FORMAT " us for %u rows of stage %u",
        steno_device_get_name (device), took_us, segment.n_rows, i);
    n_macs += count_macs (trial.plan->graph, &trial.run);
    total_s += (gdouble) took_us * 1e-6;
  }

  speed->of_lane = n_macs / total_s;
  speed->of_card = speed->of_lane * steno_device_get_parallelism (device);
  keep_in_memory (key, speed);
  if (is_kept_on_disk (device->card)) {
    const Record record = { .speed = *speed, .measured_at_us = g_get_real_time () };

    steno_cache_file_save (CACHE_KIND, key, &record, sizeof record);
  }
  return TRUE;
}
