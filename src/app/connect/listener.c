#include "app/connect/listener.h"

#include "app/cli/command.h"
#include "base/loopback.h"
#include "base/number.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

struct endpoint {
	char host[NI_MAXHOST];
	const char *port;
};

static struct tw_error *parse(const char *text, struct endpoint *out)
{
	const char *colon = strrchr(text, ':');
	size_t size = colon ? (size_t)(colon - text) : 0;
	bool has_brackets = size > 1 && *text == '[' && text[size - 1] == ']';
	uint64_t port;
	out->port = colon ? colon + 1 : text;
	snprintf(out->host, sizeof out->host, "%.*s", (int)size - 2 * has_brackets,
		 text + has_brackets);
	if (!*out->host || !strcasecmp(out->host, "localhost"))
		snprintf(out->host, sizeof out->host, "127.0.0.1");
	if (!out->port[strspn(out->port, "0123456789")] &&
	    tw_count_parse(out->port, strlen(out->port), &port) && port <= UINT16_MAX)
		return NULL;
	return tw_error_new(TW_ERR_USAGE, "--listen takes PORT or HOST:PORT, not '%s'", text);
}

struct tw_error *listener_check(const struct options *options)
{
	struct endpoint endpoint;
	return options->listen ? parse(options->listen, &endpoint) : NULL;
}

static struct tw_error *bind_to(const struct endpoint *endpoint, int *listener)
{
	struct addrinfo *found, wanted = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	int failure = getaddrinfo(endpoint->host, endpoint->port, &wanted, &found);
	if (failure)
		return tw_error_new(TW_ERR_USAGE, "cannot listen at %s: %s", endpoint->host,
				    gai_strerror(failure));
	*listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool is_bound =
		*listener >= 0 &&
		!setsockopt(*listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
		!bind(*listener, found->ai_addr, found->ai_addrlen) && !listen(*listener, 1);
	struct tw_error *error =
		is_bound ? NULL
			 : tw_error_errno("cannot listen at %s:%s", endpoint->host, endpoint->port);
	freeaddrinfo(found);
	return error;
}

struct tw_error *listener_accept(const struct options *options, int *connection)
{
	TW_AUTO_CLOSE int listener = -1;
	struct endpoint endpoint;
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof address;
	char port[NI_MAXSERV], where[NI_MAXHOST + NI_MAXSERV + 4];
	TW_TRY(parse(options->listen, &endpoint));
	TW_TRY(bind_to(&endpoint, &listener));
	if (getsockname(listener, (struct sockaddr *)&address, &size) ||
	    getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port,
			NI_NUMERICSERV))
		return tw_error_errno("cannot listen at %s", options->listen);
	bool is_private = !strcmp(endpoint.host, "127.0.0.1");
	snprintf(where, sizeof where, strchr(endpoint.host, ':') ? "[%s]:%s" : "%s:%s",
		 endpoint.host, port);
	if (!is_private)
		say("warning: ",
		    "anyone who can reach that address can read the trace and its code, "
		    "and use `monitor` as you; --listen PORT admits only you");
	say("listening on ", where);
	for (*connection = -1; *connection < 0;) {
		if (poll(&(struct pollfd){ listener, POLLIN, 0 }, 1, -1) < 0 && errno != EINTR)
			return tw_error_errno("cannot wait for gdb");
		*connection = is_private ? tw_loopback_accept(listener)
					 : accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	}
	setsockopt(*connection, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return NULL;
}
