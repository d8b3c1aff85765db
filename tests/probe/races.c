/* Opening files while their folders are renamed. */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "probe.h"

#define CHASERS 3

/* In a file that both sides map. */
struct race {
    atomic_uint step;   /* modulo 4: first name, moving, second name, moving back */
    atomic_uint judged; /* the latest step that an open fell wholly inside */
    atomic_bool over;
    atomic_uint leaks, false_denials;
};

static struct race *race;

static int join_race(const char *path)
{
    AUTO_CLOSE int fd = TRY(open(path, O_RDWR));
    TRY(ftruncate(fd, sizeof *race));
    race = (void *)TRY(mmap(NULL, sizeof *race, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
    return 0;
}

/* STATE ALLOWED DENIED ROUNDS: moves a folder between two names, letting `chase` judge it at each. */
VERB(flip, 4)
{
    int result = join_race(arguments[0]);
    for (long move = 0; !result && move < 2 * number(arguments[3]); move++) {
        race->step++;
        result = outcome(rename(arguments[1 + move % 2], arguments[2 - move % 2]));
        race->step++;
        while (race->judged != race->step)
            sched_yield();
    }
    if (race)
        race->over = true;
    return result;
}

static void *chaser(void *path)
{
    while (!race->over) {
        unsigned step = race->step;
        AUTO_CLOSE int fd = open(path, O_RDONLY);
        if (step % 2 || step != race->step)
            continue;
        race->leaks += step % 4 == 2 && fd >= 0;
        race->false_denials += step % 4 == 0 && fd < 0;
        if (atomic_exchange(&race->judged, step) == step)
            sched_yield();
    }
    return NULL;
}

/* STATE FILE: opens a file in the moving folder until `flip` ends, and says how often it was misjudged. */
VERB(chase, 2)
{
    pthread_t threads[CHASERS];
    int result = join_race(arguments[0]);
    if (result < 0)
        return result;
    for (int i = 0; i < CHASERS; i++)
        pthread_create(&threads[i], NULL, chaser, arguments[1]);
    for (int i = 0; i < CHASERS; i++)
        pthread_join(threads[i], NULL);
    say("%u leaks, %u false denials", race->leaks, race->false_denials);
    return 0;
}

/* STEP...: runs it over and over in a child, until the probe ends. */
VERB(meanwhile, 1)
{
    int result = run_step(arguments);
    if (result < 0 || TRY(fork()))
        return result;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        run_step(arguments);
}

/* COUNT STEP...: says how many times it succeeded. */
VERB(repeat, 2)
{
    long successes = 0;
    for (long left = number(arguments[0]); left > 0; left--)
        successes += run_step(arguments + 1) >= 0;
    say("%ld", successes);
    return 0;
}

/* Reads the files of a folder that are named 1 to a count, in 200 digits. The answer is the last one's. */
VERB(read_each, 2)
{
    int result = 0;
    for (long each = 1; each <= number(arguments[1]); each++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%0200ld", arguments[0], each);
        result = run_step((char *[]){"read", path, NULL});
    }
    return result;
}

VERB(in_background, 1)
{
    if (!TRY(fork()))
        _exit(run_step(arguments) < 0);
    return 0;
}

VERB(wait_for_all, 0)
{
    while (wait(NULL) > 0)
        continue;
    return 0;
}

/*
 * COUNT GOOD BAD PROGRAM ARGUMENT...: runs it while another process changes the word GOOD to BAD and back,
 * until it has been killed so many times. Both are of at most seven bytes.
 */
VERB(exec_changing, 4)
{
    volatile uint64_t *word =
        mmap(NULL, sizeof *word, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t choices[2] = {0};
    for (int i = 0; i < 2; i++)
        snprintf((char *)&choices[i], sizeof *choices, "%s", arguments[1 + i]);
    *word = choices[0];
    char **argument = arguments + 3;
    do {
        if (strcmp(*argument, arguments[1]) == 0)
            *argument = (char *)word;
    } while (*++argument);
    pid_t changer = TRY(fork());
    if (!changer)
        for (unsigned turn = 0;; turn++)
            *word = choices[turn % 2];
    for (long left = number(arguments[0]); left > 0;) {
        int status;
        pid_t child = TRY(fork());
        if (!child)
            _exit(execv(arguments[3], arguments + 3) < 0);
        TRY(waitpid(child, &status, 0));
        left -= WIFSIGNALED(status);
    }
    kill(changer, SIGKILL);
    return 0;
}
