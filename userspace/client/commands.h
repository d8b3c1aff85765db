/* Each command is one function in a file of its name, and one row of the table in main.c. */
#pragma once

#include "lib/base/base.h"

/* Bad usage, for every command that does not pass on another program's status. */
#define EXIT_USAGE 2

/* argv[0] is the command's name. Each returns the exit status. main answers `--help` for all of them. */
int command_allow(int argc, char **argv);
int command_attach(int argc, char **argv);
int command_check(int argc, char **argv);
int command_learn(int argc, char **argv);
int command_trust(int argc, char **argv);
int command_verify(int argc, char **argv);
int command_why(int argc, char **argv);
int command_daemon(int argc, char **argv);
int command_ps(int argc, char **argv);
int command_reload(int argc, char **argv);
int command_revoke(int argc, char **argv);
int command_run(int argc, char **argv);
int command_stop(int argc, char **argv);
int command_log(int argc, char **argv);
int command_tail(int argc, char **argv);
int command_approve(int argc, char **argv);
int command_reject(int argc, char **argv);
int command_with(int argc, char **argv);
int command_doctor(int argc, char **argv);
