#include "source/remote.h"

#include "base/number.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>

#define DEFAULT_TIMEOUT_MS 10000
#define MAX_TIMEOUT_MS ((uint64_t)24 * 3600 * 1000)
#define POLL_MS 50
#define MAX_RETRIES 3
// What gdb takes a stub to hold, if it does not say.
#define DEFAULT_PACKET_BYTES 400
#define MIN_PACKET_BYTES 64
#define MAX_OBJECT_BYTES (4096 * TW_MIB)

static const int held_signals[] = { SIGINT, SIGTERM };

static bool is_interrupted(const struct tw_remote *remote)
{
	sigset_t pending;
	sigpending(&pending);
	for (size_t i = 0; i < TW_COUNT(held_signals); i++)
		if (sigismember(&pending, held_signals[i]) &&
		    !sigismember(&remote->blocked, held_signals[i]))
			return true;
	return false;
}

static struct tw_error *await(const struct tw_remote *remote, short events, uint64_t deadline_ns)
{
	struct pollfd watch = { remote->fd, events, 0 };
	do {
		if (is_interrupted(remote))
			return tw_error_new(TW_ERR_CANCELLED, "the download was interrupted");
		if (tw_now_ns() >= deadline_ns)
			return tw_error_new(
				TW_ERR_SYSTEM,
				"no answer within %g s; check that no other debugger is "
				"connected, or raise --timeout",
				(double)remote->timeout_ms / 1000);
	} while (poll(&watch, 1, POLL_MS) <= 0);
	return NULL;
}

static uint64_t make_deadline(const struct tw_remote *remote)
{
	return tw_now_ns() + remote->timeout_ms * 1000000;
}

static struct tw_error *try_address(struct tw_remote *remote, const struct addrinfo *address,
				    uint64_t deadline_ns)
{
	int problem = 0, on = 1;
	remote->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (remote->fd < 0 ||
	    (connect(remote->fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS))
		problem = errno;
	if (!problem) {
		TW_TRY(await(remote, POLLOUT, deadline_ns));
		getsockopt(remote->fd, SOL_SOCKET, SO_ERROR, &problem,
			   &(socklen_t){ sizeof problem });
		setsockopt(remote->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
	}
	return problem ? tw_error_new(
				 TW_ERR_SYSTEM,
				 "cannot connect: %s; start gdbserver, or QEMU with -gdb, there",
				 strerror(problem))
		       : NULL;
}

// As gdb takes it: HOST:PORT, :PORT or [::1]:PORT, perhaps after tcp:.
static struct tw_error *resolve(const char *address, struct addrinfo **out)
{
	TW_AUTO_FREE char *copy = strdup(address);
	TW_NEED(copy);
	char *host = tw_trim(copy), *colon = strrchr(host, ':');
	const char *port = colon ? colon + 1 : host;
	uint64_t number;
	if (port[strspn(port, "0123456789")] || !tw_count_parse(port, strlen(port), &number) ||
	    !number || number > UINT16_MAX)
		return tw_error_new(TW_ERR_USAGE, "--target takes HOST:PORT, as in localhost:1234");
	if (colon)
		*colon = '\0';
	host += tw_starts_with(host, "tcp:") ? 4 : 0;
	host += *host == '[';
	host[strcspn(host, "]")] = '\0';
	int failure = getaddrinfo(colon && *host ? host : NULL, port,
				  &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, out);
	return failure ? tw_error_new(TW_ERR_SYSTEM, "cannot find the host: %s",
				      gai_strerror(failure))
		       : NULL;
}

static struct tw_error *connect_to(struct tw_remote *remote, const char *address)
{
	struct addrinfo *all = NULL;
	struct tw_error *error = NULL;
	TW_TRY(resolve(address, &all));
	uint64_t deadline_ns = make_deadline(remote);
	for (const struct addrinfo *each = all; each; each = error ? each->ai_next : NULL) {
		tw_error_free(error);
		tw_close_at(&remote->fd);
		error = try_address(remote, each, deadline_ns);
	}
	freeaddrinfo(all);
	return error;
}

struct tw_error *tw_remote_init(struct tw_remote *remote, const char *address, uint64_t timeout_ms)
{
	sigset_t held;
	sigemptyset(&held);
	for (size_t i = 0; i < TW_COUNT(held_signals); i++) {
		struct sigaction action;
		if (!sigaction(held_signals[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&held, held_signals[i]);
	}
	pthread_sigmask(SIG_BLOCK, &held, &remote->blocked);
	remote->fd = -1;
	remote->is_open = remote->parser.has_repeats = true;
	remote->timeout_ms = timeout_ms ? TW_MIN(timeout_ms, MAX_TIMEOUT_MS) : DEFAULT_TIMEOUT_MS;
	TW_TRY(connect_to(remote, address));
	const char *reply = tw_remote_ask(remote, "qSupported:multiprocess+;xmlRegisters=i386");
	if (asprintf(&remote->features, ";%s;", reply) < 0) {
		remote->features = NULL;
		return tw_error_no_memory();
	}
	const char *size = strstr(remote->features, ";PacketSize=");
	remote->packet_bytes =
		size ? strtoul(strchr(size, '=') + 1, NULL, 16) : DEFAULT_PACKET_BYTES;
	remote->packet_bytes = TW_MAX(TW_MIN(remote->packet_bytes, TW_MIB), MIN_PACKET_BYTES);
	return NULL;
}

void tw_remote_deinit(struct tw_remote *remote)
{
	if (!remote->is_open)
		return;
	remote->is_open = false;
	tw_close_at(&remote->fd);
	tw_error_free(TW_TAKE(remote->failure));
	free(TW_TAKE(remote->features));
	tw_buffer_deinit(&remote->parser.body);
	pthread_sigmask(SIG_SETMASK, &remote->blocked, NULL);
}

// Requests are so short that the socket always has room, unless the other end has stalled.
static void transmit(const struct tw_remote *remote, const void *bytes, size_t size)
{
	send(remote->fd, bytes, size, MSG_NOSIGNAL);
}

static struct tw_error *receive(struct tw_remote *remote, uint64_t deadline_ns,
				enum tw_gdb_event *out)
{
	while ((*out = tw_gdb_parse(&remote->parser, &remote->unread)) == TW_GDB_MORE) {
		TW_TRY(await(remote, POLLIN, deadline_ns));
		ssize_t size = recv(remote->fd, remote->received, sizeof remote->received, 0);
		if (!size || (size < 0 && errno != EAGAIN && errno != EINTR))
			return tw_error_new(TW_ERR_SYSTEM, "the target closed the connection");
		remote->unread = tw_reader_of(
			(struct tw_bytes){ remote->received, (size_t)TW_MAX(size, 0) });
	}
	return NULL;
}

// None of our requests is answered so.
static bool is_stop_reply(const struct tw_buffer *body)
{
	uint8_t number;
	return body->size >= 3 && (*body->data == 'T' || *body->data == 'S') &&
	       tw_hex_parse((const char *)body->data + 1, 1, &number);
}

static struct tw_error *exchange(struct tw_remote *remote, struct tw_bytes request)
{
	uint64_t deadline_ns = make_deadline(remote);
	for (unsigned retries = 0; retries <= MAX_RETRIES;) {
		enum tw_gdb_event event;
		TW_TRY(receive(remote, deadline_ns, &event));
		if (event == TW_GDB_REFUSED)
			transmit(remote, request.data, request.size);
		else if (event != TW_GDB_INTERRUPTED)
			transmit(remote, event == TW_GDB_PACKET ? "+" : "-", 1);
		if (event != TW_GDB_PACKET)
			retries++;
		else if (is_stop_reply(&remote->parser.body))
			remote->was_running = true;
		else
			return NULL;
	}
	return tw_error_new(
		TW_ERR_FORMAT,
		"its replies are damaged, or it does not speak the GDB remote protocol");
}

const char *tw_remote_ask(struct tw_remote *remote, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *text = tw_format_list(format, arguments);
	va_end(arguments);
	TW_AUTO_BUFFER struct tw_buffer request = { .failed = !text };
	if (text)
		tw_gdb_write(&request, (struct tw_bytes){ (const uint8_t *)text, strlen(text) });
	tw_error_keep_first(&remote->failure, tw_buffer_check(&request));
	transmit(remote, request.data, request.size);
	if (!remote->failure && !(remote->failure = exchange(remote, tw_buffer_bytes(&request))))
		return (const char *)remote->parser.body.data;
	remote->parser.body.size = 0;
	return "";
}

bool tw_remote_read_memory(struct tw_remote *remote, uint64_t address, uint8_t *out, size_t size)
{
	for (size_t done = 0, got; done < size; done += got) {
		size_t wanted = TW_MIN(size - done, remote->packet_bytes / 2);
		if (remote->failure)
			return false;
		const char *reply =
			tw_remote_ask(remote, "m%" PRIx64 ",%zx", address + done, wanted);
		got = remote->parser.body.size / 2;
		// An error has an odd length, or letters that are no digits.
		if (!got || got > wanted || remote->parser.body.size % 2 ||
		    !tw_hex_parse(reply, got, out + done))
			return false;
	}
	return true;
}

bool tw_remote_read_object(struct tw_remote *remote, const char *object, const char *annex,
			   struct tw_buffer *out)
{
	for (out->size = 0; !remote->failure && out->size < MAX_OBJECT_BYTES;) {
		const char *reply = tw_remote_ask(remote, "qXfer:%s:read:%s:%zx,%zx", object, annex,
						  out->size, remote->packet_bytes - 8);
		if (*reply != 'l' && (*reply != 'm' || remote->parser.body.size == 1))
			break;
		tw_buffer_add(out, reply + 1, remote->parser.body.size - 1);
		tw_error_keep_first(&remote->failure, tw_buffer_check(out));
		if (*reply == 'l')
			return true;
	}
	return false;
}
