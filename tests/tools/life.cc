// A C++ tool, with knobs. It says when each callback comes.
#include "ged.h"
#include "gtreplay_assert.h"
#include "gtreplay_client.h"
#include "knob.h"
#include "knob_parser.h"

Knob<std::string> label("label", "plain", "what starts each line");
Knob<unsigned> failAt("fail-at", 0, "the callback that fails\nfrom 1");
Knob<bool> runsItself("run", false, "call GTReplay_Run");
Knob<double> scale("scale", 1, "a number to print");

static unsigned calls;
static int ownData;

static void Say(const std::string &what)
{
	GTREPLAY_ASSERT_MSG(++calls != failAt, "failed at " + what);
	std::cout << label << ' ' << what << '\n';
}

static void OnIns(uint32_t, uint32_t, GTReplayIns, GTReplayState state, void *what)
{
	void *data = GTReplay_GetThreadData(state);
	GTReplay_SetThreadData(state, &ownData);
	Say(static_cast<const char *>(what) + std::string(data == &ownData ? "+"
							  : data           ? "?"
									   : ""));
}

static void OnBuild(GTReplayKernel kernel)
{
	GTReplayIns first = GTReplay_InsHead(GTReplay_BblHead(kernel));
	Say("build");
	GTReplay_RegisterCallbackAfterIns(kernel, first, OnIns, const_cast<char *>("after"));
	GTReplay_RegisterCallbackBeforeIns(kernel, first, OnIns, const_cast<char *>("before1"));
	GTReplay_RegisterCallbackBeforeIns(kernel, first, OnIns, const_cast<char *>("before2"));
	if (runsItself) {
		GTReplay_Run(kernel);
		GTReplay_Run(kernel);
		Say("ran");
	}
}

extern "C" DLLEXP void FASTCALL GTReplay_Entry(int argc, const char *argv[])
{
	static_assert(GED_OPCODE_and == 6 && GED_OPCODE_dim == 95 && GED_DATA_TYPE_hf == 10 &&
			      GED_MODEL_TGL == 8 && GED_REG_FILE_GRF == 1,
		      "as in GED");
	ConfigureGTReplay(argc, argv);
	std::string copy = label;
	char two[2];
	GTREPLAY_ASSERT(label != "" && label == copy && memcpy_s(two, 2, "abc", 3) == ERANGE);
	Say("entry " + std::to_string(argc) + " " + std::to_string(int(scale * 4)));
	GTReplay_RegisterOnKernelBuildCallback(OnBuild);
	GTReplay_RegisterOnKernelCompleteCallback([](GTReplayKernel) { Say("complete"); });
	GTReplay_Start();
}
