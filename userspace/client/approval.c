#include "client/approval.h"

#include <termios.h>

#include "client/child.h"
#include "client/connection.h"
#include "client/output.h"
#include "client/saved_policy.h"
#include "lib/base/quantity.h"

/* Keys are ignored for this long after a prompt appears, so that none was meant for something else. */
#define SETTLE_MICROSECONDS 500000
#define RECHECK_MILLISECONDS 1000

/* In the order of enum approval. */
static const char KEYS[] = "nyra";

/* Appends those that the caller may answer. */
static int gather_held_calls(json_t *calls, struct error *error)
{
    return client_gather(client_request("questions", NULL), "questions", calls, error);
}

/* It is as the supervisor sent it, so only ASCII is safe on a terminal. */
static void print_ascii_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
}

static void show(const json_t *call)
{
    AUTO_FREE char *rule = json_get_bytes(call, "rule");
    AUTO_FREE char *shown = escape_text(rule ?: "");
    printf("%s %lld: %s  [%s, %lld s left]\n", json_get_text(call, "sandbox"),
           json_get_number(call, "request"), json_get_text(call, "act"), shown,
           json_get_number(call, "seconds"));
}

static int write_approval(const json_t *answer, struct error *error)
{
    struct user user = {0};
    char *path = json_get_bytes(answer, "file"), *workspace = json_get_bytes(answer, "workspace");
    if (!path || !workspace || !user_from_json(json_object_get(answer, "user"), &user))
        return fail(error, EBADMSG,
                    "allowed for this run alone, which an earlier version of agentguard began");
    if (geteuid() == 0)
        TRY(user_become(&user, error));
    return saved_policy_add(path, workspace, APPROVED_KEY, json_get_text(answer, "act"), error);
}

/* With zero for `number`, the supervisor picks the call. */
static int send_answer(const char *sandbox, json_int_t number, enum approval answer, bool json,
                       struct error *error)
{
    AUTO_REPLY struct reply reply = NO_REPLY;
    json_t *request = client_request_with("answer", sandbox, "{sI si}", "request", number, "answer", answer);
    TRY(client_ask_owner(request, &reply, error));
    if (json)
        print_ascii_json(reply.json);
    else
        printf("%s: %s\n", answer == APPROVAL_NO ? "rejected" : "approved", json_get_text(reply.json, "act"));
    if (answer != APPROVAL_ALWAYS)
        return EXIT_SUCCESS;
    /* In a child, because root writes it as the sandbox's user. */
    struct child child;
    if (child_fork(&child, 0) == 0)
        _exit(write_approval(reply.json, error) < 0 ? complain_of(error, EXIT_FAILURE) : EXIT_SUCCESS);
    return child_wait(&child) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int approval_answer(const struct options *options, enum approval answer, struct error *error)
{
    uint64_t number = 0;
    if (options->operand_count > 1 && parse_count(options->operands[1], &number) < 0) {
        complain(
            "after the sandbox's name comes the number of a held call, which 'agentguard approve' shows");
        return EXIT_USAGE;
    }
    if (options->operand_count)
        return send_answer(options->operands[0], (json_int_t)number, answer, options->json, error);
    json_t *calls = json_array();
    TRY(gather_held_calls(calls, error));
    if (!options->json && !json_array_size(calls))
        puts("No call is held.");
    for (size_t i = 0; i < json_array_size(calls); i++)
        (options->json ? print_ascii_json : show)(json_array_get(calls, i));
    return EXIT_SUCCESS;
}

/* The first held call that matches, or NULL. With `same`, only that very one matches. */
static json_t *find_held_call(const char *pattern, const json_t *same)
{
    json_auto_t *calls = json_array();
    gather_held_calls(calls, &(struct error){0});
    for (size_t i = 0; i < json_array_size(calls); i++) {
        json_t *call = json_array_get(calls, i);
        if (same ? !strcmp(json_get_text(call, "id"), json_get_text(same, "id")) &&
                       json_get_number(call, "request") == json_get_number(same, "request")
                 : !*pattern || fnmatch(pattern, json_get_text(call, "sandbox"), 0) == 0)
            return json_incref(call);
    }
    return NULL;
}

/* One of KEYS, the interrupt character, or zero if the call is no longer held. */
static char read_key(const json_t *call, char interrupt)
{
    for (char key;;) {
        if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, RECHECK_MILLISECONDS) <= 0) {
            json_auto_t *still = find_held_call("", call);
            if (!still)
                return 0;
        } else if (read(STDIN_FILENO, &key, 1) != 1 || key == interrupt) {
            return interrupt;
        } else if (key && strchr(KEYS, key)) {
            return key;
        }
    }
}

static void prompt(const json_t *call)
{
    struct termios usual = {0};
    tcgetattr(STDIN_FILENO, &usual);
    struct termios single_keys = usual;
    single_keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    single_keys.c_cc[VMIN] = 1;
    printf("\a\n");
    show(call);
    fflush(stdout);
    usleep(SETTLE_MICROSECONDS);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &single_keys);
    printf("Allow it? [y] once  [r] for this run  [a] always  [n] no\n");
    fflush(stdout);
    char key = read_key(call, (char)usual.c_cc[VINTR]);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    struct error error;
    if (!key)
        puts("It is no longer held.");
    else if (!strchr(KEYS, key))
        raise(SIGINT);
    else if (send_answer(json_get_text(call, "id"), json_get_number(call, "request"),
                         strchr(KEYS, key) - KEYS, false, &error) < 0)
        complain_of(&error, EXIT_FAILURE);
}

void approval_prompt(const char *pattern)
{
    for (json_t *call; (call = find_held_call(pattern, NULL)); json_decref(call))
        prompt(call);
}
