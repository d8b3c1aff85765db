/* Reads a remote's address as git does. */
#include "lib/base/sha256.h"
#include "lib/vet/git/git.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct address_parts {
    const char *host;
    int host_length;
    unsigned long port;
    const char *path;
};

static const char *after_scheme(const char *address)
{
    return address + strspn(address, LETTERS_AND_DIGITS "+-.");
}

static bool is_url(const char *address)
{
    return text_after(after_scheme(address), "://");
}

bool git_address_is_plain(const char *address)
{
    if (address[0] == '-' || strpbrk(address, "\r\n") || text_after(after_scheme(address), "::"))
        return false;
    return !is_url(address) || git_matches("@(http?(s)|ssh|git|file)://[!-]*", address);
}

const char *git_address_path(const char *address)
{
    /* Git takes no notice of a host there. */
    if (strncmp(address, "file://", 7) == 0)
        return strchrnul(address + 7, '/');
    return address[strcspn(address, ":/")] == ':' ? NULL : address;
}

static bool split(const char *address, struct address_parts *parts)
{
    /* Git looks for a host in brackets anywhere in the address, after it has undone each escape. */
    if (!git_address_is_plain(address) || git_address_path(address) || strchr(address, '[') ||
        strcasestr(address, "%5b"))
        return false;
    bool url = is_url(address);
    const char *host = url ? after_scheme(address) + 3 : address;
    size_t user = strspn(host, url ? LETTERS_AND_DIGITS "-._~:" : LETTERS_AND_DIGITS "-._~");
    host += host[user] == '@' ? user + 1 : 0;
    const char *rest = host + strspn(host, LETTERS_AND_DIGITS "-._");
    *parts = (struct address_parts){host, (int)(rest - host), 22, rest + 1};
    if (!url)
        return rest > host && *rest == ':';
    parts->port = address[0] == 's' ? 22 : address[0] == 'g' ? 9418 : address[4] == 's' ? 443 : 80;
    if (*rest == ':') {
        parts->port = strtoul(rest + 1, NULL, 10);
        rest += 1 + strspn(rest + 1, "0123456789");
    }
    parts->path = rest;
    return parts->host_length > 0 && (*rest == '/' || !*rest);
}

char *git_address_host(const char *address)
{
    struct address_parts parts;
    return split(address, &parts) ? format_text("%.*s:%lu", parts.host_length, parts.host, parts.port) : NULL;
}

char *git_address_identity(const char *address)
{
    struct address_parts parts;
    AUTO_FREE char *text = NULL;
    if (split(address, &parts)) {
        const char *path = parts.path + strspn(parts.path, "/");
        size_t length = strlen(path);
        length -= length > 0 && path[length - 1] == '/';
        length -= length > 4 && strncmp(path + length - 4, ".git", 4) == 0 ? 4 : 0;
        text = format_text("%.*s\n%lu\n%.*s", parts.host_length, parts.host,
                           parts.port == 22 ? 443 : parts.port, (int)length, path);
    }
    return copy_text(SHA256_HEX(text ?: address, strlen(text ?: address)));
}
