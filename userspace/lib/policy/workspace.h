/*
 * Which repository a folder belongs to. A sandbox can make and remove a `.git`, so each start notes how it
 * found things, where no sandbox can write, and a later start believes only a `.git` that agrees with that.
 */
#pragma once

#include "lib/policy/policy.h"

/* Call these as the user. A `folder` is a real path. */

/* The nearest top of a work tree at or above the folder, if it is one that could be a workspace. Or NULL. */
char *repository_around_folder(const char *folder, const char *home);

enum belonging {
    FOLDER_IS_APART,   /* there is no repository, or the folder is not a part of it */
    FOLDER_BELONGS,    /* so the repository's top is the workspace */
    FOLDER_WAS_A_TOP,  /* it, or one above it, has lost its `.git` */
    FOLDER_TOP_IS_NEW, /* the `.git` came after a sandbox could write there */
};

/* `top` is what `repository_around_folder` gave, and lies above the folder. */
enum belonging folder_belonging(const char *folder, const char *top, const char *home);
/* The highest folder at or above this one that is or was the top of a work tree, or else itself. */
char *outermost_top(const char *folder, const char *home);
/* Whether its policy file, if it has one, may restrict the workspaces beneath it. */
bool is_private_folder(const char *folder);

/* Notes what a sandbox is about to be given. The policy is compiled already. */
void workspace_remember(const struct policy *policy);
/* The user says that the repository around the folder is meant to be as it is. */
int workspace_accept(const char *folder, const char *top, const char *home, struct error *error);
