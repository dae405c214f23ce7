#include "isa/llvm.h"

#include "base/library.h"

#include <pthread.h>
#include <stdio.h>

#define NEWEST_VERSION 30
#define OLDEST_VERSION 13
// The first that can be asked for every extension of AArch64.
#define VERSION_WITH_ALL 15
#define PRINT_HEX 2
// Leaves out access, calling convention, return type and the kind of member.
#define ONLY_NAME_AND_PARAMETERS 30

struct string_view {
	size_t size;
	const char *text;
};

// From llvm-c/Disassembler.h, whose interface is stable.
static struct {
	struct tw_llvm *(*create)(const char *triple, const char *cpu, const char *features,
				  void *context, int tag_type, void *get_operand, void *look_up);
	int (*set_options)(struct tw_llvm *llvm, uint64_t options);
	size_t (*disassemble)(struct tw_llvm *llvm, const uint8_t *bytes, uint64_t size,
			      uint64_t address, char *text, size_t text_size);
	void (*dispose)(struct tw_llvm *llvm);
	// llvm::microsoftDemangle() has no C form. Its name spells out its parameters, which are
	// the first of these up to version 16.
	char *(*undecorate_text)(const char *name, size_t *used, char *buffer, size_t *size,
				 int *status, int flags);
	char *(*undecorate_view)(struct string_view name, size_t *used, int *status, int flags);
	int version;
} api;

static bool bind(void *library)
{
	static const char *const targets[] = { "AArch64", "ARM" };
	static const char *const parts[] = { "TargetInfo", "TargetMC", "Disassembler" };
	for (size_t i = 0; i < TW_COUNT(targets) * TW_COUNT(parts); i++) {
		char name[64];
		void (*initialise)(void);
		snprintf(name, sizeof name, "LLVMInitialize%s%s", targets[i / TW_COUNT(parts)],
			 parts[i % TW_COUNT(parts)]);
		if (!tw_find_function(library, name, &initialise))
			return false;
		initialise();
	}
	tw_find_function(library, "_ZN4llvm17microsoftDemangleEPKcPmPcS2_PiNS_15MSDemangleFlagsE",
			 &api.undecorate_text);
	tw_find_function(
		library,
		"_ZN4llvm17microsoftDemangleESt17basic_string_viewIcSt11char_traitsIcEEPmPi"
		"NS_15MSDemangleFlagsE",
		&api.undecorate_view);
	return tw_find_function(library, "LLVMCreateDisasmCPUFeatures", &api.create) &&
	       tw_find_function(library, "LLVMSetDisasmOptions", &api.set_options) &&
	       tw_find_function(library, "LLVMDisasmInstruction", &api.disassemble) &&
	       tw_find_function(library, "LLVMDisasmDispose", &api.dispose);
}

static bool try_library(const char *name, int version)
{
	void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
	if (library && bind(library))
		api.version = version;
	return api.version;
}

static void load(void)
{
	static const char *const spellings[][2] = { { "libLLVM.so.", ".1" },
						    { "libLLVM-", ".so.1" },
						    { "libLLVM-", ".so" } };
	const char *chosen = secure_getenv("TRACEWALK_LLVM");
	if (chosen && *chosen) {
		try_library(chosen, NEWEST_VERSION);
		return;
	}
	for (int version = NEWEST_VERSION; version >= OLDEST_VERSION; version--) {
		for (size_t i = 0; i < TW_COUNT(spellings); i++) {
			char name[32];
			snprintf(name, sizeof name, "%s%d%s", spellings[i][0], version,
				 spellings[i][1]);
			if (try_library(name, version))
				return;
		}
	}
}

static bool is_installed(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load);
	return api.version;
}

char *tw_llvm_undecorate(const char *name)
{
	int status;
	if (!is_installed())
		return NULL;
	if (api.undecorate_view)
		return api.undecorate_view((struct string_view){ strlen(name), name }, NULL,
					   &status, ONLY_NAME_AND_PARAMETERS);
	return api.undecorate_text ? api.undecorate_text(name, NULL, NULL, NULL, &status,
							 ONLY_NAME_AND_PARAMETERS)
				   : NULL;
}

struct tw_llvm *tw_llvm_open(enum tw_mode mode)
{
	if (!is_installed())
		return NULL;
	const char *all = api.version >= VERSION_WITH_ALL ? "+all" : "+v8.6a,+sve2,+crypto,+mte";
	struct tw_llvm *llvm =
		mode == TW_MODE_AARCH64
			? api.create("aarch64-linux-gnu", "", all, NULL, 0, NULL, NULL)
			: api.create(mode == TW_MODE_THUMB ? "thumbv8a-linux-gnueabihf"
							   : "armv8a-linux-gnueabihf",
				     "cortex-a76", "", NULL, 0, NULL, NULL);
	if (llvm)
		api.set_options(llvm, PRINT_HEX);
	return llvm;
}

void tw_llvm_close(struct tw_llvm *llvm)
{
	if (llvm)
		api.dispose(llvm);
}

bool tw_llvm_format(struct tw_llvm *llvm, struct tw_bytes code, const struct tw_insn *insn,
		    uint64_t address, char *text, size_t text_size)
{
	char raw[160];
	if (api.disassemble(llvm, code.data, code.size, address, raw, sizeof raw) != code.size)
		return false;
	for (char *tab = raw; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	char *words = tw_trim(raw), *last = strrchr(words, ' ');
	// LLVM gives a branch's last operand as a distance.
	if (insn->target != TW_UNKNOWN && last)
		snprintf(text, text_size, "%.*s 0x%" PRIx64, (int)(last - words), words,
			 insn->target);
	else
		snprintf(text, text_size, "%s", words);
	return true;
}
