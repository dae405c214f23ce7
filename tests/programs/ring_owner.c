// Fills a ring with a trace of getppid() up to its system call, and stops for a debugger.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Alignas(4096) unsigned char ring[4096];

int main(void)
{
	// PSBEND, MODE.Exec, and TIP.PGE with a whole address; TIP.PGD follows that.
	static const unsigned char packets[] = { 0x02, 0x23, 0x99, 0x01, 0xd1 };
	uint64_t function = (uintptr_t)getppid;
	for (int i = 0; i < 16; i++)
		ring[i] = i % 2 ? 0x82 : 0x02;
	memcpy(ring + 16, packets, sizeof packets);
	memcpy(ring + 21, &function, sizeof function);
	ring[29] = 0x01;
	printf("ring %p function %#lx\n", (void *)ring, (unsigned long)function);
	fflush(stdout);
	return raise(SIGTRAP);
}
