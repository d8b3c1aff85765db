/* Reads git's configuration syntax as git does. Includes are listed, not followed. */
#pragma once

#include "lib/base/base.h"

struct git_setting {
    char *key;   /* as `git config --list` prints it */
    char *value; /* NULL for a key on its own */
};

typedef VECTOR(struct git_setting) git_settings;

/* Returns zero, or the number of the first line that git would not read. Settings before it are kept. */
unsigned git_config_parse(struct blob text, git_settings *settings);
void git_settings_clear(git_settings *settings);

bool git_settings_equal(const struct git_setting *one, const struct git_setting *other);
bool git_settings_have(const git_settings *settings, const struct git_setting *wanted);
bool git_is_false(const struct git_setting *setting);
/* As fnmatch with FNM_EXTMATCH. */
bool git_matches(const char *pattern, const char *text);
