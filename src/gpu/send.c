// Messages take effect at once.
#include "gpu/send.h"

#define REGISTER TW_GEN_REGISTER_BYTES

// Gen9 has the number in the extra descriptor. The constant cache takes the reads of the first data
// port.
static const struct {
	const char *mnemonic;
	uint8_t number, unit;
} units[] = { { "send.smpl", 2, TW_GPU_SAMPLER },    { "send.gtwy", 3, TW_GPU_GATEWAY },
	      { "send.ts", 7, TW_GPU_SPAWNER },      { "send.dcro", 9, TW_GPU_DATA_0 },
	      { "send.dc0", 10, TW_GPU_DATA_0 },     { "send.dc1", 12, TW_GPU_DATA_1 },
	      { "send.ugm", 16, TW_GPU_LSC_GLOBAL }, { "send.slm", 16, TW_GPU_LSC_SHARED },
	      { "send.tgm", 16, TW_GPU_LSC_TYPED } };

struct tw_error *tw_gpu_refuse_message(void)
{
	return tw_error_new(TW_ERR_UNSUPPORTED, "the emulator does not have this message");
}

static struct tw_gpu_message decode(const struct tw_gpu_op *op, uint32_t descriptor, uint32_t extra)
{
	// Arc has the length of the second part in the instruction.
	int64_t stated = op->insn.operands[TW_GPU_SECOND_PART].value;
	struct tw_gpu_envelope envelope = { op->send.unit, descriptor, extra, op->insn.lanes, 0 };
	if (op->insn.operands[TW_GPU_SECOND_PART].form == TW_GEN_DIRECT)
		envelope.second_registers = (stated ? (uint64_t)stated : extra >> 6) & 31;
	for (size_t i = 0; i < TW_COUNT(units) && !envelope.unit; i++)
		envelope.unit = units[i].number == (extra & 15) ? units[i].unit : TW_GPU_NO_UNIT;
	return tw_gpu_message_decode(&envelope);
}

static uint32_t value_of(const struct tw_gpu_thread *thread, const struct tw_gen_operand *operand)
{
	return operand->form == TW_GEN_DIRECT ? tw_gpu_word(thread, operand->place)
					      : (uint32_t)operand->value;
}

struct tw_gpu_message tw_gpu_message_now(const struct tw_gpu_thread *thread,
					 const struct tw_gpu_op *op)
{
	const struct tw_gen_operand *operands = op->insn.operands;
	return op->send.is_fixed ? op->send.message
				 : decode(op, value_of(thread, &operands[TW_GPU_DESCRIPTOR]),
					  value_of(thread, &operands[TW_GPU_EXTRA_DESCRIPTOR]));
}

static bool has_reply(const struct tw_gpu_op *op, const struct tw_gpu_message *message)
{
	return message->reply_registers && op->insn.operands[TW_GPU_REPLY].form == TW_GEN_DIRECT;
}

// Fails unless the payload holds, and the registers have room for, all that the message moves.
static struct tw_error *check_message(const struct tw_gpu_op *op,
				      const struct tw_gpu_message *message)
{
	const struct tw_gen_operand *operands = op->insn.operands;
	size_t first = (size_t)message->sent_registers * REGISTER;
	size_t second = (size_t)message->second_registers * REGISTER;
	size_t data = message->request == TW_GPU_BLOCK
			      ? message->bytes
			      : (size_t)message->stride * message->element_count;
	// What an image gives is cut to the reply's length.
	size_t reply = !tw_gpu_is_access(message) ? (size_t)message->reply_registers * REGISTER
		       : message->writes          ? 0
						  : message->reply_offset + data;
	if (operands[TW_GPU_FIRST_PART].place + first > TW_GEN_ACCUMULATOR ||
	    operands[TW_GPU_SECOND_PART].place + second > TW_GEN_ACCUMULATOR ||
	    reply > TW_GPU_PAYLOAD_BYTES ||
	    (has_reply(op, message) && operands[TW_GPU_REPLY].place + reply > TW_GEN_ACCUMULATOR))
		return tw_error_new(TW_ERR_FORMAT, "the message does not fit in the registers");
	size_t lanes = TW_MIN(message->lanes, op->insn.lanes);
	size_t needed = message->address_offset + TW_MAX(lanes, 1) * message->address_bytes;
	if (message->writes)
		needed = TW_MAX(needed, message->data_offset + data);
	else if (message->request == TW_GPU_ATOMIC)
		needed = TW_MAX(needed, message->data_offset +
						data * tw_gpu_atomic_operands(message->atomic));
	return first + second < needed
		       ? tw_error_new(TW_ERR_FORMAT, "the message is too short for what it asks")
		       : NULL;
}

// Where a byte of the payload is in the registers.
static uint16_t payload_place(const struct tw_gpu_op *op, const struct tw_gpu_message *message,
			      size_t offset)
{
	const struct tw_gen_operand *operands = op->insn.operands;
	size_t first = (size_t)message->sent_registers * REGISTER;
	return (uint16_t)(offset < first ? operands[TW_GPU_FIRST_PART].place + offset
					 : operands[TW_GPU_SECOND_PART].place + offset - first);
}

struct tw_error *tw_gpu_gather(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			       const struct tw_gpu_message *message, uint8_t *payload)
{
	size_t count = (size_t)message->sent_registers + message->second_registers;
	TW_TRY(check_message(op, message));
	for (size_t at = 0; at < count * REGISTER; at += REGISTER)
		memcpy(payload + at, thread->registers + payload_place(op, message, at), REGISTER);
	return NULL;
}

void tw_gpu_show(const struct tw_gpu_exchange *exchange, struct tw_gpu_touch touch,
		 const uint8_t *address, const uint8_t *data, const uint8_t *reply)
{
	const struct tw_gpu_op *op = exchange->op;
	const struct tw_gpu_message *message = exchange->message;
	struct tw_gpu_thread *thread = exchange->thread;
	touch.address_place =
		address ? payload_place(op, message, (size_t)(address - exchange->payload))
			: TW_GPU_NO_PLACE;
	touch.data_place = data ? payload_place(op, message, (size_t)(data - exchange->payload))
				: TW_GPU_NO_PLACE;
	touch.reply_place = reply && has_reply(op, message) ? (uint16_t)(reply - thread->registers)
							    : TW_GPU_NO_PLACE;
	touch.kind = message->request == TW_GPU_ATOMIC ? TW_GPU_UPDATES
		     : message->writes                 ? TW_GPU_WRITES
						       : TW_GPU_READS;
	if (touch.lane != TW_GPU_NO_LANE)
		touch.lane += op->insn.first_lane;
	thread->group->observe(thread, op, &touch);
}

static struct tw_error *move_data(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
				  const struct tw_gpu_message *message, uint32_t mask)
{
	_Alignas(REGISTER) uint8_t payload[TW_GPU_PAYLOAD_BYTES], unwanted[TW_GPU_PAYLOAD_BYTES];
	TW_TRY(tw_gpu_gather(thread, op, message, payload));
	struct tw_gpu_exchange exchange = { thread,
					    op,
					    message,
					    mask & (uint32_t)tw_low_bits(message->lanes),
					    payload,
					    has_reply(op, message)
						    ? thread->registers +
							      op->insn.operands[TW_GPU_REPLY].place
						    : unwanted };
	return tw_gpu_is_access(message) ? tw_gpu_transfer(&exchange) : tw_gpu_use_image(&exchange);
}

static const struct tw_gpu_op *run_send(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	struct tw_gpu_group *group = thread->group;
	struct tw_error *error = NULL;
	uint32_t mask = tw_gpu_enabled(thread, op);
	if (!mask && !op->insn.ends_thread)
		return op + 1;
	struct tw_gpu_message message = tw_gpu_message_now(thread, op);
	if (message.request == TW_GPU_UNKNOWN ||
	    (message.request == TW_GPU_END && !op->insn.ends_thread)) {
		error = tw_gpu_refuse_message();
	} else if (message.request < TW_GPU_FENCE) {
		error = move_data(thread, op, &message, mask);
	} else if (message.request == TW_GPU_BARRIER) {
		thread->barriers++;
		group->arrivals = (group->arrivals + 1) % group->launch->threads;
		group->barriers += !group->arrivals;
	}
	return error ? tw_gpu_fail(thread, error) : op->insn.ends_thread ? NULL : op + 1;
}

void tw_gpu_prepare_send(struct tw_gpu_op *op)
{
	const struct tw_gen_insn *insn = &op->insn;
	const struct tw_gen_operand *extra = &insn->operands[TW_GPU_EXTRA_DESCRIPTOR];
	const struct tw_gen_operand *descriptor = &insn->operands[TW_GPU_DESCRIPTOR];
	enum tw_gpu_unit unit = TW_GPU_NO_UNIT;
	for (size_t i = 0; i < TW_COUNT(units); i++)
		if (!strcmp(insn->mnemonic, units[i].mnemonic))
			unit = units[i].unit;
	if (insn->operand_count != 5 ||
	    (!unit && strcmp(insn->mnemonic, "send") != 0 && strcmp(insn->mnemonic, "sends") != 0))
		return;
	for (unsigned i = 0; i < insn->operand_count; i++)
		if (insn->operands[i].form == TW_GEN_INDIRECT ||
		    insn->operands[i].form == TW_GEN_INDIRECT_ROWS ||
		    insn->operands[i].place > TW_GEN_ALL_BYTES - 4)
			return;
	op->run = run_send;
	op->kind = TW_GPU_SENDS;
	op->send.unit = unit;
	op->send.is_fixed = descriptor->form == TW_GEN_IMMEDIATE && extra->form == TW_GEN_IMMEDIATE;
	op->send.message = (struct tw_gpu_message){ 0 };
	if (descriptor->form == TW_GEN_IMMEDIATE)
		op->send.message = decode(op, (uint32_t)descriptor->value, (uint32_t)extra->value);
}
