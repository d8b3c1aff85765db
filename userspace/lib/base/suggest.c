#include "lib/base/suggest.h"

#define WORD_MAX 32

/* Edits from one word to the other, ignoring case. Swapping neighbours counts once. */
static unsigned edit_distance(const char *from, size_t rows, const char *to, size_t columns)
{
    unsigned cost[WORD_MAX + 1][WORD_MAX + 1];
    for (size_t row = 0; row <= rows; row++) {
        for (size_t column = 0; column <= columns; column++) {
            if (row == 0 || column == 0) {
                cost[row][column] = row + column;
                continue;
            }
            unsigned differ = tolower((unsigned char)from[row - 1]) != to[column - 1];
            unsigned least = MIN(cost[row - 1][column], cost[row][column - 1]) + 1;
            least = MIN(least, cost[row - 1][column - 1] + differ);
            if (row > 1 && column > 1 && from[row - 1] == to[column - 2] && from[row - 2] == to[column - 1])
                least = MIN(least, cost[row - 2][column - 2] + 1);
            cost[row][column] = least;
        }
    }
    return cost[rows][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    size_t typed_length = strlen(suggestion->typed);
    size_t length = strlen(word);
    if (typed_length > WORD_MAX || length > WORD_MAX)
        return;
    unsigned distance = edit_distance(suggestion->typed, typed_length, word, length);
    if (distance > (MAX(typed_length, length) + 1) / 3)
        return;
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}
