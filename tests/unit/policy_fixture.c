#include "policy_fixture.h"

#include <ftw.h>

#include "lib/base/path.h"
#include "lib/policy/read/load.h"

struct policy_request request;
struct policy policy;
struct error load_error;

static char root[] = "/tmp/agentguard-unit-XXXXXX";
static strings texts;

const char *placed(const char *text)
{
    struct buffer out = {0};
    buffer_cut(&out, 0);
    for (const char *at = text; *at; at++) {
        if (*at == '@')
            buffer_add_text(&out, root);
        else
            buffer_add(&out, at, 1);
    }
    vector_push(&texts, out.data);
    return out.data;
}

void fixture_start(void)
{
    cr_assert_not_null(mkdtemp(root));
    request = (struct policy_request){
        .workspace = copy_text(placed("@/work")), .home = copy_text(placed("@/home")), .uid = getuid()};
    cr_assert_eq(make_folders(request.workspace, 0700), 0);
    cr_assert_eq(make_folders(request.home, 0700), 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void fixture_end(void)
{
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    request_clear(&request);
    policy_clear(&policy);
    strings_clear(&texts);
}

void put_file(const char *path, const char *content)
{
    AUTO_FREE char *folder = copy_text(placed(path));
    *strrchr(folder, '/') = '\0';
    cr_assert_eq(make_folders(folder, 0700), 0);
    AUTO_FCLOSE FILE *file = fopen(placed(path), "w");
    cr_assert_not_null(file);
    fputs(placed(content), file);
}

void put_flag(const char *flag, const char *text)
{
    vector_push(&request.rules, (struct flag_rule){flag_kind(flag), copy_text(placed(text))});
}

void put_variable(const char *assignment)
{
    vector_push(&request.environment, copy_text(placed(assignment)));
}

static int load_with(bool trusting)
{
    policy_clear(&policy);
    AUTO_BUFFER struct buffer snapshot = {0};
    int result = policy_load_with(&request, &(struct load_spec){placed("@/etc.yaml"), trusting, &snapshot},
                                  &policy, &load_error);
    return result == 0 && trusting ? trust_accept(&policy, &snapshot, &load_error) : result;
}

int load(void)
{
    return load_with(false);
}

int load_trusting(void)
{
    return load_with(true);
}

int load_text(const char *text)
{
    put_file("@/p.yaml", text);
    strings_clear(&request.files);
    vector_push(&request.files, copy_text(placed("@/p.yaml")));
    return load();
}

const struct rule *find_rule(enum rule_kind kind, const char *text)
{
    const char *wanted = placed(text);
    const struct rule *last = NULL;
    vector_foreach (rule, &policy.rules) {
        if (rule->kind == kind && strcmp(rule->text, wanted) == 0)
            last = rule;
    }
    return last;
}

bool has_notice(const char *part)
{
    vector_foreach (notice, &policy.notices) {
        if (strstr(*notice, placed(part)))
            return true;
    }
    return false;
}
