/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The groups of test-captions.
 */
#pragma once

void add_channel_tests (void);
void add_encoder_tests (void);
void add_webvtt_tests (void);
