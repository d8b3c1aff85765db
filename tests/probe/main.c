/*
 * usage: probe [VERB ARGUMENT... [';' VERB ARGUMENT...]...]
 *
 * Runs each step and prints a line for it: "ok" or the errno's name, then a tab and the verb's text. With no
 * arguments it reads the same words from standard input, each ended by a NUL, and answers as they come.
 */
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "probe.h"

#define WORDS_MAX 4096
#define TEXT_MAX 4096

extern const struct verb *__start_verbs[], *__stop_verbs[];

/* Shared, so that a verb's child process can speak. */
static char *text;

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, TEXT_MAX, format, arguments);
    va_end(arguments);
}

int say_content(int fd)
{
    char content[256] = {0};
    TRY(read(fd, content, sizeof content - 1));
    say("%s", content);
    return 0;
}

static bool is_named(const struct verb *verb, const char *word)
{
    const char *name = verb->name;
    for (; *name && *word == (*name == '_' ? '-' : *name); name++)
        word++;
    return !*name && !*word;
}

int run_step(char **words)
{
    int given = 0;
    while (words[given + 1])
        given++;
    for (const struct verb **verb = __start_verbs; verb < __stop_verbs; verb++)
        if (is_named(*verb, words[0]) && given >= (*verb)->required)
            return (*verb)->run(words + 1);
    fprintf(stderr, "probe: no verb %s takes %d arguments\n", words[0], given);
    exit(2);
}

VERB(pid, 0)
{
    say("%d", getpid());
    return 0;
}

/* For a step that changes the process for good. */
VERB(child, 1)
{
    int status;
    pid_t child = TRY(fork());
    if (!child) {
        int result = run_step(arguments);
        _exit(result < 0 ? -result : 0);
    }
    TRY(waitpid(child, &status, 0));
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR;
}

static void take_word(char *word)
{
    static char *words[WORDS_MAX + 1];
    static int count;
    if (strcmp(word, ";") != 0) {
        if (count == WORDS_MAX)
            abort();
        words[count++] = word;
        return;
    }
    if (!count)
        return;
    words[count] = NULL;
    count = 0;
    text[0] = '\0';
    int result = run_step(words);
    const char *name = result < 0 ? strerrorname_np(-result) : "ok";
    if (name)
        dprintf(STDOUT_FILENO, "%s\t%.*s\n", name, (int)strcspn(text, "\n"), text);
    else
        dprintf(STDOUT_FILENO, "errno-%d\t\n", -result);
}

int main(int argc, char **argv)
{
    text = mmap(NULL, TEXT_MAX, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i < argc; i++)
        take_word(argv[i]);
    while (argc == 1) {
        char *word = NULL;
        size_t size = 0;
        if (getdelim(&word, &size, '\0', stdin) < 0)
            break;
        take_word(word);
    }
    take_word(";");
    return 0;
}
