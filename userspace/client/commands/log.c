
#include "client/commands.h"
#include "client/events/history.h"
#include "client/events/listing.h"
#include "client/events/tally.h"
#include "lib/events/log_names.h"

static int open_history(const struct listing *listing, struct history *history, struct error *error)
{
    int result = 0;
    for (char **path = listing->operands; result == 0 && *path; path++)
        result = history_add_file(history, *path, error);
    if (*listing->operands)
        return result;
    result = history_add_store(history, LOG_DIRECTORY, listing->filter.since, error);
    if (result != -ENOENT)
        return result;
    complain("no events have been stored in " LOG_DIRECTORY " yet");
    return 0;
}

static int list(struct listing *listing, struct history *history, struct error *error)
{
    struct tally *tally = listing->own_flag ? tally_new() : NULL;
    struct event event;
    int result = 0;
    while (!ferror(stdout) && (result = history_next(history, &event, error)) > 0) {
        if (!listing_wants(listing, &event))
            continue;
        if (tally)
            tally_add(tally, &event);
        else
            listing_print(listing, &event);
    }
    if (tally && result == 0)
        tally_print(tally, listing->format == FORMAT_JSON, listing->colour, stdout);
    tally_free(tally);
    listing_admit_gaps(listing, history->damaged, history->newer);
    return result;
}

int command_log(int argc, char **argv)
{
    struct error error;
    CLEANUP(listing_clear) struct listing listing = {.with_date = true};
    int result = listing_parse(argc, argv, "summary", &listing, &error);
    if (result == 0 && listing.own_flag && listing.format == FORMAT_OCSF)
        result = fail(&error, EINVAL, "OCSF has no form for --summary; use --json");
    if (result < 0) {
        complain("%s", error.text);
        return EXIT_USAGE;
    }
    CLEANUP(history_clear) struct history history = {0};
    if (open_history(&listing, &history, &error) < 0 || list(&listing, &history, &error) < 0) {
        complain("%s", error.text);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
