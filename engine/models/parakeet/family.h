/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "models/family.h"

extern const StenoFamily steno_parakeet_family;
