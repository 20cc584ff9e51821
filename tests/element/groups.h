/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The groups of test-element. Each adds its tests under the path that its name gives.
 */
#pragma once

void add_interface_tests (void);
void add_text_tests (void);
void add_time_tests (void);
void add_audio_pad_tests (void);
void add_race_tests (void);
void add_control_tests (void);
void add_parakeet_tests (void);
void add_live_tests (void);
void add_fault_tests (void);
void add_download_tests (void);
void add_speech_tests (void);
void add_sharing_tests (void);
void add_endurance_tests (void);
