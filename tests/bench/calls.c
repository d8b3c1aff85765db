/*
 * usage: bench-calls WORK ROUNDS ARGUMENT...
 * Repeats one piece of work and prints the median of its times, in nanoseconds.
 */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "lib/base/memory.h"

/* Enough calls between two readings of the clock that the readings cost nothing. */
#define BATCH 100

static char **arguments;

static int must(int result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double time_opens(const char *path, int count)
{
    double start = now();
    for (int i = 0; i < count; i++)
        close(must(open(path, O_RDONLY), path));
    return (now() - start) / count;
}

/* PATH */
static double open_warm(__attribute__((unused)) int round)
{
    return time_opens(arguments[0], BATCH);
}

/* FOLDER: it holds 0/file, 1/file and so on. */
static double open_first(int round)
{
    AUTO_FREE char *path = format_text("%s/%d/file", arguments[0], round);
    struct stat status;
    must(stat(path, &status), path);
    return time_opens(path, 1);
}

/* PATH: before each open it writes a byte, and the process that reads it renames a folder and answers. */
static double open_disturbed(__attribute__((unused)) int round)
{
    char byte = '\n';
    if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) != 1)
        errx(1, "the renaming process is gone");
    return time_opens(arguments[0], 1);
}

/* PATH OTHER: makes, renames and removes a file, and times one of the three. */
static double life_of_a_file(int step)
{
    double times[4] = {now()};
    close(must(open(arguments[0], O_WRONLY | O_CREAT | O_EXCL, 0644), arguments[0]));
    times[1] = now();
    must(rename(arguments[0], arguments[1]), arguments[1]);
    times[2] = now();
    must(unlink(arguments[1]), arguments[1]);
    times[3] = now();
    return times[step + 1] - times[step];
}

static double create(__attribute__((unused)) int round)
{
    return life_of_a_file(0);
}

static double move(__attribute__((unused)) int round)
{
    return life_of_a_file(1);
}

static double erase(__attribute__((unused)) int round)
{
    return life_of_a_file(2);
}

static void run_to_success(char **command)
{
    pid_t child;
    int status;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (posix_spawnp(&child, command[0], &actions, NULL, command, environ) ||
        waitpid(child, &status, 0) < 0 || status)
        errx(1, "%s failed", command[0]);
    posix_spawn_file_actions_destroy(&actions);
}

/* RESET COMMAND...: RESET is a shell script, or empty, that runs untimed before each round. */
static double command(__attribute__((unused)) int round)
{
    if (*arguments[0])
        run_to_success((char *[]){"sh", "-c", arguments[0], NULL});
    double start = now();
    run_to_success(arguments + 1);
    return now() - start;
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        double (*time)(int round);
    } WORKS[] = {{"open", open_warm}, {"open-first", open_first}, {"open-disturbed", open_disturbed},
                 {"create", create},  {"rename", move},           {"unlink", erase},
                 {"command", command}};
    int rounds = argc > 3 ? (int)strtol(argv[2], NULL, 10) : 0;
    arguments = argv + 3;
    for (size_t i = 0; rounds > 0 && i < COUNT_OF(WORKS); i++) {
        if (strcmp(WORKS[i].name, argv[1]) != 0)
            continue;
        AUTO_FREE double *times = allocate(rounds, sizeof *times);
        for (int round = 0; round < rounds; round++)
            times[round] = WORKS[i].time(round);
        qsort(times, rounds, sizeof *times, compare);
        printf("%.1f\n", times[(rounds - 1) / 2]);
        return 0;
    }
    errx(2, "usage: bench-calls WORK ROUNDS ARGUMENT...");
}
