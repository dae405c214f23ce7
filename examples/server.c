// The program of docs/questions.md. It answers the requests on its standard input, one to a line,
// and has two faults: a long name overruns a buffer, and a missing one is slow.
#include <stdio.h>
#include <string.h>

#define NAMES 500

static char names[NAMES][16];

static int lookup(const char *name)
{
	for (int i = 0; i < NAMES; i++)
		if (!strcmp(names[i], name))
			return i;
	return -1;
}

static int parse_name(const char *request)
{
	static size_t size;
	static const char *at;
	char name[16];
	for (at = request, size = 0; *at != '\n'; at++)
		name[size++] = *at;
	name[size] = '\0';
	return size < sizeof name ? lookup(name) : -1;
}

static void handle_request(const char *request, int tries)
{
	int number = parse_name(request);
	if (number >= 0)
		printf("found %d\n", number);
	else if (tries > 1)
		puts("try again");
	else
		puts("not found");
}

int main(void)
{
	char request[256];
	for (int i = 0; i < NAMES; i++)
		snprintf(names[i], sizeof *names, "user%d", i);
	while (fgets(request, sizeof request, stdin))
		handle_request(request, 1);
	return 0;
}
