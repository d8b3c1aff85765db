#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/policy/read/load.h"
#include "policy_fixture.h"

TestSuite(policy_schema, .init = fixture_start, .fini = fixture_end);

static json_t *load_schema(void)
{
    json_t *schema = json_load_file("userspace/lib/policy/policy.schema.json", JSON_REJECT_DUPLICATES, NULL);
    cr_assert_not_null(schema);
    return schema;
}

/* The reader lists a section's keys when it meets one that is like none of them. */
static void compare_keys(json_t *section, const char *opening, const char *closing)
{
    AUTO_BUFFER struct buffer keys = {0};
    const char *name;
    json_t *child;
    json_object_foreach (json_object_get(section, "properties"), name, child) {
        buffer_format(&keys, "%s%s", keys.length ? ", " : "", name);
        json_t *each = json_object_get(child, "additionalProperties");
        AUTO_FREE char *inner = format_text("%s%s: {%s", opening, name, json_is_object(each) ? "one: {" : "");
        if (each)
            compare_keys(json_is_object(each) ? each : child, inner, json_is_object(each) ? "}}}" : "}}");
    }
    AUTO_FREE char *text = format_text("%szzzzzzzzzz: 1%s", opening, closing);
    assert_refused(load_text(text), " takes ");
    cr_assert_str_eq(strstr(load_error.text, " takes ") + strlen(" takes "), keys.data);
}

Test(policy_schema, has_the_keys_of_the_reader)
{
    json_auto_t *schema = load_schema();
    compare_keys(schema, "{", "}");
}

Test(policy_schema, has_every_profile)
{
    json_auto_t *schema = load_schema();
    json_t *names = NULL;
    json_unpack(schema, "{s{s{s{s[{so}]}}}}", "properties", "extends", "items", "anyOf", "enum", &names);
    size_t profiles = 0;
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++)
        profiles += builtin->class != BUILTIN_DEFAULTS;
    cr_assert_eq(json_array_size(names), profiles);
    for (size_t index = 0; index < profiles; index++)
        cr_assert_not_null(builtin_find(json_string_value(json_array_get(names, index))));
}
