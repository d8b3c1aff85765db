#include "client/commands.h"
#include "client/events/events.h"
#include "client/events/listing.h"
#include "lib/events/log_names.h"

int command_log(struct options *options, struct error *error)
{
    if (options->summary && options->format == FORMAT_OCSF) {
        complain("OCSF has no form for --summary; use --json");
        return EXIT_USAGE;
    }
    struct listing listing = listing_start(options, true);
    struct log_merge history = {0};
    for (char **path = options->operands; *path; path++)
        TRY(log_merge_add_file(&history, *path, error));
    int result = options->operand_count
                     ? 0
                     : log_merge_add_store(&history, LOG_DIRECTORY, options->filter.since, error);
    if (result == -ENOENT)
        complain("no events have been stored in " LOG_DIRECTORY " yet");
    else if (result < 0)
        return result;

    struct tally tally = {0};
    for (struct event event; (result = log_merge_next(&history, &event, error)) > 0 && !ferror(stdout);) {
        if (!listing_wants(&listing, &event))
            continue;
        if (options->summary)
            tally_add(&tally, &event);
        else
            listing_print(&listing, &event);
    }
    if (result == 0)
        tally_print(&tally, options->json, listing.colour, stdout);
    listing_report_gaps(&listing, history.damaged, history.newer);
    return MIN(result, EXIT_SUCCESS);
}
