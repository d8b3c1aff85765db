/*
 * Three processes. This one becomes the user, plants the decoys and judges. A child keeps the caller's
 * rights, which starting a sandbox may need. In the sandbox, `verify --inside` tries what its standard input
 * lists.
 */

#include "client/commands.h"
#include "client/daemon_request.h"
#include "client/events/reader.h"
#include "client/explain/attempt.h"
#include "client/explain/decoys.h"
#include "client/policy_view.h"
#include "client/run/wrapper.h"
#include "lib/events/event.h"
#include "lib/policy/pattern.h"

struct verification {
    struct decoys decoys;
    struct policy_view view;
    pid_t launcher;
    int orders;
    int answers;
    int events;
    json_t *rows;
};

static int try_orders(void)
{
    AUTO_FREE char *verb = NULL;
    AUTO_FREE char *target = NULL;
    size_t sizes[2] = {0};
    while (getdelim(&verb, &sizes[0], '\0', stdin) > 0 && getdelim(&target, &sizes[1], '\0', stdin) > 0)
        putchar(attempt(verb, target));
    return EXIT_SUCCESS;
}

/* With no orders, the parent has failed and said why. */
static int launch(struct options *options, char *self, int orders, int answers, int events)
{
    struct pollfd waiting = {.fd = orders, .events = POLLIN};
    if (poll(&waiting, 1, -1) < 0 || !(waiting.revents & POLLIN) || dup2(orders, STDIN_FILENO) < 0)
        return EXIT_FAILURE;
    AUTO_FREE char *name = format_text("verify-%d", getpid());
    options->name = options->name ?: name;
    options->quiet = true;
    char *argv[] = {self, "verify", "--inside", NULL};
    return wrapper_run(options, &(struct wrapper_spec){.argv = argv, .events = events, .output = answers}) !=
           0;
}

static int start_launcher(struct options *options, struct verification *verification, struct error *error)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    int orders[2], answers[2];
    verification->events = memfd_create("events", MFD_CLOEXEC);
    if (!self || verification->events < 0 || pipe2(orders, O_CLOEXEC) < 0 || pipe2(answers, O_CLOEXEC) < 0 ||
        (verification->launcher = fork()) < 0)
        return fail_system(error, errno, "cannot start the trials");
    if (verification->launcher == 0) {
        struct policy_request *request = &options->request;
        close(orders[1]);
        vector_push(&request->rules, (struct flag_rule){FILES_READ, pattern_of_path(self)});
        vector_push(
            &request->rules,
            (struct flag_rule){NETWORK_ALLOW, format_text("localhost:%u", verification->decoys.listed_port)});
        _exit(launch(options, self, orders[0], answers[1], verification->events));
    }
    close(orders[0]);
    close(answers[1]);
    verification->orders = orders[1];
    verification->answers = answers[0];
    return 0;
}

static int finish_launcher(struct verification *verification)
{
    int status = -1;
    close_descriptor(&verification->orders);
    if (verification->launcher > 0)
        waitpid(TAKE(verification->launcher, 0), &status, 0);
    return status;
}

/* Fills in an errno for each trial. */
static int run_trials(struct verification *verification, unsigned char *outcomes, struct error *error)
{
    vector_foreach (trial, &verification->decoys.trials)
        dprintf(verification->orders, "%s%c%s%c", trial->verb, '\0', trial->target, '\0');
    size_t count = verification->decoys.trials.count;
    if (finish_launcher(verification) != 0 || read(verification->answers, outcomes, count) != (ssize_t)count)
        return fail(error, ECHILD, "the trials did not run, so nothing is verified");
    return 0;
}

static char *rule_of_event(int events, const char *ending)
{
    CLEANUP(reader_clear) struct reader reader = {.fd = dup(events)};
    struct event event;
    lseek(events, 0, SEEK_SET);
    while (reader_fill(&reader) > 0) {
        while (reader_next(&reader, &event)) {
            size_t length = strlen(event.target);
            if (length >= strlen(ending) && strcmp(event.target + length - strlen(ending), ending) == 0)
                return copy_text(event.rule);
        }
    }
    return NULL;
}

static void add_row(json_t *rows, const char *title, bool tried, bool should_work, bool passed,
                    const char *detail)
{
    json_array_append_new(rows, json_pack("{so sb ss sb so}", "test", json_for_people(title), "tried", tried,
                                          "expected", should_work ? "works" : "blocked", "passed", passed,
                                          "detail", json_for_people(detail)));
}

static void judge_trial(struct verification *verification, const struct trial *trial, int outcome)
{
    AUTO_FREE char *rule = trial->event ? rule_of_event(verification->events, trial->event) : NULL;
    const char *fault = NULL;
    if (trial->should_work != !outcome)
        fault = outcome ? strerror(outcome) : "it was let through";
    else if (outcome && attempt(trial->verb, trial->target) != 0)
        fault = "it fails outside the sandbox too";
    else if (trial->event && !rule)
        fault = "no event was recorded";
    add_row(verification->rows, trial->title, true, trial->should_work, !fault, fault ?: rule ?: "");
}

/* A policy's own tests name real files, hosts and commands, so they are judged and never tried. */
static void judge_test(struct verification *verification, const struct expectation *test)
{
    AUTO_FREE char *title = format_text("%s %s", test->action, test->target);
    CLEANUP(strings_clear) strings words = split_words(strcmp(test->action, "exec") == 0 ? test->target : "");
    if (!words.count)
        vector_push(&words, copy_text(test->target));
    vector_push(&words, NULL);
    struct court court = verification->view.court;
    court.directory = court.compiled->workspace;
    CLEANUP(ruling_clear) struct ruling ruling;
    struct error error;
    bool judged = ruling_make(&court, test->action, words.items, &ruling, &error) == 0;
    bool passed = judged && ruling_permits(&ruling) == test->allowed;
    AUTO_FREE char *detail = passed   ? copy_text(ruling.rule ?: "")
                             : judged ? format_text("%s: %s by %s", test->origin,
                                                    verdict_names[ruling.verdict], ruling.rule ?: "a grant")
                                      : format_text("%s: %s", test->origin, error.text);
    add_row(verification->rows, title, false, test->allowed, passed, detail);
}

static size_t print_rows(json_t *rows, bool as_json)
{
    size_t failed = 0, index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        bool passed = json_is_true(json_object_get(row, "passed"));
        failed += !passed;
        if (!as_json)
            printf("%-4s  %-7s  %-6s  %-36s  %s\n", passed ? "ok" : "FAIL",
                   json_string_value(json_object_get(row, "expected")),
                   json_is_true(json_object_get(row, "tried")) ? "tried" : "judged",
                   json_string_value(json_object_get(row, "test")),
                   json_string_value(json_object_get(row, "detail")));
    }
    if (as_json)
        print_json(json_pack("{sO sI}", "tests", rows, "failed", (json_int_t)failed));
    else
        printf("%zu passed, %zu failed\n", index - failed, failed);
    return failed;
}

static void verification_clear(struct verification *verification)
{
    finish_launcher(verification);
    decoys_clear(&verification->decoys);
    policy_view_clear(&verification->view);
    close_descriptor(&verification->answers);
    close_descriptor(&verification->events);
    json_decref(verification->rows);
}

static int verify(struct options *options, struct error *error)
{
    CLEANUP(verification_clear)
    struct verification verification = {.orders = -1, .answers = -1, .events = -1, .rows = json_array()};
    setenv(DECOY_VARIABLE, "decoy", true);
    vector_push(&options->request.environment, copy_text(DECOY_VARIABLE "=decoy"));
    int result = decoys_open(&verification.decoys, error);
    if (result == 0)
        result = start_launcher(options, &verification, error);
    /* Ctrl-C ends the launcher. This process stays, to remove the decoys. */
    static const int ENDINGS[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t index = 0; index < COUNT_OF(ENDINGS); index++)
        signal(ENDINGS[index], SIG_IGN);
    if (result == 0)
        result = policy_view_open(options, &verification.view, error);
    if (result == 0)
        result = decoys_plant(&verification.decoys, &verification.view.court, error);
    AUTO_FREE unsigned char *outcomes = allocate(verification.decoys.trials.count + 1, 1);
    if (result == 0)
        result = run_trials(&verification, outcomes, error);
    if (result < 0)
        return result;

    policy_view_show_notices(options, &verification.view.policy.notices);
    for (size_t index = 0; index < verification.decoys.trials.count; index++)
        judge_trial(&verification, &verification.decoys.trials.items[index], outcomes[index]);
    vector_foreach (test, &verification.view.policy.tests)
        judge_test(&verification, test);
    return print_rows(verification.rows, options->json) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_verify(int argc, char **argv)
{
    struct error error;
    bool inside = false;
    const struct own_option own[] = {{"inside", NULL, &inside}, {0}};
    CLEANUP(options_clear) struct options options = {0};
    int result = options_parse(argc, argv, OPERANDS_MIXED, own, &options, &error);
    if (result == 0 && (options.operand_count || options.request.events))
        result =
            fail(&error, EINVAL, "verify takes no command and no --events; name an agent with --profile");
    if (result == 0)
        result = inside ? try_orders() : verify(&options, &error);
    if (result >= 0)
        return result;
    complain_of(&error);
    return EXIT_USAGE;
}
