/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Tests of the command's parts that need no model.
 */
#pragma once

void add_cue_tests (void);
void add_writer_tests (void);
