/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * libsteno: audio in, timed words out. This is the whole public interface.
 *
 * Contexts and devices may be used from any thread. A stream or a product is used by one thread at
 * a time, except where a function says otherwise. Calls that take a GCancellable fail with
 * G_IO_ERROR_CANCELLED soon after it fires. Initialise each options struct with its _init function.
 */
#pragma once

#include <gio/gio.h>

G_BEGIN_DECLS

#define STENO_API __attribute__ ((visibility ("default")))

/* Streams take mono float samples at this rate, full scale 1.0. */
#define STENO_SAMPLE_RATE 16000
#define STENO_MIN_LATENCY_MS 1000
#define STENO_DEFAULT_LATENCY_MS 1500
/* From this latency on, a stream cuts its audio at pauses and transcribes the chunks side by side,
 * on threads of its own. More latency lets it read further ahead, and run more at once. */
#define STENO_CHUNKED_LATENCY_MS 300000
#define STENO_DEFAULT_MODEL "base"

/* Errors. Each message names the cause and, where there is one, the remedy. */

#define STENO_ERROR (steno_error_quark ())

typedef enum {
  STENO_ERROR_INVALID_ARGUMENT,
  STENO_ERROR_MODEL_NOT_FOUND,
  STENO_ERROR_DOWNLOAD,
  STENO_ERROR_BAD_MODEL,
  STENO_ERROR_LANGUAGE,
  STENO_ERROR_NO_DEVICE, /* masked, absent, or too limited for the model */
  STENO_ERROR_OUT_OF_MEMORY,
  STENO_ERROR_DEVICE_FAILED,
} StenoError;

STENO_API GQuark steno_error_quark (void);

/* The backend mask */

typedef guint32 StenoBackendMask;

#define STENO_BACKEND_MASK_CPU 0x1u
#define STENO_BACKEND_MASK_METAL 0x2u
#define STENO_BACKEND_MASK_VULKAN 0x4u
#define STENO_BACKEND_MASK_CUDA 0x8u
#define STENO_BACKEND_MASK_ROCM 0x10u
#define STENO_BACKEND_MASK_OTHER 0x80000000u
#define STENO_BACKEND_MASK_ALL 0xFFFFFFFFu

typedef enum {
  STENO_BACKEND_AUTO,
  STENO_BACKEND_CPU,
  STENO_BACKEND_METAL,
  STENO_BACKEND_VULKAN,
  STENO_BACKEND_CUDA,
  STENO_BACKEND_ROCM,
  STENO_BACKEND_OTHER,
} StenoBackendKind;

/* "auto", "cpu", "metal" and so on. */
STENO_API const gchar *steno_backend_kind_get_name (StenoBackendKind kind);

STENO_API StenoBackendMask steno_backend_mask_from_bits (guint32 bits);
STENO_API StenoBackendMask steno_backend_mask_union (StenoBackendMask a, StenoBackendMask b);
/* Whether @mask has every bit of @other. */
STENO_API gboolean steno_backend_mask_contains (StenoBackendMask mask, StenoBackendMask other);
/* ALL for auto; otherwise the kind's bit and the CPU's. */
STENO_API StenoBackendMask steno_backend_mask_for_backend (StenoBackendKind kind);
/* Narrows the whole process. The mask is fixed once a back end has been registered; another value
 * after that is an error. */
STENO_API gboolean steno_set_process_backend_mask (StenoBackendMask mask, GError **error);
/* (@mask AND the process's AND TRANSCRIBE_BACKENDS) OR CPU. */
STENO_API StenoBackendMask steno_backend_mask_get_effective (StenoBackendMask mask);

/* Compile profiles */

typedef enum {
  STENO_PRECISION_AUTO, /* int8 weights on the CPU, f16 on a GPU */
  STENO_PRECISION_F32,
  STENO_PRECISION_F16,
  STENO_PRECISION_INT8,
} StenoPrecision;

/* "auto", "f32", "f16" or "int8". */
STENO_API const gchar *steno_precision_get_name (StenoPrecision precision);

typedef struct {
  StenoPrecision precision;
  gboolean fusion;
  gpointer reserved[2];
} StenoProfile;

STENO_API void steno_profile_init (StenoProfile *profile);

/* Devices */

typedef struct {
  gint device_id; /* -1 for any */
  gboolean enable_memory_pools;
  guint64 pool_growth_size; /* bytes */
  gboolean enable_async_ops;
  gboolean enable_mapped_memory;
  gboolean enable_unified_memory;
  gboolean enable_cuda_graphs;
  gboolean enable_cooperative_groups;
  guint max_streams;
  gpointer reserved[4];
} StenoCudaConfig;

STENO_API void steno_cuda_config_init (StenoCudaConfig *config);
/* The error names the field as the cuda-config property spells it. */
STENO_API gboolean steno_cuda_config_validate (const StenoCudaConfig *config, GError **error);

typedef enum {
  STENO_DISTRIBUTION_ROUND_ROBIN,
  STENO_DISTRIBUTION_LOAD_BALANCED,
  STENO_DISTRIBUTION_DATA_LOCAL,
  STENO_DISTRIBUTION_SINGLE_DEVICE,
} StenoDistribution;

/* Where work may run. */
typedef struct {
  StenoBackendMask mask;
  StenoBackendKind backend;
  StenoDistribution distribution;
  guint n_threads; /* 0 follows the process's affinity and cgroup quota */
  StenoCudaConfig cuda;
  gpointer reserved[4];
} StenoDeviceOptions;

STENO_API void steno_device_options_init (StenoDeviceOptions *options);

/* A device, or a back end that has none. */
typedef struct {
  StenoBackendKind kind;
  gchar *name;          /* unique, as in "vulkan:1 llvmpipe"; NULL when unavailable */
  gchar *unavailable;   /* why the back end has no device, or NULL */
  const gchar *type;    /* "discrete", "integrated", "cpu" or "software"; NULL when unavailable */
  guint64 memory_bytes; /* 0 if unknown */
} StenoDeviceDescription;

/* Returns StenoDeviceDescription pointers, at least one a kind. Opens what @mask allows. */
STENO_API GPtrArray *steno_list_devices (StenoBackendMask mask);

typedef struct StenoDevice StenoDevice;

/* The best working device that @options allow; NULL options mean the defaults. */
STENO_API StenoDevice *steno_device_open (const StenoDeviceOptions *options, GError **error);
STENO_API StenoDevice *steno_device_ref (StenoDevice *device);
STENO_API void steno_device_unref (StenoDevice *device);
STENO_API const gchar *steno_device_get_name (StenoDevice *device);

/* The measured share of their time that the devices which @options allow spend on this process's
 * live streams: 0 when idle, and about 1 when they can only just keep up. */
STENO_API gdouble steno_get_load (const StenoDeviceOptions *options);

/* The smallest compiled plan, in row-major f32, with spat = (4 grid)^2:
 *   masks[num_masks, spat] = hyper_in[num_masks, q8] x up2[q8, spat] */

typedef struct StenoProduct StenoProduct;

STENO_API StenoProduct *steno_product_compile (
    gsize num_masks, gsize q8, gsize grid, StenoDevice *device, GError **error);
STENO_API StenoProduct *steno_product_compile_with_profile (gsize num_masks, gsize q8, gsize grid,
    StenoDevice *device, const StenoProfile *profile, GError **error);
/* Lengths count floats and must be exact. */
STENO_API gboolean steno_product_run (StenoProduct *product, const float *hyper_in,
    gsize hyper_in_length, const float *up2, gsize up2_length, float *masks, gsize masks_length,
    GError **error);
STENO_API gsize steno_product_get_num_masks (const StenoProduct *product);
STENO_API gsize steno_product_get_q8 (const StenoProduct *product);
STENO_API gsize steno_product_get_spat (const StenoProduct *product);
STENO_API void steno_product_free (StenoProduct *product);

/* Models */

/* Called on the loading thread, and only while a file is really being downloaded, or packed. */
typedef void (*StenoProgressFunc) (
    const gchar *file, guint64 done_bytes, guint64 total_bytes, gpointer user_data);

/* Returns the folder of @model (a folder, a Hugging Face id or an alias), downloading what the
 * Hugging Face cache lacks. */
STENO_API gchar *steno_model_fetch (const gchar *model, StenoProgressFunc progress,
    gpointer user_data, GCancellable *cancellable, GError **error);

/* A context keeps models and compiled plans until its last reference goes. Streams of one context
 * share them, and are batched when they share a device. */

typedef struct StenoContext StenoContext;

#define STENO_TYPE_CONTEXT (steno_context_get_type ())
STENO_API GType steno_context_get_type (void);
STENO_API StenoContext *steno_context_new (void);
STENO_API StenoContext *steno_context_ref (StenoContext *context);
STENO_API void steno_context_unref (StenoContext *context);

/* Streams */

typedef void (*StenoWarningFunc) (const GError *warning, gpointer user_data);

typedef enum {
  STENO_TASK_TRANSCRIBE,
  STENO_TASK_TRANSLATE, /* English text from speech in any of the model's languages */
} StenoTask;

typedef struct {
  const gchar *model;
  const gchar *language;       /* BCP 47, or "auto" */
  const gchar *initial_prompt; /* names and jargon to favour, or NULL */
  guint latency_ms;            /* from a word's start to its result, in audio time */
  StenoProfile profile;
  StenoDeviceOptions device;
  StenoProgressFunc progress;
  StenoWarningFunc warning; /* a fault that the stream works around; on the calling thread */
  gpointer user_data;
  union {
    gpointer reserved[8];
    struct {
      StenoProgressFunc pack_progress; /* while weights are packed, as at a model's first start */
      StenoTask task;
      guint end_of_turn_ms; /* see steno_stream_set_end_of_turn */
    };
  };
} StenoStreamOptions;

STENO_API void steno_stream_options_init (StenoStreamOptions *options);

/* Times count from the first sample fed since the stream was made or reset. Final words come in
 * order, never overlap, and last 1 ms or more. */
typedef struct {
  const gchar *text; /* valid UTF-8, not blank, no space around it */
  guint64 start_ns;
  guint64 end_ns;
  gdouble confidence; /* 0 to 1 */
  gboolean
      space_before;  /* FALSE between the units of a script without spaces, and for a fragment */
  gboolean fragment; /* the late rest of the previous word, such as "," or "'s" */
} StenoWord;

/* What one update found. It belongs to the stream and lasts until the stream's next call. */
typedef struct {
  const StenoWord *words; /* the new final words, then the partial ones that follow them */
  guint n_final;
  guint n_partial;
  const gchar *language;  /* such as "en"; NULL while still unknown */
  gboolean utterance_end; /* a sentence end or long pause follows the last final word so far */
  guint64 heard_ns;       /* the audio used so far */
  guint64 settled_ns;     /* no later final word starts before this */
  /* A turn starts with its first word, partial or final, and ends with or after its last final
   * one. One result may do both. Each time holds only where its flag is set. */
  gboolean speech_started;
  gboolean turn_ended;
  guint64 speech_start_ns;
  guint64 speech_end_ns;
} StenoResult;

typedef struct {
  gchar device[128];
  StenoPrecision precision; /* the one really in use */
  guint64 audio_ns;
  guint64 compute_ns;
  guint64 plans_compiled;
  guint64 plan_cache_hits;
  guint64 captures;
  guint64 replays;
  guint64 encoder_passes;
  guint64 encoder_rows;
  guint64 decoder_passes;
  guint64 decoder_rows;
  guint64 dispatches;  /* kernels run on a GPU */
  guint64 bytes_moved; /* between the host and a GPU */
  guint64 n_lanes;     /* how many runs the device does side by side, each at its full speed */
  guint64 missed_ns;   /* sound with the pitch of a voice that gave no text; music counts too */
  guint64 reserved[6];
} StenoStats;

typedef struct StenoStream StenoStream;

/* Fetches, loads and places the model, so it can take long. A NULL @context gives the stream one
 * of its own. The options' strings are copied. */
STENO_API StenoStream *steno_stream_new (StenoContext *context, const StenoStreamOptions *options,
    GCancellable *cancellable, GError **error);
STENO_API void steno_stream_free (StenoStream *stream);

/* A live stream goes before the others on its device, and when more than a step of audio is
 * waiting it takes a bigger step. Otherwise (the default) the words depend on the audio alone, not
 * on how it was fed. */
STENO_API void steno_stream_set_live (StenoStream *stream, gboolean live);
/* The audio between two updates, which follows from the latency. */
STENO_API guint64 steno_stream_get_step_ns (StenoStream *stream);

/* Replaces these three options, from the next pause or the model's next restart on. On an error
 * nothing changes. */
STENO_API gboolean steno_stream_configure (StenoStream *stream, const gchar *language,
    const gchar *initial_prompt, StenoTask task, GError **error);
/* The codes of the model's languages, ending with NULL. They last as long as the stream. */
STENO_API const gchar *const *steno_stream_get_languages (StenoStream *stream);
/* The script of Chinese that a language @tag asks for: "Hans", "Hant", or NULL for any other tag.
 * A stream leads its model to that script, but converts no character. */
STENO_API const gchar *steno_language_get_script (const gchar *tag);
/* This much silence makes every word final and ends the turn. With 0 it takes 2 s. */
STENO_API void steno_stream_set_end_of_turn (StenoStream *stream, guint silence_ms);

/* How many streams with these options could all be speaking in real time on the working devices,
 * going by about the last minute of speech of such streams, live or not, in this process. 0 until
 * that is known. The model, latency, precision and device options count. It does no I/O, and may be
 * called from any thread. */
STENO_API gdouble steno_get_capacity (const StenoStreamOptions *options);

/* Queues a copy of the samples. It does no inference. */
STENO_API void steno_stream_feed (StenoStream *stream, const float *samples, gsize n_samples);
/* Ends the turn after the audio fed so far: the following updates make its words final, and one
 * result has turn_ended, even if nothing was said. Time goes on, and so may feeding. */
STENO_API void steno_stream_end_turn (StenoStream *stream);
/* Marks the end of the audio: the following updates use all that is queued and make every word
 * final. Reset the stream before feeding it again. */
STENO_API void steno_stream_finish (StenoStream *stream);
/* Runs one update. Sets @result to NULL when that needs more audio, or when a finished stream is
 * drained. After an error or a cancellation, reset or free the stream. */
STENO_API gboolean steno_stream_update (
    StenoStream *stream, const StenoResult **result, GCancellable *cancellable, GError **error);
/* Forgets audio and words and starts time at zero again. Keeps the model, plans and device. */
STENO_API void steno_stream_reset (StenoStream *stream);

/* May be called from any thread, also during an update. */
STENO_API void steno_stream_get_stats (StenoStream *stream, StenoStats *stats);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoContext, steno_context_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoDevice, steno_device_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoProduct, steno_product_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoStream, steno_stream_free)

G_END_DECLS
