/*
 * Holds the walls of either back end to what `why` and the shared decisions say.
 *
 *   differ plant SEED PORT            makes a random tree in ~/arena, and a random policy in ~/arena.yaml
 *   differ act                        inside a sandbox: makes the call of each step that it reads
 *   differ play SEED PORT COUNT MODE  outside: predicts COUNT steps, and compares the actor's errno
 *
 * The player writes steps to its standard output and reads answers from its standard input. On its standard
 * error it lists the events that it expects. TCP_PORTS ports from PORT on have a listener.
 */
#pragma once

#include "lib/base/base.h"
#include "record.h"

#define TCP_PORTS 3
/* It holds copies of this program under the names that some vetted files ask for. */
#define WRITERS_FOLDER "/usr/local/lib/differ"

struct step {
    /* If it is not zero, the step has a process of its own, whose first event names the number. */
    unsigned number;
    enum operation operation;
    int flags;        /* of open or renameat2 */
    char writer[8];   /* the program that makes the call, or empty */
    char path[512];   /* or "localhost:PORT" */
    char second[512]; /* the new name, a new file's content, a link's text, or a command's arguments */
};

extern const char *home;
extern unsigned seed;
extern unsigned first_port;

int plant(void);
struct step draw_step(void);
int act(void);
/* Gives the call's errno. */
int make_call(const struct step *step);
int play(unsigned count, bool audit);
