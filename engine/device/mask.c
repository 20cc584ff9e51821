/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The backend mask: the caller's, the process's and the environment's.
 */
#include "device/mask.h"

#define ENVIRONMENT_VARIABLE "TRANSCRIBE_BACKENDS"

static const StenoBackendMask kind_bits[STENO_N_BACKEND_KINDS] = {
  [STENO_BACKEND_AUTO] = STENO_BACKEND_MASK_ALL,
  [STENO_BACKEND_CPU] = STENO_BACKEND_MASK_CPU,
  [STENO_BACKEND_METAL] = STENO_BACKEND_MASK_METAL,
  [STENO_BACKEND_VULKAN] = STENO_BACKEND_MASK_VULKAN,
  [STENO_BACKEND_CUDA] = STENO_BACKEND_MASK_CUDA,
  [STENO_BACKEND_ROCM] = STENO_BACKEND_MASK_ROCM,
  [STENO_BACKEND_OTHER] = STENO_BACKEND_MASK_OTHER,
};

static GMutex lock;
static StenoBackendMask process_mask = STENO_BACKEND_MASK_ALL;
static gboolean process_mask_fixed;

StenoBackendMask
steno_backend_mask_from_bits (guint32 bits)
{
  return bits;
}

StenoBackendMask
steno_backend_mask_union (StenoBackendMask a, StenoBackendMask b)
{
  return a | b;
}

gboolean
steno_backend_mask_contains (StenoBackendMask mask, StenoBackendMask other)
{
  return (mask & other) == other;
}

StenoBackendMask
steno_backend_mask_for_backend (StenoBackendKind kind)
{
  return ((guint) kind < STENO_N_BACKEND_KINDS ? kind_bits[kind] : 0) | STENO_BACKEND_MASK_CPU;
}

static StenoBackendMask
parse_token (const gchar *token)
{
  for (guint kind = STENO_BACKEND_CPU; kind < STENO_N_BACKEND_KINDS; kind++)
    if (g_ascii_strcasecmp (token, steno_backend_kind_get_name (kind)) == 0)
      return kind_bits[kind];
  return g_ascii_strcasecmp (token, "all") == 0 ? STENO_BACKEND_MASK_ALL : 0;
}

StenoBackendMask
steno_backend_mask_parse (const gchar *text)
{
  g_auto (GStrv) tokens = g_strsplit_set (text ? text : "", ", \t", -1);
  g_autoptr (GString) unknown = g_string_new (NULL);
  StenoBackendMask mask = 0;

  for (gchar **token = tokens; *token; token++) {
    StenoBackendMask bits = parse_token (*token);

    if (bits == 0 && **token)
      g_string_append_printf (unknown, " '%s'", *token);
    mask |= bits;
  }
  if (unknown->len == 0)
    return mask ? mask : STENO_BACKEND_MASK_ALL;
  g_warning (ENVIRONMENT_VARIABLE ": ignoring%s. The valid names are cpu, metal, vulkan, cuda, "
                                  "rocm, other and all",
      unknown->str);
  return mask;
}

/* Called with the lock. */
static StenoBackendMask
get_environment_mask (void)
{
  static StenoBackendMask mask;

  if (mask == 0)
    mask = steno_backend_mask_parse (g_getenv (ENVIRONMENT_VARIABLE)) | STENO_BACKEND_MASK_CPU;
  return mask;
}

gboolean
steno_set_process_backend_mask (StenoBackendMask mask, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  if (process_mask_fixed && mask != process_mask) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "The process's backend mask has been fixed at 0x%x since the first back end was "
        "registered, and cannot become 0x%x: set it before any device or stream is opened",
        process_mask, mask);
    return FALSE;
  }
  process_mask = mask;
  return TRUE;
}

StenoBackendMask
steno_backend_mask_get_effective (StenoBackendMask mask)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  return (mask & process_mask & get_environment_mask ()) | STENO_BACKEND_MASK_CPU;
}

gboolean
steno_backend_mask_admit (StenoBackendMask mask, StenoBackendKind kind, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  const struct {
    StenoBackendMask bits;
    const gchar *name;
  } masks[] = {
    { mask, "backend-mask" },
    { process_mask, "the process's backend mask" },
    { get_environment_mask (), ENVIRONMENT_VARIABLE },
  };

  process_mask_fixed = TRUE;
  for (guint i = 0; i < G_N_ELEMENTS (masks) && kind != STENO_BACKEND_CPU; i++) {
    if (!(masks[i].bits & kind_bits[kind])) {
      g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
          "The %s back end is masked out by %s: allow it there, or choose another backend",
          steno_backend_kind_get_name (kind), masks[i].name);
      return FALSE;
    }
  }
  return TRUE;
}
