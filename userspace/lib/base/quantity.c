#include "lib/base/quantity.h"

/* Takes a decimal number with up to three places off the front of the text. */
static bool take_thousandths(const char **text, uint64_t *thousandths)
{
    const char *at = *text;
    uint64_t value = 0;
    for (; isdigit((unsigned char)*at); at++) {
        if (at - *text >= 15)
            return false;
        value = value * 10 + (uint64_t)(*at - '0') * 1000;
    }
    if (at == *text)
        return false;
    if (*at == '.' && isdigit((unsigned char)at[1])) {
        at++;
        for (uint64_t place = 100; place && isdigit((unsigned char)*at); place /= 10, at++)
            value += (uint64_t)(*at - '0') * place;
    }
    *text = at + strspn(at, " ");
    *thousandths = value;
    return true;
}

static int give(unsigned __int128 value, uint64_t most, uint64_t *result)
{
    if (value == 0 || value > most)
        return -EINVAL;
    *result = (uint64_t)value;
    return 0;
}

int parse_seconds(const char *text, uint64_t *seconds)
{
    static const char LETTERS[] = "smhd";
    static const unsigned LENGTHS[] = {1, 60, 3600, 86400};
    unsigned __int128 total = 0;
    do {
        uint64_t amount;
        if (!take_thousandths(&text, &amount))
            return -EINVAL;
        const char *letter = *text ? strchr(LETTERS, *text++) : total ? NULL : LETTERS;
        if (!letter)
            return -EINVAL;
        total += (unsigned __int128)amount * LENGTHS[letter - LETTERS];
        text += strspn(text, " ");
    } while (*text);
    return give((total + 999) / 1000, UINT32_MAX, seconds);
}

int parse_bytes(const char *text, uint64_t *bytes)
{
    static const char LETTERS[] = "KMGT";
    uint64_t amount;
    if (!take_thousandths(&text, &amount))
        return -EINVAL;
    unsigned shift = 0;
    const char *letter = *text ? strchr(LETTERS, toupper((unsigned char)*text)) : NULL;
    if (letter) {
        shift = 10 * (unsigned)(letter - LETTERS + 1);
        text += text[1] == 'i' ? 2 : 1;
    }
    if (*text && strcasecmp(text, "B") != 0)
        return -EINVAL;
    return give(((unsigned __int128)amount << shift) / 1000, INT64_MAX, bytes);
}

int parse_thousandths(const char *text, uint64_t *thousandths)
{
    uint64_t amount;
    if (!take_thousandths(&text, &amount) || *text)
        return -EINVAL;
    return give(amount, UINT32_MAX, thousandths);
}

int parse_count(const char *text, uint64_t *count)
{
    uint64_t amount;
    if (strchr(text, '.') || !take_thousandths(&text, &amount) || *text)
        return -EINVAL;
    return give(amount / 1000, INT32_MAX, count);
}

void buffer_add_size(struct buffer *out, uint64_t bytes)
{
    int unit = (63 - __builtin_clzll(bytes | 1)) / 10;
    if (unit)
        buffer_format(out, "%.1f %ciB", (double)bytes / (double)(1ULL << (10 * unit)), "KMGTPE"[unit - 1]);
    else
        buffer_format(out, "%" PRIu64 " B", bytes);
}
