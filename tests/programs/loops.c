// Long loops that stay on one line, or in code that has no lines.
#include <string.h>

static volatile int sink;
static char text[6000];

__attribute__((noinline)) static void work(void)
{
	sink++;
}

int main(void)
{
	// clang-format off
	for (int i = 0; i < 2500; i++) sink++;
	for (int i = 0; i < 1800; i++) work();
	// clang-format on
	memset(text, ',', sizeof text - 1);
	sink = !strtok(text, ",;:.!?-_=+*/&%$#@");
	sink = 0;
	return 0;
}
