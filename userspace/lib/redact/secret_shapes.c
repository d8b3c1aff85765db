/* What secrets, and the names that announce them, look like. */
#include "lib/events/token_prefixes.h"
#include "lib/redact/redact.h"

#define NAME_LENGTH_MAX 96
#define SHORTEST_TOKEN 10
#define SHORTEST_AMBIGUOUS_TAIL 16
#define SHORTEST_RANDOM_WORD 24

static bool holds_any(const char *text, const char *const parts[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(text, parts[i]))
            return true;
    return false;
}

bool name_is_secret(const char *name, size_t length)
{
    static const char *const secret[] = {
        "token ", "secret",  "passw",      "passphrase",  "credential", " authorization ", "cookie", "apikey",
        " key ",  " pass ",  "accesskey",  "privatekey",  " auth ",     " signature ",     " sig ",  " pat ",
        " jwt ",  " bearer", " sessionid", " session id", "l pwd ",     "b pwd ",
    };
    /* These say where a secret is, or how to treat it. */
    static const char *const harmless[] = {" file $", " path $", " dir $",  " stdin $", " helper $",
                                           " sock $", " type $", " name $", " jar $",   "^ no "};
    if (length > NAME_LENGTH_MAX) {
        name += length - NAME_LENGTH_MAX;
        length = NAME_LENGTH_MAX;
    }

    /* "--apiKey" and "API_KEY" both become "^ api key $". */
    char words[2 * NAME_LENGTH_MAX + sizeof "^  $"] = "^ ";
    size_t end = 2;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)name[i];
        bool hump = i && isupper(byte) && islower((unsigned char)name[i - 1]);
        if ((hump || !isalnum(byte)) && words[end - 1] != ' ')
            words[end++] = ' ';
        if (isalnum(byte))
            words[end++] = (char)tolower(byte);
    }
    memcpy(words + end, " $", sizeof " $");
    return holds_any(words, secret, COUNT_OF(secret)) && !holds_any(words, harmless, COUNT_OF(harmless));
}

static bool has_digit_or_capital(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (isdigit((unsigned char)text[i]) || isupper((unsigned char)text[i]))
            return true;
    return false;
}

size_t token_prefix_length(const char *word, size_t length)
{
    for (size_t i = 0; length >= SHORTEST_TOKEN && i < TOKEN_PREFIX_COUNT; i++) {
        if (word[0] != TOKEN_PREFIXES[i].text[0])
            continue;
        size_t size = strlen(TOKEN_PREFIXES[i].text);
        if (length <= size || memcmp(word, TOKEN_PREFIXES[i].text, size) != 0)
            continue;
        if (!TOKEN_PREFIXES[i].ambiguous ||
            (length - size >= SHORTEST_AMBIGUOUS_TAIL && has_digit_or_capital(word + size, length - size)))
            return size;
    }
    return 0;
}

bool looks_random(const char *word, size_t length)
{
    if (length < SHORTEST_RANDOM_WORD)
        return false;
    int seen = 0, last = 0; /* with a bit for lower case, one for upper case and one for digits */
    size_t changes = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)word[i];
        int class = islower(byte) ? 1 : isupper(byte) ? 2 : isdigit(byte) ? 4 : 0;
        changes += class && last && class != last;
        seen |= class;
        last = class;
    }
    /* Random letters and digits change class at three places in five, and CamelCase at about one in three. */
    return seen == 0b111 && 5 * changes >= 2 * length;
}

char password_option_of(const char *word, size_t length)
{
    static const struct {
        const char *name;
        char letter;
    } programs[] = {
        {"mysql", 'p'}, {"mysqldump", 'p'}, {"mysqladmin", 'p'}, {"mariadb", 'p'},   {"sshpass", 'p'},
        {"login", 'p'}, {"mongosh", 'p'},   {"twine", 'p'},      {"redis-cli", 'a'}, {"ldapsearch", 'w'},
    };
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (strlen(programs[i].name) == length && !memcmp(programs[i].name, word, length))
            return programs[i].letter;
    return '\0';
}
