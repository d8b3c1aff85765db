#include "lib/policy/compile/automaton.h"
#include "lib/vet/vetters.h"
#include "record.h"

#define READING (RIGHT_READ | RIGHT_LIST)

bool rule_is_liftable(const struct rule *rule)
{
    static const uint64_t kinds = BIT(FILES_DENY) | BIT(FILES_PROTECT) | BIT(FILES_SECRET) | BIT(FILES_VET) |
                                  BIT(FILES_NO_LINK) | BIT(FILES_RUNS_LATER) | BIT(FILES_REPOSITORY) |
                                  BIT(FILES_EXCEPT);
    return rule->layer == LAYER_BUILTIN && (BIT(rule->kind) & kinds || rule_holds_back(rule->kind));
}

int groups_number(const struct policy *policy, struct groups *groups, struct error *error)
{
    *groups = (struct groups){.policy = policy, .of_rule = allocate(policy->rules.count, 1)};
    const struct rule *rules = policy->rules.items;
    uint64_t refusing = 0;
    for (uint32_t index = 0; index < policy->rules.count; index++) {
        enum rule_kind kind = rules[index].kind;
        groups->of_rule[index] = OWN_REVIEW_GROUP;
        if (!rule_is_liftable(&rules[index]))
            continue;
        uint32_t group = 0;
        while (group < groups->count &&
               strcmp(rules[groups->first_rule[group]].origin, rules[index].origin) != 0)
            group++;
        if (group == BUILTIN_REVIEW_GROUP)
            return fail(error, E2BIG, "the profiles have more than %u groups of restrictions", group);
        if (group == groups->count)
            groups->first_rule[groups->count++] = index;
        groups->of_rule[index] = group;
        groups->holding |= rule_holds_back(kind) ? BIT(group) : 0;
        if (rule_holds_back(kind) || kind == FILES_REPOSITORY)
            groups->reviewing |= BIT(group);
        else if (kind != FILES_EXCEPT)
            refusing |= BIT(group);
    }
    groups->reviewing = (groups->reviewing & ~refusing) | BIT(OWN_REVIEW_GROUP);
    groups->holding &= groups->reviewing;
    return 0;
}

static const struct rule *rule_of(const struct groups *groups, uint32_t tag)
{
    return &groups->policy->rules.items[tag - 1];
}

static bool is_firm(const struct groups *groups, uint32_t tag)
{
    return tag && rule_of(groups, tag)->firm;
}

/* Of two rules, an event names the one that audit mode does not lift, or else the first to match. */
static void prefer(const struct groups *groups, uint32_t *kept, uint32_t other)
{
    if (!*kept || (is_firm(groups, other) && !is_firm(groups, *kept)))
        *kept = other;
}

static bool yields(const struct groups *groups, uint32_t tag)
{
    const struct vetter *vetter = vetter_find(rule_of(groups, tag)->detail, &(uint8_t){0});
    return vetter && vetter->yields;
}

/* A sandbox chooses the paths of remotes, so at the next start their rules displace no other vetter. */
static void prefer_vetter(const struct groups *groups, uint32_t *kept, uint32_t other)
{
    if (*kept && other && yields(groups, *kept) != yields(groups, other))
        *kept = yields(groups, other) ? *kept : other;
    else
        prefer(groups, kept, other);
}

/* Leaving out what writing implies makes more states equal. */
static void drop_implied(struct tags *tags)
{
    if (tags->grants & BIT(FILES_WRITE))
        tags->grants &= ~(BIT(FILES_READ) | BIT(FILES_TEMP) | BIT(FILES_NO_TEMP) | BIT(EXEC_SYSTEM));
}

uint32_t rule_effect(const struct groups *groups, uint32_t rule)
{
    const struct rule *given = rule_of(groups, rule + 1);
    const uint64_t by_group = BIT(FILES_DENY) | BIT(FILES_PROTECT) | BIT(FILES_REVIEW) |
                              BIT(FILES_RESTRICTING) | BIT(FILES_REPOSITORY) | BIT(FILES_RUNS_LATER) |
                              BIT(FILES_EXCEPT);
    return rule_is_liftable(given) && BIT(given->kind) & by_group
               ? 1U << 31 | given->kind * GROUPS_MAX | groups->of_rule[rule]
               : rule;
}

void tags_apply(const struct groups *groups, uint32_t rule, struct tags *tags, struct marks *marks)
{
    uint32_t tag = rule + 1;
    enum rule_kind kind = rule_of(groups, tag)->kind;
    uint64_t group = rule_is_liftable(rule_of(groups, tag)) ? BIT(groups->of_rule[rule]) : 0;
    switch (kind) {
    case FILES_DENY:
        tags->denying |= group;
        prefer(groups, &tags->deny_rule, group ? 0 : tag);
        break;
    case FILES_PROTECT:
        marks->protect_root |= group && !tags->protecting;
        tags->protecting |= group;
        prefer(groups, &tags->protect_rule, group ? 0 : tag);
        break;
    case FILES_REVIEW:
    case FILES_RESTRICTING:
        tags->reviewing |= BIT(groups->of_rule[rule]);
        marks->review |= kind == FILES_RESTRICTING ? REVIEW_RESTRICTING : 0;
        break;
    case FILES_REPOSITORY:
        tags->repository = true;
        break;
    case FILES_SECRET:
        prefer(groups, &marks->secret_rule, tag);
        break;
    case FILES_VET:
        prefer_vetter(groups, &marks->vet_rule, tag);
        break;
    case FILES_NO_LINK:
        /* Git's trial link is made only among names of its own choosing. Elsewhere it could start a chain. */
        *(rule_of(groups, tag)->detail ? &marks->link_rule : &marks->no_link_rule) =
            groups->first_rule[groups->of_rule[rule]] + 1;
        break;
    case FILES_RUNS_LATER:
        marks->later_rule = groups->first_rule[groups->of_rule[rule]] + 1;
        break;
    case EXEC_FLAG:
        /* Whether a rule with arguments applies is for the table of commands to say. */
        prefer(groups, strpbrk(rule_of(groups, tag)->text, " \t") ? &marks->gate_rule : &marks->flag_rule,
               tag);
        break;
    case EXEC_ASK:
    case EXEC_DENY:
        prefer(groups, &marks->gate_rule, tag);
        break;
    case FILES_LIST:
        marks->list = true;
        break;
    case FILES_CHMOD:
        marks->chmod = true;
        break;
    case ROUTINE_PROGRAM:
    case ROUTINE_READ:
    case ROUTINE_WRITE:
    case ROUTINE_HOST:
    case ROUTINE_ANCESTORS:
        /* Under their own root, this only says that the entry matches. */
        tags->grants |= BIT(FILES_READ);
        break;
    case FILES_EXCEPT:
        break;
    default:
        marks->temp_root |= kind == FILES_TEMP;
        marks->write_root |= kind == FILES_WRITE && !(tags->grants & BIT(FILES_WRITE));
        tags->grants &= ~(kind == FILES_TEMP ? BIT(FILES_NO_TEMP) : 0);
        tags->grants |= BIT(kind == FILES_EXPOSE ? FILES_READ : kind);
        drop_implied(tags);
    }
}

static void lift_mark(const struct groups *groups, uint32_t *tag, uint64_t lifted)
{
    if (*tag && BIT(groups->of_rule[*tag - 1]) & lifted)
        *tag = 0;
}

void tags_lift(const struct groups *groups, uint32_t rule, uint64_t inherited, struct tags *tags,
               struct marks *marks)
{
    enum rule_kind kind = rule_of(groups, rule + 1)->kind;
    if (kind != FILES_EXPOSE && kind != FILES_EXCEPT)
        return;
    uint64_t lifted = kind == FILES_EXPOSE ? ~BIT(OWN_REVIEW_GROUP) : BIT(groups->of_rule[rule]) & ~inherited;
    tags->denying &= ~lifted;
    tags->protecting &= ~lifted;
    tags->reviewing &= ~lifted;
    marks->review &= kind == FILES_EXPOSE ? ~REVIEW_LINK : UINT8_MAX;
    marks->protect_root &= tags->protecting != 0;
    lift_mark(groups, &marks->secret_rule, lifted);
    lift_mark(groups, &marks->vet_rule, lifted);
    lift_mark(groups, &marks->no_link_rule, lifted);
    if (kind == FILES_EXCEPT)
        lift_mark(groups, &marks->later_rule, lifted);
    if (marks->link_rule && rule_is_liftable(rule_of(groups, marks->link_rule)) && kind == FILES_EXCEPT)
        lift_mark(groups, &marks->link_rule, lifted);
}

void tags_merge(const struct groups *groups, struct tags *tags, struct marks *marks, const struct tags *more,
                const struct marks *more_marks)
{
    tags->denying |= more->denying;
    tags->protecting |= more->protecting;
    tags->reviewing |= more->reviewing;
    tags->repository |= more->repository;
    tags->grants |= more->grants;
    drop_implied(tags);
    prefer(groups, &tags->deny_rule, more->deny_rule);
    prefer(groups, &tags->protect_rule, more->protect_rule);
    prefer(groups, &marks->secret_rule, more_marks->secret_rule);
    prefer_vetter(groups, &marks->vet_rule, more_marks->vet_rule);
    prefer(groups, &marks->no_link_rule, more_marks->no_link_rule);
    prefer(groups, &marks->later_rule, more_marks->later_rule);
    prefer(groups, &marks->flag_rule, more_marks->flag_rule);
    prefer(groups, &marks->gate_rule, more_marks->gate_rule);
    prefer(groups, &marks->link_rule, more_marks->link_rule);
    marks->list |= more_marks->list;
    marks->chmod |= more_marks->chmod;
    marks->temp_root |= more_marks->temp_root;
    marks->write_root |= more_marks->write_root;
    marks->ancestor |= more_marks->ancestor;
    marks->opening |= more_marks->opening;
    marks->review |= more_marks->review;
}

static bool holds(const struct groups *groups, uint32_t tag)
{
    return tag && (!groups->policy->audit || is_firm(groups, tag));
}

bool tags_are_final(const struct groups *groups, const struct tags *tags)
{
    return holds(groups, tags->deny_rule);
}

static bool is_temp(const struct tags *tags)
{
    return tags->grants & BIT(FILES_TEMP) && !(tags->grants & BIT(FILES_NO_TEMP));
}

bool tags_may_write(const struct groups *groups, const struct tags *tags)
{
    return (tags->grants & BIT(FILES_WRITE) || is_temp(tags)) && !holds(groups, tags->protect_rule);
}

static uint32_t first_of(const struct groups *groups, uint64_t set, uint32_t tag)
{
    for (; set; set &= set - 1)
        prefer(groups, &tag, groups->first_rule[__builtin_ctzll(set)] + 1);
    return tag;
}

static uint8_t granted_rights(const struct tags *tags, const struct marks *marks)
{
    static const uint8_t rights_of_kind[RULE_KIND_COUNT] = {
        [FILES_READ] = READING,
        [FILES_WRITE] = READING | RIGHTS_TO_MODIFY,
        [FILES_DEVICE] = RIGHT_READ | RIGHT_WRITE,
        [FILES_OUTPUT] = RIGHT_WRITE,
        [NETWORK_SOCKET] = RIGHT_CONNECT,
        [EXEC_EXPECT] = RIGHT_EXPECTED,
    };
    uint8_t rights = (marks->list || marks->temp_root ? RIGHT_LIST : 0) | (marks->chmod ? RIGHT_MODE : 0);
    for (uint64_t kinds = tags->grants; kinds; kinds &= kinds - 1)
        rights |= rights_of_kind[__builtin_ctzll(kinds)];
    if (tags->grants & BIT(EXEC_SYSTEM) && !(rights & RIGHT_WRITE))
        rights |= RIGHT_EXPECTED;
    return rights;
}

static uint16_t vet_flags(const struct rule *rule, uint8_t *number)
{
    const struct vetter *vetter = vetter_find(rule->detail, number);
    return FILE_VETTED | (vetter && vetter->after_writing ? FILE_VET_AFTER_WRITE : 0) |
           (vetter && vetter->removable ? FILE_REMOVABLE : 0);
}

static uint16_t mark_flags(const struct marks *marks, bool temp)
{
    return (temp ? FILE_VOLATILE : 0) | (temp && marks->temp_root ? FILE_TEMP_ROOT : 0) |
           (marks->secret_rule ? FILE_SECRET : 0) | (marks->no_link_rule ? FILE_TRIAL_LINK : 0) |
           (marks->link_rule || marks->write_root || marks->temp_root ? FILE_NO_LINK : 0) |
           (marks->ancestor ? FILE_ANCESTOR : 0) | (marks->later_rule ? FILE_RUNS_LATER : 0) |
           (marks->flag_rule ? FILE_FLAGGED : 0) | (marks->gate_rule ? FILE_GATED : 0);
}

static uint32_t reported(uint32_t tag)
{
    return tag ? tag - 1 : RULE_DEFAULT;
}

static void name_rules(const struct groups *groups, const struct tags *tags, const struct marks *marks,
                       struct file_state *state)
{
    uint32_t reading = first_of(groups, tags->denying, tags->deny_rule);
    prefer(groups, &reading, marks->secret_rule);
    uint32_t guarding = first_of(groups, tags->protecting, tags->protect_rule);
    prefer(groups, &guarding, marks->vet_rule);
    /* These two matter only where a link is all that can be refused. */
    if (!guarding && state->rights & RIGHT_METADATA)
        guarding = marks->link_rule ?: marks->no_link_rule;
    uint32_t writing = reading;
    prefer(groups, &writing, guarding);

    state->read_rule = reported(reading);
    state->write_rule = reported(writing);
    state->note_rule = reported(marks->gate_rule ?: marks->flag_rule ?: marks->later_rule);
    state->flags |=
        (is_firm(groups, reading) ? FILE_FIRM_READ : 0) | (is_firm(groups, writing) ? FILE_FIRM_WRITE : 0);

    bool credential = tags->denying || marks->secret_rule;
    state->read_severity = credential ? SEVERITY_CRITICAL : SEVERITY_NOTICE;
    /* Tests leave such folders, and the next run's cleaning up is no attack. */
    bool guards_code = guarding && strcmp(rule_of(groups, guarding)->origin, CLOSED_FOLDER_GROUP) != 0;
    state->write_severity = credential || guards_code ? SEVERITY_CRITICAL : SEVERITY_WARNING;
}

/* Git must be able to use a repository that lies in a reviewed folder, and a vetter to read its files. */
static uint8_t review_flags(const struct groups *groups, const struct tags *tags, const struct marks *marks)
{
    if (tags->repository || (marks->vet_rule && !yields(groups, marks->vet_rule)))
        return tags->repository ? REVIEW_REPOSITORY : 0;
    return tags->reviewing || (marks->secret_rule && !groups->policy->cannot_hold)
               ? marks->review | REVIEW_CONTENT
               : marks->review & REVIEW_LINK;
}

void tags_to_state(const struct groups *groups, const struct tags *tags, const struct marks *marks,
                   struct file_state *state)
{
    bool is_volatile = is_temp(tags);
    bool temp = is_volatile && !(tags->grants & BIT(FILES_WRITE));
    bool denied = tags->denying || tags->deny_rule;
    uint8_t granted = granted_rights(tags, marks);
    uint8_t owned = granted | (temp ? READING | RIGHTS_TO_MODIFY : 0);
    uint8_t kept = denied                                   ? 0
                   : tags->protecting || tags->protect_rule ? (uint8_t) ~(RIGHTS_TO_MODIFY | RIGHT_MODE)
                                                            : UINT8_MAX;
    if (marks->secret_rule && rule_of(groups, marks->secret_rule)->detail)
        kept = 0;
    /* A socket that is named gives no bytes of the folder that it lies in, such as ~/.gnupg. */
    if (!tags->deny_rule)
        kept |= RIGHT_CONNECT;

    *state = (struct file_state){
        .rights = granted & kept, .owned_rights = owned & kept, .flags = mark_flags(marks, temp)};
    /* Memory, and a tmpfs that was mounted inside. */
    if (is_volatile && !temp)
        state->flags |= FILE_VOLATILE;
    if (granted & RIGHT_METADATA && !denied)
        state->review = review_flags(groups, tags, marks);
    if (marks->vet_rule && !(state->review & REVIEW_CONTENT))
        state->flags |= vet_flags(rule_of(groups, marks->vet_rule), &state->vetter);
    name_rules(groups, tags, marks, state);
    if (marks->protect_root && owned & RIGHT_METADATA && !denied && !tags->protect_rule &&
        !(state->flags & FILE_FIRM_WRITE))
        state->flags |= FILE_PLACEHOLDER;
    if (denied && !marks->opening && !(state->rights & RIGHT_CONNECT))
        state->flags |= FILE_DEAD_END;
}
