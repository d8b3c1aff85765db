/* The settings that agents save as they work. Each also has keys that would run a program later. */
#pragma once

#include "lib/vet/vetters.h"

int vet_claude_state(const struct change *change, struct error *error);
int vet_claude_settings(const struct change *change, struct error *error);
int vet_claude_local_settings(const struct change *change, struct error *error);
int vet_codex_config(const struct change *change, struct error *error);
int vet_gemini_settings(const struct change *change, struct error *error);
int vet_gemini_projects(const struct change *change, struct error *error);
int vet_opencode_logins(const struct change *change, struct error *error);
/* The configuration of the git repository in which opencode keeps a project's snapshots. */
int vet_opencode_snapshot(const struct change *change, struct error *error);
