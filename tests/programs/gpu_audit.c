// gpu-audit CAPTURE
//
// Runs each launch, and checks that instructions do just what they declare, on which the views and
// checkers depend. Prints what does not, and then how much was checked.
//
// Arithmetic runs again on copies of the thread in which all that a lane does not claim to read is
// spoilt. Messages are repeated on a second memory, from their touches alone.
#include "gpu/capture.h"
#include "gpu/steps.h"

// An instruction's arithmetic is checked in its first runs, and then ever more rarely.
#define FIRST_RUNS 4

static struct {
	struct tw_gpu_memory *memory;
	uint8_t shared[64 * TW_KIB];
	uint64_t group, *runs;
	struct tw_gpu_thread before, expected;
	// The bytes of registers that may change, and those whose value `expected` has.
	bool is_written[TW_GEN_ALL_BYTES], is_known[TW_GEN_ALL_BYTES];
	// What the instruction under way stores that its touches do not spell out.
	TW_VEC(struct tw_gpu_touch) opaque;
	uint64_t lanes, touches, faults;
} audit;

static void require(bool holds, const struct tw_gpu_op *op, const char *fault)
{
	if (!holds && audit.faults++ < 20)
		printf("%s: %s\n", op ? op->insn.text : "the launch", fault);
}

static void mark(bool *bytes, size_t place, size_t size)
{
	memset(bytes + place, true, size);
}

static void check_lane(const struct tw_gpu_op *op, unsigned lane)
{
	struct tw_gpu_element elements[TW_GPU_MAX_ELEMENTS];
	struct tw_gpu_thread spoilt = audit.before;
	for (size_t i = 0; i < TW_GEN_ADDRESS; i++)
		spoilt.registers[i] ^= (uint8_t)(i * 37 | 1);
	for (unsigned i = tw_gpu_lane_elements(&audit.before, op, lane, false, elements); i--;)
		memcpy(spoilt.registers + elements[i].place,
		       audit.before.registers + elements[i].place,
		       tw_gen_type_bytes(elements[i].type));
	op->run(&spoilt, op);
	tw_gpu_adopt_rounding(&audit.before);
	for (unsigned i = tw_gpu_lane_elements(&audit.before, op, lane, true, elements); i--;) {
		size_t place = elements[i].place, size = tw_gen_type_bytes(elements[i].type);
		mark(audit.is_written, place, size);
		mark(audit.is_known, place, size);
		require(!memcmp(spoilt.registers + place, audit.expected.registers + place, size),
			op, "a result depends on more than its lane reads");
	}
	uint64_t flags = tw_load(spoilt.registers + TW_GEN_FLAGS, 8) ^
			 tw_load(audit.expected.registers + TW_GEN_FLAGS, 8);
	require(!op->insn.condition ||
			!(flags >> (op->insn.condition_flag + op->insn.first_lane + lane) & 1),
		op, "a flag depends on more than its lane reads");
	audit.lanes++;
}

static void check_plain(const struct tw_gpu_op *op)
{
	struct tw_gpu_thread plain = audit.before;
	op->alu.general(&plain, op);
	require(!memcmp(plain.registers, audit.expected.registers, sizeof plain.registers), op,
		"its vector handler differs from the plain one");
}

static void check_arithmetic(const struct tw_gpu_step *step)
{
	const struct tw_gpu_op *op = step->op;
	bool runs = op->run(&audit.expected, op);
	tw_gpu_adopt_rounding(&audit.before);
	for (uint32_t lanes = step->lanes; runs && lanes; lanes &= lanes - 1)
		check_lane(op, (unsigned)__builtin_ctz(lanes));
	if (op->alu.general)
		check_plain(op);
	mark(audit.is_written, TW_GEN_FLAGS, op->insn.condition ? 8 : 0);
	mark(audit.is_written, TW_GEN_ENABLES, 4);
}

static void move(struct tw_gpu_memory *memory, uint8_t *shared, const struct tw_gpu_touch *touch,
		 uint8_t *bytes, bool writes)
{
	size_t size = touch->size_bytes;
	if (touch->is_outside)
		memset(bytes, 0, writes ? 0 : size);
	else if (touch->region == TW_GPU_IN_SHARED)
		memcpy(writes ? shared + touch->address : bytes,
		       writes ? bytes : shared + touch->address, size);
	else
		tw_error_free(
			writes ? tw_gpu_write(memory, TW_GPU_PROCESS, touch->address, bytes, size)
			       : tw_gpu_read(memory, TW_GPU_PROCESS, touch->address, bytes, size));
}

// A lane's elements follow its address. Shared memory has 16 bits of them.
static bool has_its_address(const struct tw_gpu_touch *touch)
{
	size_t size = touch->region == TW_GPU_IN_FLAT ? 8 : 4;
	if (touch->lane == TW_GPU_NO_LANE || touch->region > TW_GPU_IN_SHARED)
		return true;
	uint64_t given = tw_load(audit.before.registers + touch->address_place, size);
	return touch->address - touch->base -
		       (touch->region == TW_GPU_IN_SHARED ? (uint16_t)given : given) <
	       64;
}

static void take_touch(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
		       const struct tw_gpu_touch *touch)
{
	bool is_plain = touch->kind != TW_GPU_UPDATES && touch->region != TW_GPU_IN_IMAGE;
	(void)thread;
	audit.touches++;
	require(touch->lane == TW_GPU_NO_LANE ||
			tw_gpu_enabled(&audit.before, op) << op->insn.first_lane >> touch->lane & 1,
		op, "a channel that is off touches memory");
	require(has_its_address(touch), op, "a touch is not at its address");
	if (touch->reply_place != TW_GPU_NO_PLACE)
		mark(audit.is_written, touch->reply_place, TW_MAX(touch->size_bytes, 4));
	if (!is_plain && touch->kind != TW_GPU_READS) {
		tw_error_free(TW_PUSH(&audit.opaque, *touch));
	} else if (is_plain && touch->kind == TW_GPU_WRITES) {
		move(audit.memory, audit.shared, touch, audit.before.registers + touch->data_place,
		     true);
	} else if (is_plain && touch->reply_place != TW_GPU_NO_PLACE) {
		move(audit.memory, audit.shared, touch,
		     audit.expected.registers + touch->reply_place, false);
		mark(audit.is_known, touch->reply_place, touch->size_bytes);
	}
}

static void begin(void *context, const struct tw_gpu_step *step)
{
	const struct tw_gpu_op *op = step->op;
	const struct tw_gpu_group *group = step->thread->group;
	uint64_t runs = audit.runs[op - group->launch->kernel->ops]++;
	bool *is_checked = context;
	if (!(*is_checked = op->kind == TW_GPU_SENDS || runs < FIRST_RUNS || !(runs & (runs - 1))))
		return;
	if (audit.group != group->number)
		memset(audit.shared, 0, sizeof audit.shared);
	audit.group = group->number;
	audit.expected = audit.before = *step->thread;
	memset(audit.is_written, 0, sizeof audit.is_written);
	memset(audit.is_known, 0, sizeof audit.is_known);
	if (op->kind == TW_GPU_CALCULATES)
		check_arithmetic(step);
	else if (tw_starts_with(op->insn.mnemonic, "call"))
		mark(audit.is_written, op->insn.operands[0].place, 8);
}

static void end(void *is_checked, const struct tw_gpu_step *step)
{
	const struct tw_gpu_op *op = step->op;
	const struct tw_gpu_group *group = step->thread->group;
	const uint8_t *registers = step->thread->registers;
	if (!*(bool *)is_checked || group->error)
		return;
	TW_EACH (touch, &audit.opaque) {
		uint8_t bytes[8];
		move(group->memory, group->shared, touch, bytes, false);
		move(audit.memory, audit.shared, touch, bytes, true);
	}
	audit.opaque.count = 0;
	// Borders, and colours that a format lacks, come from no memory.
	const struct tw_gpu_message *message = &op->send.message;
	if (op->kind == TW_GPU_SENDS && message->request >= TW_GPU_TEXELS)
		mark(audit.is_written, op->insn.operands[0].place,
		     (size_t)message->reply_registers * TW_GEN_REGISTER_BYTES);
	bool is_stray = false, is_wrong = false;
	for (size_t i = 0; i < TW_GEN_ALL_BYTES; i++) {
		is_stray |= !audit.is_written[i] & (registers[i] != audit.before.registers[i]);
		is_wrong |= audit.is_known[i] & (registers[i] != audit.expected.registers[i]);
	}
	require(!is_stray, op, "it changes registers that it does not declare");
	require(!is_wrong, op, "its result is not what it declares");
	require(!memcmp(audit.shared, group->shared, group->launch->shared_bytes), op,
		"shared memory is not as its touches leave it");
}

static uint64_t run_turn(struct tw_gpu_thread *thread, uint64_t limit)
{
	bool is_checked = false;
	return tw_gpu_step_through(&(struct tw_gpu_step){ .thread = thread }, limit, begin, end,
				   &is_checked);
}

static struct tw_error *take_page(void *memory, uint64_t address, const uint8_t *page,
				  uint64_t offset)
{
	(void)offset;
	TW_TRY(tw_gpu_memory_add(audit.memory, address, page));
	return tw_gpu_memory_add(memory, address, page);
}

static struct tw_error *check_launch(const struct tw_capture_launches *at,
				     struct tw_gpu_kernels *kernels)
{
	TW_CLEANUP(tw_capture_reader_deinit)
	struct tw_capture_reader reader = { .next = at->first, .end = at->end };
	TW_CLEANUP(tw_gpu_memory_deinit) struct tw_gpu_memory memory = { .is_flat = true };
	TW_CLEANUP(tw_gpu_memory_deinit) struct tw_gpu_memory second = { .is_flat = true };
	struct tw_gpu_settings settings = { .jobs = 1, .run_turn = run_turn, take_touch };
	struct tw_gpu_launch launch = { 0 };
	struct tw_gpu_outcome outcome;
	struct tw_bytes code;
	audit.memory = &second;
	audit.group = UINT64_MAX;
	TW_TRY(tw_capture_read_launch(&reader, &launch, &code));
	TW_TRY(tw_capture_read_rest(&reader, take_page, &memory, &outcome));
	TW_TRY(tw_gpu_kernels_get(kernels, launch.model->platform, code, &launch.kernel));
	TW_AUTO_FREE uint64_t *runs = calloc(launch.kernel->code.insns.count + 1, sizeof *runs);
	TW_NEED(audit.runs = runs);
	TW_TRY(tw_gpu_launch_run(&launch, &settings, &memory, &outcome.instructions));
	for (size_t i = 0; i < memory.pages.count; i++)
		require(!memcmp(memory.pages.items[i], second.pages.items[i], TW_PAGE_BYTES), NULL,
			"memory is not as its touches leave it");
	return NULL;
}

static struct tw_error *check_capture(const char *path, struct tw_container *container)
{
	TW_AUTO_FILE struct tw_file file = { 0 };
	TW_CLEANUP(tw_gpu_kernels_deinit) struct tw_gpu_kernels kernels = { 0 };
	TW_TRY(tw_file_init(&file, path));
	TW_TRY(tw_container_read(container, file.bytes));
	for (struct tw_capture_launches at = { .container = container };
	     tw_capture_next_launch(&at);)
		TW_TRY(check_launch(&at, &kernels));
	return NULL;
}

int main(int argc, char **argv)
{
	struct tw_container container = { 0 };
	struct tw_error *error = argc == 2 ? check_capture(argv[1], &container) : NULL;
	int status = argc != 2 ? 2 : error ? 3 : audit.faults != 0;
	printf("%" PRIu64 " lanes, %" PRIu64 " touches\n", audit.lanes, audit.touches);
	if (error)
		fprintf(stderr, "%s\n", tw_error_message(error));
	tw_error_free(error);
	free(container.chunks.items);
	free(audit.opaque.items);
	return status;
}
