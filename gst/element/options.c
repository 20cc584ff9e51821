/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * compile-profile and cuda-config. A number may come in any type that holds it exactly, since
 * gst-launch and the bindings each pick their own.
 */
#include "gst/element/options.h"

#include <math.h>

typedef enum {
  FIELD_BOOLEAN,
  FIELD_INT,
  FIELD_UINT,
  FIELD_UINT64,
  FIELD_PRECISION,
} FieldType;

typedef struct {
  const gchar *name; /* NULL ends a table */
  FieldType type;
  gsize offset;
} Field;

typedef struct {
  gboolean negative;
  guint64 magnitude;
} Integer;

static const gchar *const expectations[] = {
  [FIELD_BOOLEAN] = "true or false",
  [FIELD_INT] = "a whole number of 32 bits",
  [FIELD_UINT] = "a positive whole number of 32 bits",
  [FIELD_UINT64] = "a positive whole number",
  [FIELD_PRECISION] = "auto, f32, f16 or int8",
};

static const Field profile_fields[] = {
  { "precision", FIELD_PRECISION, offsetof (StenoProfile, precision) },
  { "fusion", FIELD_BOOLEAN, offsetof (StenoProfile, fusion) },
  { NULL },
};

static const Field cuda_fields[] = {
  { "device-id", FIELD_INT, offsetof (StenoCudaConfig, device_id) },
  { "enable-memory-pools", FIELD_BOOLEAN, offsetof (StenoCudaConfig, enable_memory_pools) },
  { "pool-growth-size", FIELD_UINT64, offsetof (StenoCudaConfig, pool_growth_size) },
  { "enable-async-ops", FIELD_BOOLEAN, offsetof (StenoCudaConfig, enable_async_ops) },
  { "enable-mapped-memory", FIELD_BOOLEAN, offsetof (StenoCudaConfig, enable_mapped_memory) },
  { "enable-unified-memory", FIELD_BOOLEAN, offsetof (StenoCudaConfig, enable_unified_memory) },
  { "enable-cuda-graphs", FIELD_BOOLEAN, offsetof (StenoCudaConfig, enable_cuda_graphs) },
  { "enable-cooperative-groups", FIELD_BOOLEAN,
      offsetof (StenoCudaConfig, enable_cooperative_groups) },
  { "max-streams", FIELD_UINT, offsetof (StenoCudaConfig, max_streams) },
  { NULL },
};

static gboolean
read_integer (const GValue *value, Integer *integer)
{
  g_auto (GValue) wide = G_VALUE_INIT;
  GType type = G_VALUE_TYPE (value);

  if (type == G_TYPE_UCHAR || type == G_TYPE_UINT || type == G_TYPE_ULONG ||
      type == G_TYPE_UINT64) {
    g_value_transform (value, g_value_init (&wide, G_TYPE_UINT64));
    *integer = (Integer){ .magnitude = g_value_get_uint64 (&wide) };
    return TRUE;
  }
  if (type == G_TYPE_CHAR || type == G_TYPE_INT || type == G_TYPE_LONG || type == G_TYPE_INT64) {
    g_value_transform (value, g_value_init (&wide, G_TYPE_INT64));
    gint64 number = g_value_get_int64 (&wide);

    *integer = (Integer){ .negative = number < 0,
      .magnitude = number < 0 ? -(guint64) number : (guint64) number };
    return TRUE;
  }
  if (type == G_TYPE_FLOAT || type == G_TYPE_DOUBLE || type == GST_TYPE_FRACTION) {
    g_value_transform (value, g_value_init (&wide, G_TYPE_DOUBLE));
    gdouble number = g_value_get_double (&wide);
    gboolean whole = number == floor (number) && fabs (number) < 0x1p64;

    *integer =
        (Integer){ .negative = number < 0, .magnitude = whole ? (guint64) fabs (number) : 0 };
    return whole;
  }
  return FALSE;
}

static gboolean
read_precision (const GValue *value, StenoPrecision *precision)
{
  const gchar *name = G_VALUE_HOLDS_STRING (value) ? g_value_get_string (value) : NULL;

  for (*precision = STENO_PRECISION_AUTO; *precision <= STENO_PRECISION_INT8; (*precision)++) {
    if (g_strcmp0 (name, steno_precision_get_name (*precision)) == 0)
      return TRUE;
  }
  return FALSE;
}

static gboolean
read_field (FieldType type, const GValue *value, gpointer target)
{
  Integer integer;

  if (type == FIELD_PRECISION)
    return read_precision (value, target);
  if (type == FIELD_BOOLEAN && G_VALUE_HOLDS_BOOLEAN (value))
    integer = (Integer){ .magnitude = g_value_get_boolean (value) };
  else if (!read_integer (value, &integer) || (integer.negative && type != FIELD_INT))
    return FALSE;

  if (type == FIELD_UINT64) {
    *(guint64 *) target = integer.magnitude;
    return TRUE;
  }
  /* The other types all have the size of a guint. */
  *(guint *) target = integer.negative ? -integer.magnitude : integer.magnitude;
  return integer.magnitude <= (type == FIELD_BOOLEAN      ? 1
                                      : type == FIELD_INT ? G_MAXINT
                                                          : G_MAXUINT);
}

static const Field *
find_field (const gchar *property, const Field *fields, const gchar *name, GError **error)
{
  g_autoptr (GString) known = g_string_new (NULL);

  for (const Field *field = fields; field->name != NULL; field++) {
    if (g_str_equal (field->name, name))
      return field;
    g_string_append_printf (known, "%s%s", field == fields ? "" : ", ", field->name);
  }
  g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
      "%s has no field \"%s\". Its fields are %s.", property, name, known->str);
  return NULL;
}

static gboolean
parse (const gchar *property, const Field *fields, const GstStructure *structure, gpointer target,
    GError **error)
{
  for (gint i = 0; structure != NULL && i < gst_structure_n_fields (structure); i++) {
    const gchar *name = gst_structure_nth_field_name (structure, i);
    const GValue *value = gst_structure_get_value (structure, name);
    const Field *field = find_field (property, fields, name, error);

    if (field == NULL)
      return FALSE;
    if (!read_field (field->type, value, G_STRUCT_MEMBER_P (target, field->offset))) {
      g_autofree gchar *given = gst_value_serialize (value);

      g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
          "In %s, %s must be %s, not (%s) %s.", property, name, expectations[field->type],
          G_VALUE_TYPE_NAME (value), given ? given : "");
      return FALSE;
    }
  }
  return TRUE;
}

gboolean
steno_parse_profile (const GstStructure *structure, StenoProfile *profile, GError **error)
{
  steno_profile_init (profile);
  return parse ("compile-profile", profile_fields, structure, profile, error);
}

gboolean
steno_parse_cuda_config (const GstStructure *structure, StenoCudaConfig *config, GError **error)
{
  steno_cuda_config_init (config);
  return parse ("cuda-config", cuda_fields, structure, config, error) &&
      steno_cuda_config_validate (config, error);
}
