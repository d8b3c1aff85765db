#include "client/output.h"

#include "lib/policy/policy.h"

int complain_of(const struct error *error, int status)
{
    AUTO_FREE char *text = escape_text(error->text);
    complain("%s", text);
    return status;
}

void show_notices(const strings *notices)
{
    vector_foreach (notice, notices) {
        AUTO_FREE char *text = escape_text(*notice);
        complain("%s", text);
    }
}

void show_answer_notices(const json_t *answer)
{
    AUTO_STRINGS strings notices = {0};
    json_to_strings(json_object_get(answer, "notices"), POLICY_RULES_MAX, &notices);
    show_notices(&notices);
}

json_t *json_for_people(const char *text)
{
    AUTO_FREE char *safe = text ? escape_text(text) : NULL;
    return safe ? json_string(safe) : json_null();
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT);
    putchar('\n');
}
