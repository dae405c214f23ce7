// Reading XML an element at a time, through expat.
#ifndef TW_FORMAT_XML_H
#define TW_FORMAT_XML_H

#include "base/buffer.h"

struct tw_xml_element {
	const char *name;
	// Names and values in turn, and then NULL.
	const char **attributes;
};

typedef struct tw_error *tw_xml_fn(void *context, const struct tw_xml_element *element);

// Gives `receive` each element as it opens, and adds all text to `text` unless that is NULL. It
// stops without failing where the document is cut short or damaged.
struct tw_error *tw_xml_read(struct tw_bytes document, tw_xml_fn *receive, void *context,
			     struct tw_buffer *text);

// "" if there is none.
const char *tw_xml_attribute(const struct tw_xml_element *element, const char *name);

#endif
