#include "client/panel/panel.h"

#include "client/panel/list.h"
#include "client/terminal/keys.h"

#define WORD_BYTES_MAX 12

struct panel {
    const struct run *run;
    struct denials denials;
    VECTOR(uint64_t) held; /* the numbers of the calls */
    bool is_open;
    unsigned number; /* of the list */
    struct list list;
    struct view view;
    bool shows_all; /* of the selected row */
    bool is_outdated;
    char *message;
    enum approval answer; /* that the word is to confirm */
    char word[WORD_BYTES_MAX + 1];
};

struct panel *panel_new(const struct run *run)
{
    struct panel *panel = allocate(1, sizeof *panel);
    panel->run = run;
    panel->view = (struct view){.sandbox = json_get_text(run->started.json, "name"),
                                .list = &panel->list,
                                .plain = run->terminal->plain,
                                .colour = display_wants_colour(run->terminal->outer)};
    return panel;
}

static void draw(struct panel *panel)
{
    AUTO_BUFFER struct buffer text = {0};
    panel->view.message = panel->message ?: panel->is_outdated ? "There is news, which r shows." : NULL;
    panel->shows_all = view_draw(&panel->view, &text);
    notify_wrapper(panel->run, (struct panel_output){PANEL_DRAW, panel->number}, text.data);
}

static void set_message(struct panel *panel, const char *text)
{
    free(TAKE(panel->message, text ? reveal_text(text) : NULL));
}

static void make_list(struct panel *panel)
{
    list_clear(&panel->list);
    list_make(panel->run, &panel->denials, &panel->list);
    panel->number++;
    panel->view.selected = panel->list.rows.count ? 0 : NO_ROW;
    panel->view.word = NULL;
    panel->is_outdated = false;
    set_message(panel, NULL);
}

/* The list stays as it is, or the sandbox could put another row under the user's finger. */
static void note_news(struct panel *panel)
{
    if (panel->is_open && !TAKE(panel->is_outdated, true))
        draw(panel);
}

void panel_forget_held_calls(struct panel *panel)
{
    if (TAKE(panel->held.count, 0))
        notify_wrapper(panel->run, (struct panel_output){.type = PANEL_NONE_HELD}, "");
}

void panel_add_event(struct panel *panel, const struct event *event)
{
    bool is_news = denials_add(&panel->denials, event);
    if (event->verdict == VERDICT_ASK) {
        vector_push(&panel->held, event->request);
        is_news = true;
    }
    for (size_t at = 0; event->verdict != VERDICT_ASK && at < panel->held.count; at++) {
        if (panel->held.items[at] != event->request)
            continue;
        is_news = true;
        if (panel->held.count == 1)
            panel_forget_held_calls(panel);
        else
            panel->held.items[at] = panel->held.items[--panel->held.count];
    }
    if (is_news)
        note_news(panel);
}

static void decide(struct panel *panel, enum approval answer)
{
    const struct row *row = &panel->list.rows.items[panel->view.selected];
    struct error error;
    if (row_decide(panel->run, row, answer, &error) < 0) {
        set_message(panel, error.text);
        return;
    }
    vector_foreach (other, &panel->list.rows)
        if (!other->request &&
            (other == row || (answer != APPROVAL_NO && !strcmp(other->remedy, row->remedy))))
            denials_remove(&panel->denials, &other->denial);
    panel->is_open = false;
}

static void allow(struct panel *panel, enum approval answer)
{
    const struct row *row = &panel->list.rows.items[panel->view.selected];
    if (!row->can_allow) {
        set_message(panel, "This cannot be allowed from here.");
    } else if (!panel->shows_all) {
        set_message(panel, "The window is too small to show it all.");
    } else if (row->needs_word) {
        set_message(panel, "This opens a credential or a protected file to the agent.");
        panel->answer = answer;
        panel->word[0] = '\0';
        panel->view.word = panel->word;
    } else {
        decide(panel, answer);
    }
}

/* True if the key only edited the word. */
static bool take_word_key(struct panel *panel, int key)
{
    size_t length = strlen(panel->word);
    if (key == '\r' || key == '\n') {
        panel->view.word = NULL;
        if (strcmp(panel->word, CONFIRMING_WORD) == 0)
            decide(panel, panel->answer);
        else
            set_message(panel, "That is not the word, so nothing was allowed.");
        return false;
    }
    if (key == KEY_BACKSPACE || key == '\b')
        panel->word[length - (length > 0)] = '\0';
    else if (key_is_text(key) && length < WORD_BYTES_MAX)
        memcpy(panel->word + length, (char[]){(char)key, '\0'}, 2);
    return true;
}

/* False if it means nothing. */
static bool take_list_key(struct panel *panel, int key)
{
    size_t *selected = &panel->view.selected;
    if (key == 'r') {
        make_list(panel);
        return true;
    }
    if (*selected == NO_ROW)
        return false;
    set_message(panel, NULL);
    if (key == KEY_UP || key == 'k')
        *selected -= *selected > 0;
    else if (key == KEY_DOWN || key == 'j')
        *selected += *selected + 1 < panel->list.rows.count;
    else if (key == 'a' || key == 'A')
        allow(panel, key == 'a' ? APPROVAL_FOR_RUN : APPROVAL_ALWAYS);
    else if (key == 'n')
        decide(panel, APPROVAL_NO);
    else
        return false;
    return true;
}

static void take_key(struct panel *panel, const struct panel_input *input)
{
    if (!panel->view.word) {
        if (!input->typed || !take_list_key(panel, input->key))
            return;
    } else if (take_word_key(panel, input->key) && panel->view.plain) {
        AUTO_BUFFER struct buffer text = {0};
        view_draw_word(&panel->view, &text);
        notify_wrapper(panel->run, (struct panel_output){PANEL_DRAW, panel->number}, text.data);
        return;
    }
    if (panel->is_open)
        draw(panel);
    else
        notify_wrapper(panel->run, (struct panel_output){.type = PANEL_DONE}, "");
}

bool panel_serve(struct panel *panel)
{
    struct panel_input input;
    if (recv(panel->run->panel, &input, sizeof input, 0) != sizeof input)
        return panel->is_open = false;
    panel->view.size = input.size;
    if (input.type == PANEL_OPEN || input.type == PANEL_CLOSE)
        panel->is_open = input.type == PANEL_OPEN;
    if (input.type == PANEL_OPEN)
        make_list(panel);
    if (input.type == PANEL_RESIZE && !panel->view.word)
        set_message(panel, NULL);
    if (panel->is_open && input.type != PANEL_KEY)
        draw(panel);
    else if (panel->is_open && input.list == panel->number)
        take_key(panel, &input);
    return true;
}
