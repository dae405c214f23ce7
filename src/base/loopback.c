#include "base/loopback.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

struct tw_error *tw_loopback_listen(int *listener, uint16_t *port)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof address;
	*listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (*listener < 0 || bind(*listener, (struct sockaddr *)&address, size) ||
	    listen(*listener, SOMAXCONN) ||
	    getsockname(*listener, (struct sockaddr *)&address, &size))
		return tw_error_errno("cannot listen on 127.0.0.1");
	*port = ntohs(address.sin_port);
	return NULL;
}

// The kernel lists each socket's owner. The state 01 is "established": a socket that has been
// closed is listed as root's.
static bool is_own(struct sockaddr_in peer, struct sockaddr_in local)
{
	char wanted[48], line[256];
	bool is_found = false;
	snprintf(wanted, sizeof wanted, ": %08X:%04X %08X:%04X 01 ", peer.sin_addr.s_addr,
		 ntohs(peer.sin_port), local.sin_addr.s_addr, ntohs(local.sin_port));
	FILE *table = fopen("/proc/net/tcp", "re");
	while (table && !is_found && fgets(line, sizeof line, table)) {
		char *field = strstr(line, wanted);
		if (!field)
			continue;
		field += strlen(wanted);
		for (int skipped = 0; skipped < 3; skipped++)
			field += strcspn(field + 1, " ") + !!*field;
		is_found = *field && strtoul(field, NULL, 10) == geteuid();
	}
	if (table)
		fclose(table);
	return is_found;
}

int tw_loopback_accept(int listener)
{
	struct sockaddr_in peer = { 0 }, local = { 0 };
	socklen_t size = sizeof peer;
	int connection = accept4(listener, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC);
	if (connection < 0)
		return -1;
	if (getsockname(connection, (struct sockaddr *)&local, &size) || !is_own(peer, local)) {
		close(connection);
		return -1;
	}
	setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return connection;
}
