#include "format/xml.h"

#include <expat.h>

struct reading {
	tw_xml_fn *receive;
	void *context;
	struct tw_buffer *text;
	struct tw_error *failure;
};

static void open_element(void *context, const char *name, const char **attributes)
{
	struct reading *reading = context;
	if (!reading->failure)
		reading->failure = reading->receive(reading->context,
						    &(struct tw_xml_element){ name, attributes });
}

static void add_text(void *context, const char *text, int size)
{
	tw_buffer_add(((struct reading *)context)->text, text, (size_t)size);
}

struct tw_error *tw_xml_read(struct tw_bytes document, tw_xml_fn *receive, void *context,
			     struct tw_buffer *text)
{
	struct reading reading = { receive, context, text, NULL };
	XML_Parser parser = XML_ParserCreate(NULL);
	TW_NEED(parser);
	XML_SetUserData(parser, &reading);
	XML_SetStartElementHandler(parser, open_element);
	XML_SetCharacterDataHandler(parser, text ? add_text : NULL);
	for (size_t at = 0, size; at < document.size && !reading.failure; at += size) {
		size = TW_MIN(document.size - at, TW_MIB);
		if (!XML_Parse(parser, (const char *)document.data + at, (int)size,
			       at + size == document.size))
			break;
	}
	XML_ParserFree(parser);
	return reading.failure || !text ? reading.failure : tw_buffer_check(text);
}

const char *tw_xml_attribute(const struct tw_xml_element *element, const char *name)
{
	for (const char **pair = element->attributes; *pair; pair += 2)
		if (!strcmp(*pair, name))
			return pair[1];
	return "";
}
