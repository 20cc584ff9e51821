/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What is known of an op by its code.
 */
#include "graph/graph.h"

const gchar *
steno_op_get_name (StenoOpCode code)
{
  switch (code) {
    case STENO_OP_EMBED:
      return "embed";
    case STENO_OP_POSITIONS:
      return "positions";
    case STENO_OP_UNFOLD:
      return "unfold";
    case STENO_OP_MATMUL:
      return "matmul";
    case STENO_OP_PRODUCT:
      return "product";
    case STENO_OP_BIAS:
      return "bias";
    case STENO_OP_ACTIVATION:
      return "activation";
    case STENO_OP_ADD:
      return "add";
    case STENO_OP_NORM:
      return "norm";
    case STENO_OP_STORE:
      return "store";
    case STENO_OP_ATTENTION:
      return "attention";
    case STENO_OP_ALIGN:
      return "align";
    case STENO_OP_SELECT:
      return "select";
    case STENO_OP_PICK:
      return "pick";
    case STENO_OP_GLU:
      return "glu";
    case STENO_OP_SLICE:
      return "slice";
    case STENO_OP_LSTM:
      return "lstm";
    case STENO_OP_CONV2D:
      return "conv2d";
    case STENO_OP_STORE_ROWS:
      return "store rows";
    case STENO_OP_DEPTHWISE:
      return "depthwise";
    case STENO_OP_RELATIVE_ATTENTION:
      return "relative attention";
  }
  g_assert_not_reached ();
}

gint
steno_op_get_addend (const StenoOp *op)
{
  gboolean adds =
      op->code == STENO_OP_MATMUL || op->code == STENO_OP_ADD || op->code == STENO_OP_ALIGN;

  return adds ? op->in[1] : STENO_NONE;
}
