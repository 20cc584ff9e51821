/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A safetensors file is a 64-bit length, a JSON header of that length, and the tensors' bytes. The
 * header gives each tensor's type, shape and range of those bytes.
 */
#include "files/safetensors.h"

#include "base/half.h"
#include "files/json.h"
#include "files/model-file.h"

#include <math.h>

#define MAX_HEADER_BYTES ((guint64) 4 << 20) /* large-v3's has 150 kB */
#define MAX_SHARDS 256
#define MAX_RANK 8
#define CHUNK_ELEMENTS 8192

G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);

typedef enum {
  TYPE_F32,
  TYPE_F16,
  TYPE_BF16,
  TYPE_OTHER, /* allowed in a file, as long as the model has no use for the tensor */
} Type;

typedef struct {
  gchar *path;
  StenoFd fd;
  guint64 data_offset;
  guint64 data_bytes;
  guint64 claimed_bytes; /* by the tensors read so far */
} Shard;

struct StenoTensor {
  gchar *name;
  const Shard *shard;
  Type type;
  gchar type_name[16];
  guint rank;
  guint shape[MAX_RANK];
  guint64 n_elements;
  guint64 offset; /* in the file */
};

struct StenoTensorSet {
  GPtrArray *shards;
  GHashTable *tensors; /* by name */
};

static void
shard_free (gpointer data)
{
  Shard *shard = data;

  steno_fd_clear (&shard->fd);
  g_free (shard->path);
  g_free (shard);
}

static gsize
element_bytes (Type type)
{
  return type == TYPE_F32 ? 4 : 2;
}

static gboolean
parse_type (StenoTensor *tensor, JsonNode *node)
{
  static const gchar *const names[] = { "F32", "F16", "BF16" };
  const gchar *name = steno_json_get_string (node);

  if (!name)
    return FALSE;
  g_strlcpy (tensor->type_name, name, sizeof tensor->type_name);
  tensor->type = TYPE_F32;
  while (tensor->type < TYPE_OTHER && !g_str_equal (name, names[tensor->type]))
    tensor->type++;
  return TRUE;
}

static gboolean
parse_shape (StenoTensor *tensor, JsonNode *node)
{
  tensor->rank = steno_json_get_length (node);
  tensor->n_elements = 1;
  if (!node || !JSON_NODE_HOLDS_ARRAY (node) || tensor->rank > MAX_RANK)
    return FALSE;
  for (guint i = 0; i < tensor->rank; i++) {
    if (!steno_json_get_uint (steno_json_get_element (node, i), G_MAXINT32, &tensor->shape[i]) ||
        !g_uint64_checked_mul (&tensor->n_elements, tensor->n_elements, tensor->shape[i]))
      return FALSE;
  }
  return tensor->n_elements <= G_MAXUINT64 / sizeof (float);
}

static gboolean
parse_tensor (StenoTensor *tensor, Shard *shard, JsonNode *node, GError **error)
{
  JsonNode *offsets = steno_json_get_member (node, "data_offsets");
  guint64 begin = 0;
  guint64 end = 0;

  if (!parse_type (tensor, steno_json_get_member (node, "dtype")) ||
      !parse_shape (tensor, steno_json_get_member (node, "shape")) ||
      !steno_json_get_uint64 (steno_json_get_element (offsets, 1), G_MAXINT64, &end) ||
      !steno_json_get_uint64 (steno_json_get_element (offsets, 0), end, &begin))
    return steno_model_file_fail (error, shard->path, STENO_REMEDY_DAMAGED,
        "the header gives tensor %s a bad type, shape or range", tensor->name);
  if (tensor->type != TYPE_OTHER &&
      end - begin != tensor->n_elements * element_bytes (tensor->type))
    return steno_model_file_fail (error, shard->path, STENO_REMEDY_DAMAGED,
        "the header gives tensor %s a size that does not match its shape", tensor->name);
  if (end > shard->data_bytes)
    return steno_model_file_fail (error, shard->path, STENO_REMEDY_DAMAGED,
        "the file is truncated: it ends before tensor %s does", tensor->name);
  /* Tensors that shared their bytes would let a small file stand for a huge model. */
  shard->claimed_bytes += end - begin;
  if (shard->claimed_bytes > shard->data_bytes)
    return steno_model_file_fail (
        error, shard->path, STENO_REMEDY_DAMAGED, "the header's tensors overlap");
  tensor->shard = shard;
  tensor->offset = shard->data_offset + begin;
  return TRUE;
}

static gchar *
read_header (Shard *shard, GError **error)
{
  g_autofree gchar *header = NULL;
  const gchar *problem = "the file is truncated: it ends within its header";
  guint64 file_bytes = 0;
  guint64 header_bytes = 0;

  shard->fd = steno_model_file_open (shard->path, &file_bytes, error);
  if (shard->fd < 0)
    return NULL;
  steno_read_at (shard->fd, &header_bytes, sizeof header_bytes, 0);
  shard->data_offset = sizeof header_bytes + header_bytes;
  if (header_bytes > MAX_HEADER_BYTES) {
    problem = "this is not a safetensors file: the length of its header is absurd";
  } else if (shard->data_offset <= file_bytes) {
    shard->data_bytes = file_bytes - shard->data_offset;
    header = g_malloc0 (header_bytes + 1);
    if (steno_read_at (shard->fd, header, header_bytes, sizeof header_bytes) && header[0] == '{' &&
        g_utf8_validate (header, -1, NULL))
      return g_steal_pointer (&header);
    problem = "this is not a safetensors file: its header is not JSON";
  }
  if (steno_model_file_check_format (shard->path, error))
    steno_model_file_fail (error, shard->path, STENO_REMEDY_DAMAGED, "%s", problem);
  return NULL;
}

static gboolean
add_shard (StenoTensorSet *set, const gchar *folder, const gchar *file, GError **error)
{
  Shard *shard = g_new0 (Shard, 1);
  g_autofree gchar *header = NULL;
  g_autoptr (JsonNode) root = NULL;
  JsonObjectIter iter;
  const gchar *name;
  JsonNode *node;

  shard->path = g_build_filename (folder, file, NULL);
  g_ptr_array_add (set->shards, shard);
  header = read_header (shard, error);
  root = header ? steno_json_parse (header, shard->path, error) : NULL;
  if (!root)
    return FALSE;

  json_object_iter_init_ordered (&iter, json_node_get_object (root));
  while (json_object_iter_next_ordered (&iter, &name, &node)) {
    StenoTensor *tensor;

    if (g_str_equal (name, "__metadata__"))
      continue;
    tensor = g_new0 (StenoTensor, 1);
    tensor->name = g_strdup (name);
    if (!g_hash_table_replace (set->tensors, tensor->name, tensor))
      return steno_model_file_fail (
          error, shard->path, STENO_REMEDY_MISMATCH, "tensor %s is in another shard too", name);
    if (!parse_tensor (tensor, shard, node, error))
      return FALSE;
  }
  return TRUE;
}

/* The name goes into paths and addresses as it is. */
static gboolean
is_shard_name (const gchar *name)
{
  return name && strlen (name) <= 200 && g_str_has_suffix (name, ".safetensors") &&
      !name[strspn (name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-")];
}

static gint
compare_names (gconstpointer a, gconstpointer b)
{
  return strcmp (*(const gchar *const *) a, *(const gchar *const *) b);
}

GStrv
steno_tensor_set_list_shards (const gchar *folder, GError **error)
{
  g_autofree gchar *path = g_build_filename (folder, STENO_SHARD_INDEX_FILE, NULL);
  g_autoptr (JsonNode) root = steno_json_load (path, error);
  JsonObject *map = steno_json_get_object (steno_json_get_member (root, "weight_map"));
  g_autoptr (GList) values = map ? json_object_get_values (map) : NULL;
  g_autoptr (GPtrArray) names = g_ptr_array_new_with_free_func (g_free);

  if (!root)
    return NULL;
  for (GList *value = values; value && names->len <= MAX_SHARDS; value = value->next) {
    const gchar *name = steno_json_get_string (value->data);

    if (!is_shard_name (name)) {
      steno_model_file_fail (error, path, STENO_REMEDY_OTHER_MODEL,
          "\"%s\" is not the plain name of a .safetensors file", name ? name : "");
      return NULL;
    }
    if (!g_ptr_array_find_with_equal_func (names, name, g_str_equal, NULL))
      g_ptr_array_add (names, g_strdup (name));
  }
  if (names->len == 0 || names->len > MAX_SHARDS) {
    steno_model_file_fail (
        error, path, STENO_REMEDY_DAMAGED, "its weight_map must name 1 to %d shards", MAX_SHARDS);
    return NULL;
  }
  g_ptr_array_sort (names, compare_names);
  g_ptr_array_add (names, NULL);
  return (GStrv) g_ptr_array_free (g_steal_pointer (&names), FALSE);
}

static GStrv
list_files (const gchar *folder, GError **error)
{
  gchar *single[] = { STENO_WEIGHTS_FILE, NULL };

  if (steno_model_file_exists (folder, STENO_WEIGHTS_FILE))
    return g_strdupv (single);
  if (steno_model_file_exists (folder, STENO_SHARD_INDEX_FILE))
    return steno_tensor_set_list_shards (folder, error);
  steno_model_file_explain_missing (folder, STENO_WEIGHTS_FILE, error);
  return NULL;
}

StenoTensorSet *
steno_tensor_set_open (const gchar *folder, GError **error)
{
  g_autoptr (StenoTensorSet) set = g_new0 (StenoTensorSet, 1);
  g_auto (GStrv) files = list_files (folder, error);

  set->shards = g_ptr_array_new_with_free_func (shard_free);
  set->tensors = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  if (!files)
    return NULL;
  for (gchar **file = files; *file; file++) {
    if (!add_shard (set, folder, *file, error))
      return NULL;
  }
  return g_steal_pointer (&set);
}

void
steno_tensor_set_free (StenoTensorSet *set)
{
  g_hash_table_unref (set->tensors);
  g_ptr_array_unref (set->shards);
  g_free (set);
}

const StenoTensor *
steno_tensor_set_find (const StenoTensorSet *set, const gchar *name)
{
  return g_hash_table_lookup (set->tensors, name);
}

gchar *
steno_tensor_set_fingerprint (
    const StenoTensorSet *set, const gchar *folder, const gchar *const *names)
{
  g_autoptr (GChecksum) checksum = g_checksum_new (G_CHECKSUM_SHA256);

  for (; *names; names++) {
    g_autofree gchar *path = g_build_filename (folder, *names, NULL);

    steno_model_file_fingerprint (path, checksum);
  }
  for (guint i = 0; i < set->shards->len; i++)
    steno_model_file_fingerprint (((const Shard *) set->shards->pdata[i])->path, checksum);
  return g_strdup (g_checksum_get_string (checksum));
}

static gchar *
format_shape (const guint *shape, guint rank)
{
  GString *text = g_string_new ("[");

  for (guint i = 0; i < rank; i++)
    g_string_append_printf (text, i ? ", %u" : "%u", shape[i]);
  return g_string_free (g_string_append (text, "]"), FALSE);
}

gboolean
steno_tensor_check (const StenoTensor *tensor, const guint *shape, GError **error)
{
  g_autofree gchar *actual = NULL;
  g_autofree gchar *expected = NULL;
  guint rank = 0;

  if (tensor->type == TYPE_OTHER)
    return steno_model_file_fail (error, tensor->shard->path,
        "Choose a checkpoint in F32, F16 or BF16", "tensor %s has the type %s", tensor->name,
        tensor->type_name);
  while (shape[rank])
    rank++;
  if (rank == tensor->rank && memcmp (shape, tensor->shape, rank * sizeof *shape) == 0)
    return TRUE;
  actual = format_shape (tensor->shape, tensor->rank);
  expected = format_shape (shape, rank);
  return steno_model_file_fail (error, tensor->shard->path, STENO_REMEDY_MISMATCH,
      "tensor %s has the shape %s, but config.json calls for %s", tensor->name, actual, expected);
}

static inline float
float_from_bf16 (guint16 upper_half)
{
  guint32 bits = (guint32) upper_half << 16;
  float value;

  memcpy (&value, &bits, sizeof value);
  return value;
}

static gboolean
read_chunk (const StenoTensor *tensor, gsize first, gsize count, float *out)
{
  guint16 halves[CHUNK_ELEMENTS];
  gsize bytes = element_bytes (tensor->type);

  if (!steno_read_at (tensor->shard->fd, tensor->type == TYPE_F32 ? (gpointer) out : halves,
          count * bytes, tensor->offset + first * bytes))
    return FALSE;
  if (tensor->type == TYPE_F16) {
    for (gsize i = 0; i < count; i++)
      out[i] = steno_half_to_float (halves[i]);
  } else if (tensor->type == TYPE_BF16) {
    for (gsize i = 0; i < count; i++)
      out[i] = float_from_bf16 (halves[i]);
  }
  return TRUE;
}

static gboolean
all_finite (const float *values, gsize count)
{
  gboolean finite = TRUE;

  for (gsize i = 0; i < count; i++)
    finite &= fabsf (values[i]) < INFINITY;
  return finite;
}

gboolean
steno_tensor_read (const StenoTensor *tensor, gsize first, gsize count, float *out, GError **error)
{
  if (tensor->type == TYPE_OTHER || first > tensor->n_elements ||
      count > tensor->n_elements - first)
    return steno_model_file_fail (error, tensor->shard->path, STENO_REMEDY_MISMATCH,
        "tensor %s is too small or is not floating-point", tensor->name);

  for (gsize done = 0; done < count; done += CHUNK_ELEMENTS) {
    gsize n = MIN (CHUNK_ELEMENTS, count - done);

    if (!read_chunk (tensor, first + done, n, out + done))
      return steno_model_file_fail (error, tensor->shard->path, STENO_REMEDY_DAMAGED,
          "cannot read tensor %s (%s)", tensor->name,
          errno == ENODATA ? "the file is truncated" : g_strerror (errno));
    if (!all_finite (out + done, n))
      return steno_model_file_fail (error, tensor->shard->path, STENO_REMEDY_DAMAGED,
          "tensor %s holds a value that is not finite", tensor->name);
  }
  return TRUE;
}
