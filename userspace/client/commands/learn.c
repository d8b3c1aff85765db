#include "client/explain/learn.h"
#include "client/commands.h"
#include "client/events/events.h"
#include "client/policy_view.h"
#include "client/run/run.h"

static int print_policy(struct options *options, int events, struct error *error)
{
    TRY(policy_view_become_user(options, error));
    struct learned learned = {.home = resolve_path(options->request.home),
                              .workspace =
                                  resolve_path(options->request.start ?: options->request.workspace)};
    struct event_reader reader = {.fd = events};
    ssize_t result = lseek(events, 0, SEEK_SET) < 0 ? -errno : 1;
    while (result > 0) {
        result = reader_fill(&reader);
        for (struct event event; reader_next(&reader, &event);)
            learned_add(&learned, &event);
    }
    if (result < 0)
        return fail_system(error, (int)result, "cannot read the events");

    json_t *policy = learned_policy(&learned, &options->request);
    struct buffer text = {0};
    learned_write(&learned, policy, &text);
    if (options->json)
        print_json(policy);
    else
        fputs(text.data, stdout);
    if (learned.withheld.count)
        complain("the policy does not grant all that the command tried; its comments say what is left out");
    if (learned.lost)
        complain("%lu events were lost, so the policy may be incomplete; run learn again with it as --policy",
                 learned.lost);
    fflush(stdout);
    return 0;
}

int command_learn(struct options *options, struct error *error)
{
    if (options->events)
        return fail(error, EINVAL,
                    "learn reads the events itself; use `run --audit --events FILE` to keep them");
    struct run run = {.options = options,
                      .argv = options->operands,
                      .on_event = secret_command_start,
                      .output_to_errors = true};
    TRY(run_keep_events(&run, error));
    options->request.audit = options->quiet = true;
    int status = run_sandboxed(&run, error);
    /* With no event, not even that of its start, there was no sandbox. */
    if (lseek(run.events_file, 0, SEEK_END) > 0)
        TRY(print_policy(options, run.events_file, error));
    return launch_exit_like(status);
}
