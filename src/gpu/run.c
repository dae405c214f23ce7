// Runs a program, and serves its driver. Each connection has a device of its own.
#include "base/channel.h"
#include "base/loopback.h"
#include "base/plugins.h"
#include "base/spawn.h"
#include "gpu/driver.h"
#include "gpu/name_message.h"
#include "gpu/tbx.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#define MAX_CONNECTIONS 256
#define READ_BYTES (256 * TW_KIB)
#define LOOK_MS 10
#define QUICK_LOOKS 50

struct connection {
	struct tw_gpu_device device;
	struct tw_buffer input;
};

struct server {
	struct tw_gpu_dispatcher dispatcher;
	const struct tw_gpu_model *model;
	struct tw_gpu_names names;
	pid_t program;
	// The first is the listener, which has no connection.
	struct pollfd sockets[1 + MAX_CONNECTIONS];
	struct connection *connections[1 + MAX_CONNECTIONS];
	size_t count;
	struct tw_arena arena;
	TW_VEC(char *) environment;
};

static void drop(struct server *server, size_t index)
{
	tw_close_at(&server->sockets[index].fd);
	if (index) {
		tw_gpu_device_deinit(&server->connections[index]->device);
		tw_buffer_deinit(&server->connections[index]->input);
		free(server->connections[index]);
	}
	server->sockets[index] = server->sockets[--server->count];
	server->connections[index] = server->connections[server->count];
}

static void deinit_server(struct server *server)
{
	while (server->count)
		drop(server, server->count - 1);
	tw_gpu_dispatcher_deinit(&server->dispatcher);
	tw_gpu_names_deinit(&server->names);
	free(server->environment.items);
	tw_arena_deinit(&server->arena);
}

// Ours tells the names of kernels. Without it they have none.
static char *list_layers(struct tw_arena *arena)
{
	char ours[PATH_MAX];
	const char *given = getenv("OPENCL_LAYERS");
	bool has_ours = tw_plugin_path("opencl_layer.so", ours), has_given = given && *given;
	return tw_arena_format(arena, "OPENCL_LAYERS=%s%s%s", has_ours ? ours : "",
			       has_ours && has_given ? ":" : "", has_given ? given : "");
}

static struct tw_error *make_environment(struct server *server, uint16_t port)
{
	char *const settings[] = {
		("OCL_ICD_VENDORS=" TW_GPU_DRIVER),
		"NEOReadDebugKeys=1",
		"SetCommandStreamReceiver=2",
		"UseAubStream=0",
		"TbxServer=127.0.0.1",
		tw_arena_format(&server->arena, "TbxPort=%u", port),
		tw_arena_format(&server->arena, "ProductFamilyOverride=%s", server->model->family),
		list_layers(&server->arena),
	};
	for (size_t i = 0; i < TW_COUNT(settings); i++) {
		TW_NEED(settings[i]);
		TW_TRY(TW_PUSH(&server->environment, settings[i]));
	}
	for (const char *const *more = server->model->settings; *more; more++)
		TW_TRY(TW_PUSH(&server->environment, (char *)*more));
	if (server->dispatcher.options.flags & TW_GPU_DEBUG_INFO)
		TW_TRY(TW_PUSH(&server->environment, TW_GPU_DEBUG_VARIABLE "=1"));
	size_t count = server->environment.count;
	for (char **given = environ; given && *given; given++) {
		bool is_replaced = false;
		for (char **ours = server->environment.items;
		     ours < server->environment.items + count; ours++)
			is_replaced |= !strncmp(*given, *ours, strcspn(*ours, "=") + 1);
		if (!is_replaced)
			TW_TRY(TW_PUSH(&server->environment, *given));
	}
	return TW_PUSH(&server->environment, NULL);
}

// Leaves the program to be waited for.
static bool has_ended(void *context)
{
	const struct server *server = context;
	const struct tw_gpu_options *options = &server->dispatcher.options;
	siginfo_t info = { 0 };
	if (options->should_stop && options->should_stop(options->context))
		kill(server->program, SIGKILL);
	return waitid(P_PID, (id_t)server->program, &info, WEXITED | WNOHANG | WNOWAIT) ||
	       info.si_pid;
}

static struct tw_error *admit(struct server *server)
{
	TW_AUTO_CLOSE int socket = tw_loopback_accept(server->sockets[0].fd);
	if (socket < 0)
		return NULL;
	if (server->count == TW_COUNT(server->sockets))
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "the program uses more than %d engines at once",
				    MAX_CONNECTIONS);
	struct connection *connection = calloc(1, sizeof *connection);
	TW_NEED(connection);
	connection->device.model = server->model;
	connection->device.dispatcher = &server->dispatcher;
	connection->device.names = &server->names;
	server->connections[server->count] = connection;
	server->sockets[server->count++] = (struct pollfd){ socket, POLLIN, 0 };
	socket = -1;
	return NULL;
}

static struct tw_error *listen_to(struct server *server, size_t index)
{
	struct connection *connection = server->connections[index];
	TW_AUTO_BUFFER struct tw_buffer answers = { 0 };
	int socket = server->sockets[index].fd;
	uint8_t *room = tw_buffer_reserve(&connection->input, READ_BYTES);
	TW_NEED(room);
	ssize_t got = TEMP_FAILURE_RETRY(recv(socket, room, READ_BYTES, 0));
	if (got <= 0) {
		drop(server, index);
		return NULL;
	}
	// The driver holds back each small message until the one before is acknowledged.
	setsockopt(socket, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int));
	connection->input.size += (size_t)got;
	TW_TRY(tw_tbx_serve(&connection->device, &connection->input, &answers));
	// If the driver has gone, the next read says so.
	tw_send_all(socket, answers.data, answers.size);
	return NULL;
}

// A launch comes as thousands of small messages, and to be woken for each costs more than they do.
static int wait_for_driver(struct server *server)
{
	for (int i = 0; i < QUICK_LOOKS; i++) {
		int ready = poll(server->sockets, server->count, 0);
		if (ready)
			return ready;
		sched_yield();
	}
	return poll(server->sockets, server->count, LOOK_MS);
}

static struct tw_error *serve(struct server *server)
{
	while (!has_ended(server)) {
		int ready = wait_for_driver(server);
		if (ready < 0 && errno != EINTR)
			return tw_error_errno("cannot wait for the driver");
		for (size_t i = server->count; ready > 0 && i--;)
			if (server->sockets[i].revents)
				TW_TRY(i ? listen_to(server, i) : admit(server));
	}
	return NULL;
}

struct tw_error *tw_gpu_run(char *const argv[], const struct tw_gpu_options *options,
			    struct tw_gpu_result *out)
{
	TW_CLEANUP(deinit_server)
	struct server server = { .sockets = { { -1, POLLIN, 0 } }, .count = 1 };
	struct tw_spawn spawn;
	uint16_t port;
	TW_TRY(tw_gpu_dispatcher_init(&server.dispatcher, options, out));
	server.dispatcher.settings.is_abandoned = has_ended;
	server.dispatcher.settings.context = &server;
	options = &server.dispatcher.options;
	TW_TRY(tw_gpu_model_find(options->device, &server.model));
	TW_TRY(tw_gpu_require_driver());
	TW_TRY(tw_loopback_listen(&server.sockets[0].fd, &port));
	TW_TRY(make_environment(&server, port));
	TW_TRY(tw_spawn_begin(&spawn, argv, server.environment.items, true));
	if (options->started)
		options->started(options->context, spawn.pid);
	struct tw_error *error = tw_spawn_proceed(&spawn);
	server.program = spawn.pid;
	if (error || (error = serve(&server)))
		kill(spawn.pid, SIGKILL);
	if (error && tw_error_code(error) == TW_ERR_CANCELLED)
		tw_error_free(TW_TAKE(error));
	int status = 0;
	TEMP_FAILURE_RETRY(waitpid(spawn.pid, &status, 0));
	out->status = tw_exit_status(status);
	return tw_gpu_dispatcher_finish(&server.dispatcher, error);
}
