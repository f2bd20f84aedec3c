// Occupies a TCP port, and runs a command that inherits the socket and so keeps the port occupied.
//
// usage: hold_port bind|listen PORT COMMAND...

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int occupy(const void *address, socklen_t length, int listens) {
    int family = ((const struct sockaddr *)address)->sa_family, holder = socket(family, SOCK_STREAM, 0), on = 1, off = 0;
    if (family == AF_INET6) setsockopt(holder, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
    int is_held = bind(holder, address, length) == 0;
    if (!is_held) {
        // A connection may linger from an earlier run.
        setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        is_held = bind(holder, address, length) == 0;
    }
    if (is_held && listens) is_held = listen(holder, 1024) == 0;
    setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &off, sizeof off);
    return is_held;
}

int main(int argc, char **argv) {
    if (argc < 4) return 125;
    int listens = strcmp(argv[1], "listen") == 0;
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(atoi(argv[2]))};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = ipv4.sin_port};
    if (!occupy(&ipv4, sizeof ipv4, listens)) perror("hold_port: the port is not free");
    occupy(&ipv6, sizeof ipv6, listens);  // The machine may have no IPv6.
    execvp(argv[3], argv + 3);
    perror(argv[3]);
    return 125;
}
