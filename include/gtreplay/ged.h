/**
 * @file The numbers of types, opcodes and models, under the names that Intel's encoder, GED, has.
 *
 * Intel's own numbers change between its versions, so use the names. These will not change.
 */
#ifndef GTREPLAY_GED_H
#define GTREPLAY_GED_H

/* clang-format off */
#define TW_GED_DATA_TYPES(X) \
	X(ud) X(d) X(uw) X(w) X(ub) X(b) X(df) X(f) X(uq) X(q) X(hf) X(uv) X(vf) X(v) X(nf) X(bf) \
	X(qf) X(bf8) X(tf32) X(hf8) X(INVALID)

#define TW_GED_OPCODES(X) \
	X(stub) X(illegal) X(mov) X(sel) X(movi) X(not) X(and) X(or) X(xor) X(shr) X(shl) X(smov) \
	X(asr) X(cmp) X(cmpn) X(csel) X(bfrev) X(bfe) X(bfi1) X(bfi2) X(jmpi) X(brd) X(if) X(brc) \
	X(else) X(endif) X(while) X(break) X(cont) X(halt) X(calla) X(call) X(ret) X(goto) X(join) \
	X(wait) X(send) X(sendc) X(sends) X(sendsc) X(math) X(add) X(mul) X(avg) X(frc) X(rndu) \
	X(rndd) X(rnde) X(rndz) X(mac) X(mach) X(lzd) X(fbh) X(fbl) X(cbit) X(addc) X(subb) \
	X(sad2) X(sada2) X(dp4) X(dph) X(dp3) X(dp2) X(line) X(pln) X(mad) X(lrp) X(madm) X(nop) \
	X(ror) X(rol) X(dp4a) X(sync) X(add3) X(dpas) X(dpasw) X(bfn) X(macl) X(srnd) X(sdpas) \
	X(thryld) X(sendg) X(sendgc) X(sendgx) X(sendgxc) X(lfsr) X(qredmin) X(qredmax) X(shfl) \
	X(dnscl) X(bdpas) X(mullh) X(qmad) X(f32to16) X(f16to32) X(dim) X(INVALID)

#define TW_GED_MODELS(X) \
	X(NONE) X(7) X(7_5) X(8) X(8_1) X(9) X(10) X(11) X(TGL) X(XE_HP) X(XE_HPG) X(XE_HPC_A) \
	X(XE_HPC) X(XE_LPG_MD) X(XE2) X(XE3) X(XE3P_CRI) X(INVALID)

#define TW_GED_DATA_TYPE(name) GED_DATA_TYPE_##name,
#define TW_GED_OPCODE(name) GED_OPCODE_##name,
#define TW_GED_MODEL(name) GED_MODEL_##name,

/** GED_DATA_TYPE_ud and so on, from 0. */
typedef enum { TW_GED_DATA_TYPES(TW_GED_DATA_TYPE) } GED_DATA_TYPE;
/** GED_OPCODE_stub and so on, from 0. */
typedef enum { TW_GED_OPCODES(TW_GED_OPCODE) } GED_OPCODE;
/** GED_MODEL_NONE and so on, from 0. */
typedef enum { TW_GED_MODELS(TW_GED_MODEL) } GED_MODEL;
/* clang-format on */

typedef enum {
	GED_REG_FILE_ARF,
	GED_REG_FILE_GRF,
	GED_REG_FILE_IMM,
	GED_REG_FILE_INVALID
} GED_REG_FILE;

#endif
