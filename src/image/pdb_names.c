// The names of files and inlined functions, which a PDB keeps apart from its modules.
#include "image/pdb.h"

#define NAMES_HEADER_BYTES 12
#define MAX_PATH_BYTES 4096

enum leaf {
	LF_CLASS = 0x1504,
	LF_STRUCTURE = 0x1505,
	LF_UNION = 0x1506,
	LF_INTERFACE = 0x1519,
	LF_FUNC_ID = 0x1601,
	LF_MFUNC_ID = 0x1602,
	LF_STRING_ID = 0x1605,
	// From here on, the kinds of number.
	LF_CHAR = 0x8000,
};

struct tw_error *tw_pdb_file_name(struct tw_pdb *pdb, const struct tw_pdb_module *module,
				  uint32_t file, const char **out)
{
	struct tw_reader entry = tw_reader_at(module->files, file, 4);
	uint64_t offset = NAMES_HEADER_BYTES + (uint64_t)tw_reader_u32(&entry);
	if ((*out = entry.overrun ? "" : tw_pdb_recall(pdb, TW_PDB_MADE_FILE, offset)))
		return NULL;
	size_t size = 0;
	while (size < MAX_PATH_BYTES &&
	       tw_msf_number(&pdb->msf, pdb->name_stream, offset + size, 1))
		size++;
	struct tw_reader text = tw_msf_read(&pdb->msf, pdb->name_stream, offset, size + 1);
	return tw_pdb_keep(pdb, TW_PDB_MADE_FILE, offset, *out = tw_reader_string(&text));
}

// Records have no fixed size, but the stream's hash stream says where one lies in every few KiB.
static struct tw_reader read_leaf(struct tw_pdb *pdb, uint32_t stream, uint32_t wanted)
{
	const struct tw_msf *msf = &pdb->msf;
	uint64_t origin = tw_msf_number(msf, stream, 4, 4),
		 index = tw_msf_number(msf, stream, 8, 4);
	uint32_t hashes = (uint32_t)tw_msf_number(msf, stream, 20, 2);
	uint64_t marks = tw_msf_number(msf, stream, 40, 4), offset = 0;
	for (uint64_t low = 0, high = tw_msf_number(msf, stream, 44, 4) / 8; low < high;) {
		uint64_t middle = low + (high - low) / 2;
		uint64_t mark = tw_msf_number(msf, hashes, marks + middle * 8, 8);
		if (!mark || (uint32_t)mark > wanted) {
			high = middle;
			continue;
		}
		index = (uint32_t)mark;
		offset = mark >> 32;
		low = middle + 1;
	}
	uint64_t size;
	for (offset += origin; (size = tw_msf_number(msf, stream, offset, 2)) && index < wanted;
	     index++)
		offset += 2 + size;
	return tw_msf_read(&pdb->msf, stream, offset + 2, index == wanted ? size : 0);
}

static const char *class_name(struct tw_pdb *pdb, uint32_t type)
{
	static const uint8_t number_bytes[] = { 1, 2, 2, 4, 4, 4, 8, 10, 16, 8, 8 };
	struct tw_reader in = read_leaf(pdb, TW_PDB_TYPE_STREAM, type);
	uint16_t kind = tw_reader_u16(&in);
	if (kind != LF_CLASS && kind != LF_STRUCTURE && kind != LF_UNION && kind != LF_INTERFACE)
		return "";
	tw_reader_take(&in, kind == LF_UNION ? 8 : 16);
	uint16_t size_kind = (uint16_t)(tw_reader_u16(&in) - LF_CHAR);
	tw_reader_take(&in, size_kind < sizeof number_bytes ? number_bytes[size_kind] : 0);
	return tw_reader_string(&in);
}

static const char *namespace_name(struct tw_pdb *pdb, uint32_t id)
{
	struct tw_reader in = read_leaf(pdb, TW_PDB_ID_STREAM, id);
	uint16_t kind = tw_reader_u16(&in);
	tw_reader_u32(&in);
	return kind == LF_STRING_ID ? tw_reader_string(&in) : "";
}

struct tw_error *tw_pdb_function_name(struct tw_pdb *pdb, uint32_t id, const char **out)
{
	if ((*out = tw_pdb_recall(pdb, TW_PDB_MADE_FUNCTION, id)))
		return NULL;
	struct tw_reader in = read_leaf(pdb, TW_PDB_ID_STREAM, id);
	uint16_t kind = tw_reader_u16(&in);
	uint32_t parent = tw_reader_u32(&in);
	tw_reader_u32(&in);
	*out = "";
	if (kind == LF_FUNC_ID || kind == LF_MFUNC_ID) {
		const char *scope = (kind == LF_FUNC_ID ? namespace_name : class_name)(pdb, parent);
		*out = tw_arena_format(&pdb->arena, "%s%s%s", scope, *scope ? "::" : "",
				       tw_reader_string(&in));
	}
	return tw_pdb_keep(pdb, TW_PDB_MADE_FUNCTION, id, *out);
}
