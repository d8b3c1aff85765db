/* A file with a secret's name, such as .env, is hidden from a sandbox unless this finds it harmless. */
#pragma once

#include "lib/compiled_policy/compiled_policy.h"

/*
 * Whether the content of `file` is empty, came from a sandbox and was accepted at `path`, or lies in the
 * history of the repository round `folder`.
 */
bool secret_is_harmless(const struct compiled_policy *compiled, const char *path, int folder, int file);
