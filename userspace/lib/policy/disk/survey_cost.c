#include "lib/base/escape.h"
#include "lib/policy/disk/disk.h"

/* Together, these keep the number of rules and their bytes below what a compiled policy can hold. */
#define COST_OF_ENTRY 128
#define COST_MAX (6 << 20)
#define COST_WORTH_REPORTING (COST_MAX / 16)

void survey_add_cost(struct survey *survey, const char *source, const char *text)
{
    size_t bytes = COST_OF_ENTRY + strlen(text);
    vector_push(&survey->costs, (struct survey_cost){copy_text(source), bytes});
    survey->total_cost += bytes;
}

bool survey_is_too_costly(const struct survey *survey)
{
    return survey->total_cost > COST_MAX;
}

static size_t cost_within(const struct survey *survey, const char *place)
{
    size_t bytes = 0;
    vector_foreach (cost, &survey->costs)
        bytes += path_within(cost->source, place) ? cost->bytes : 0;
    return bytes;
}

/* The deepest place that accounts for more than half of the cost. The root is empty. */
static char *costliest_place(const struct survey *survey)
{
    char *place = copy_text("");
    for (;;) {
        /* A majority vote among the names in `place`. */
        size_t lead = 0;
        AUTO_FREE char *leader = NULL;
        vector_foreach (cost, &survey->costs) {
            const char *rest = text_after(cost->source, place);
            if (!rest || *rest != '/')
                continue;
            if (leader && path_within(cost->source, leader)) {
                lead += cost->bytes;
            } else if (lead >= cost->bytes) {
                lead -= cost->bytes;
            } else {
                lead = cost->bytes - lead;
                free(TAKE(leader, copy_start(cost->source, strchrnul(rest + 1, '/') - cost->source)));
            }
        }
        if (!leader || strcmp(leader, "/") == 0 || cost_within(survey, leader) <= survey->total_cost / 2)
            return place;
        free(TAKE(place, copy_text(leader)));
    }
}

int survey_report_cost(const struct survey *survey, struct error *error)
{
    if (survey->total_cost < COST_WORTH_REPORTING)
        return 0;
    AUTO_FREE char *place = costliest_place(survey);
    AUTO_FREE char *shown = escape_text(*place ? place : "/");
    return fail(error, E2BIG,
                "too many repositories, remotes, links or closed folders to guard, most of them in %.250s; "
                "remove some, or choose a smaller workspace",
                shown);
}
