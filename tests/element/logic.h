/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The groups of test-logic, which covers the element's parts that need no pipeline or model.
 */
#pragma once

void add_composer_tests (void);
void add_converter_tests (void);
void add_option_tests (void);
void add_replacer_tests (void);
