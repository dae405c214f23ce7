// Loads each library in turn, so that they come to lie at the same address.
#include <dlfcn.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		if (!library)
			return 1;
		union {
			void *address;
			void (*call)(void);
		} entry = { dlsym(library, "entry") };
		if (!entry.address)
			return 1;
		entry.call();
		dlclose(library);
	}
	return 0;
}
