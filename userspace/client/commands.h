/* What every file in commands/ starts from. */
#pragma once

#include "client/connection.h"
#include "client/options.h"
#include "client/output.h"

#define COMMAND(name, ...) command_function command_##name;
#include "client/command_table.h"
#undef COMMAND

/* Prints what could follow the words, of which the last is unfinished. Fails if that is a file's name. */
int complete(const struct command commands[], char **words);
