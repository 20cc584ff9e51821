/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Four floats at any float's address. Every CPU has such a vector, so code outside the kernels can
 * use it without dispatch. */
typedef float StenoQuad
    __attribute__ ((vector_size (4 * sizeof (float)), aligned (sizeof (float))));
