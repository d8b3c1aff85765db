/* One message with descriptors, on a socket that keeps messages apart. */
#pragma once

#include "lib/base/base.h"

#define FD_MESSAGE_DESCRIPTORS_MAX 8

int fd_message_send(int socket, const void *bytes, size_t size, const int *fds, size_t count);
/* The message must be of exactly this size. Descriptors that it does not bring are -1. */
int fd_message_receive(int socket, void *bytes, size_t size, int *fds, size_t count);
