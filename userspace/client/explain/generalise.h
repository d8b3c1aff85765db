/* Finds a few paths that cover many, without reaching for a folder that holds unrelated things. */
#pragma once

#include "lib/base/base.h"

/* Whether it is the home, or above the workspace, or a place such as /etc or ~/.config. */
bool folder_is_shared(const char *folder, const char *home, const char *workspace);
/* Sorts them, and puts a folder in the place of several names in it. No path that is left covers another. */
void generalise_paths(strings *paths, const char *home, const char *workspace);
